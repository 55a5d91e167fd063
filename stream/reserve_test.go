package stream_test

import (
	"math/rand/v2"
	"net"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// Several streams reserve, write and commit in any order, in callbacks of their own and in others.
func TestReservationsKeepEveryStreamsBytesApart(t *testing.T) {
	type writer struct {
		near, far *streamtest.End
		reserved  []byte
		want      []byte
	}
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r, random := newFastRig(t, eddy.Config{}), rand.New(rand.NewPCG(1, 2))
		var writers [3]writer
		noise := func() []byte {
			return streamtest.Noise(1 << 18)[random.IntN(1000):][:random.IntN(1<<random.IntN(18))]
		}
		play := func() {
			for range 12 {
				switch w := &writers[random.IntN(len(writers))]; {
				case random.IntN(4) == 0:
					p := noise()
					w.near.Write(p)
					w.want, w.reserved = append(w.want, p...), nil
				case w.reserved == nil || random.IntN(8) == 0:
					w.reserved = noise()
					copy(assert.Must(w.near.Reserve(len(w.reserved))), w.reserved)
				default:
					n := random.IntN(len(w.reserved) + 1)
					assert.OK(t, w.near.Commit(n))
					w.want, w.reserved = append(w.want, w.reserved[:n]...), nil
				}
			}
			for i := range writers {
				writers[i].reserved = nil
			}
		}
		for i := range writers {
			w := &writers[i]
			w.near, w.far = r.Connect(kind, stream.Config{})
			w.near.OnData = func(in stream.Input) {
				in.Discard(in.Len())
				play()
			}
		}
		for i := range 200 {
			r.After(0, play)
			writers[i%len(writers)].far.WriteString("go")
			assert.OK(t, r.RunNoWait())
		}
		for i := range writers {
			writers[i].near.Hoard()
		}
		r.Settle()
		for _, w := range writers {
			w.far.AwaitBytes(w.want)
		}
	})
}

func TestCommitRefusesWhatIsNotReserved(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newRig(t)
		a, b := r.Connect(kind, stream.Config{})
		assert.ErrorIs(t, a.Commit(1), buffer.ErrNotReserved)
		copy(assert.Must(a.Reserve(3)), "one")
		assert.ErrorIs(t, a.Commit(4), buffer.ErrNotReserved)
		assert.OK(t, a.Commit(3))
		assert.ErrorIs(t, a.Commit(1), buffer.ErrNotReserved)

		copy(assert.Must(a.Reserve(3)), "bad")
		a.WriteString(" two")
		assert.ErrorIs(t, a.Commit(3), buffer.ErrNotReserved)

		copy(assert.Must(a.Reserve(3)), "bad")
		r.Settle()
		assert.ErrorIs(t, a.Commit(3), buffer.ErrNotReserved)

		assert.Must(a.Reserve(200 << 10))
		assert.Must(a.Reserve(3))
		assert.OK(t, a.Commit(0))
		assert.ErrorIs(t, a.Commit(1000), buffer.ErrNotReserved)

		a.Close()
		_, err := a.Reserve(1)
		assert.ErrorIs(t, err, net.ErrClosed)
		b.Await("eof")
		assert.Equal(t, "the bytes", string(b.Got), "one two")
		assert.Panics(t, "must not be negative", func() { _, _ = b.Reserve(-1) })
	})
}

func TestReservedOutputWaitsBehindADeferredReply(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		a, b := newRig(t).Connect(kind, stream.Config{})
		copy(assert.Must(a.Reserve(100)), "second")
		reply := a.Defer()
		assert.OK(t, a.Commit(6))
		copy(assert.Must(a.Reserve(100)), " third")
		assert.OK(t, a.Commit(6))
		assert.Must(reply.WriteString("first "))
		reply.Close()
		b.AwaitText("first second third")
	})
}

func TestReservationSurvivesAFlushInItsCallback(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	c, d := r.Connect(streamtest.TCP, stream.Config{})
	room := assert.Must(a.Reserve(8))
	stream.FlushBatch(r.Loop) // as Detach may
	c.WriteString("neighbour")
	copy(room, "reserved")
	assert.OK(t, a.Commit(8))
	b.AwaitText("reserved")
	d.AwaitText("neighbour")
}

func TestReservedRepliesAreNeitherMovedNorAllocated(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	a.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		assert.Must(s.Reserve(1000)) // one that is abandoned must not use up the loop's memory
		for in.Len() > 0 {
			room := assert.Must(s.Reserve(1000))
			room[0] = in.Next(1)[0]
			assert.OK(t, s.Commit(1))
			staged := stream.Staged(s)
			assert.Equal(t, "being sent from where it was built", len(staged) > 0 && &staged[len(staged)-1] == &room[0], true)
		}
	}})
	left := 0
	b.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { left -= in.Discard(in.Len()) }})
	assert.Equal(t, "the allocations", testing.AllocsPerRun(300, func() {
		left, _ = b.WriteString("abc")
		for left > 0 {
			assert.OK(t, r.RunNoWait())
		}
	}), 0)
}

func TestReservationOfAStreamThatEndsReachesNoOtherStream(t *testing.T) {
	r := newRig(t)
	a, _ := r.Connect(streamtest.Pair, stream.Config{})
	b, far := r.Connect(streamtest.Pair, stream.Config{})
	a.WriteString("x")
	room := assert.Must(a.Reserve(6))
	a.Abort(nil) // as the loop's memory limit may, during a write to another
	b.WriteString("for the neighbour")
	copy(room, "secret")
	far.AwaitText("for the neighbour")
}
