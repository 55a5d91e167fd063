package stream_test

import (
	"bytes"
	"testing"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func writeRef(e *streamtest.End, p []byte) {
	var b buffer.Buffer
	b.AppendRef(p, nil)
	e.WriteBuffer(&b)
}

func TestPeersThatAnswerEachOtherAtLengthBothFinish(t *testing.T) {
	onStillKinds(t, func(_ *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		answer := streamtest.Noise(streamtest.Flood)
		for _, e := range []*streamtest.End{a, b} {
			e.OnData = func(in stream.Input) {
				in.Discard(1)
				writeRef(e, answer)
				e.OnData = nil
			}
			e.WriteString("?")
		}
		r.passUntil("answers", time.Second, func() bool { return len(a.Got) > 0 && len(b.Got) > 0 })
		a.AwaitBytes(answer)
		b.AwaitBytes(answer)
	})
}

// upload has a send p and end of file to an echo, and read only once all has left.
func upload(a, b *streamtest.End, p []byte) {
	b.Echo()
	b.Change(func(h *stream.Handler) { h.EOF = nil })
	a.Pause(stream.Reading)
	a.OnDrained = func() { a.Resume(stream.Reading) }
	writeRef(a, p)
	a.CloseWrite()
}

func TestClientThatWritesAllBeforeItReadsFinishes(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		upload(a, b, streamtest.Noise(streamtest.Flood))
		b.OnData = func(in stream.Input) {
			if in.Len() > 256<<10 {
				t.Errorf("Data is shown %d bytes at once", in.Len())
			}
			in.Forward(b.Stream, in.Len())
		}
		r.passUntil("upload", time.Second, func() bool { return len(a.Got) > 0 })
		a.AwaitBytes(streamtest.Noise(streamtest.Flood))
		a.AwaitClosed(nil)
		b.AwaitClosed(nil)
	})
}

func TestReadingAheadKeepsToItsBounds(t *testing.T) {
	for name, c := range map[string]struct {
		config      stream.Config
		pause       bool
		least, most int
	}{
		"turned off":    {stream.Config{NoReadAhead: true}, false, 0, 0},
		"paused":        {stream.Config{}, true, 0, 0},
		"the high mark": {stream.Config{ReadHigh: 1 << 20}, false, 1 << 20, 5 << 18},
		"the limit":     {stream.Config{MaxInput: 2 << 20}, false, 2 << 20, 9 << 18},
		"a quarter":     {stream.Config{MaxLoopMemory: 16 << 20}, false, 3 << 20, 4 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			r := newStillRig(t, streamtest.Pair)
			a, b := r.connect(c.config)
			b.Echo()
			a.Pause(stream.Reading)
			a.Produce(streamtest.Noise(streamtest.Flood), nil)
			r.pass(time.Second - 1)
			assert.Equal(t, "what it has read ahead within a second", stream.ReadAhead(r.Loop), 0)
			if c.pause {
				b.Pause(stream.Reading)
			}
			calls := b.Count("data")
			r.pass(time.Minute)
			if n := stream.ReadAhead(r.Loop); n < c.least || n > c.most {
				t.Errorf("it holds %d bytes, want %d to %d", n, c.least, c.most)
			}
			assert.Equal(t, "the calls of Data meanwhile", b.Count("data"), calls)
			assert.Equal(t, "the error", b.Err, nil)
		})
	}
}

func TestManySlowReadersWithFastUploadsAllFinish(t *testing.T) {
	const clients, size, limit = 100, 1 << 20, 8 << 20
	r, _ := newVirtualRig(t)
	finished := 0
	for range clients {
		a, b, err := stream.Pair(r.Loop, stream.Config{MaxLoopMemory: limit, WriteHigh: 16 << 10, MaxRead: 16 << 10})
		assert.OK(t, err)
		b.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) { s.Write(in.Next(in.Len())) }})
		want := streamtest.Noise(size)
		a.SetHandler(&stream.Handler{
			Data: func(s *stream.Stream, in stream.Input) {
				var ok bool
				if want, ok = bytes.CutPrefix(want, in.Next(in.Len())); !ok {
					t.Error("wrong bytes")
				}
				if n := stream.ReadAhead(r.Loop); n > limit/4 {
					t.Errorf("%d bytes are read ahead", n)
				}
				s.Pause(stream.Reading)
				r.After(2*time.Second, func() { s.Resume(stream.Reading) })
			},
			Closed: func(_ *stream.Stream, err error) {
				if finished++; err != nil || len(want) > 0 {
					t.Errorf("a client lacks %d bytes: %v", len(want), err)
				}
			},
		})
		var upload buffer.Buffer
		upload.AppendRef(want, nil)
		a.WriteBuffer(&upload)
		a.CloseWrite()
	}
	r.Until("the clients", func() bool { return finished == clients })
}

func TestResetWhileReadingAheadLosesNoInput(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	a, b := r.connect(stream.Config{})
	a.Pause(stream.Reading)
	b.OnData = func(in stream.Input) {
		b.Take(in.Len())
		b.Write(streamtest.Noise(1 << 20))
	}
	a.Write(streamtest.Noise(1 << 20))
	r.pass(time.Second)
	assert.Equal(t, "the sender's output", a.Buffered(), 0)
	a.Abort(nil)
	b.Await("closed")
	b.AwaitBytes(streamtest.Noise(1 << 20))
}

func TestPacedAnswersToEachOtherStallOnlyOnce(t *testing.T) {
	r, clock := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	const size, piece = 4 << 20, 64 << 10
	for _, e := range []*streamtest.End{a, b} {
		reply, sent := e.Defer(), 0
		e.OnDrained = func() {
			for ; sent < size && !reply.Full(); sent += piece {
				_, _ = reply.Write(streamtest.Noise(sent + piece)[sent:])
			}
		}
		e.OnDrained()
	}
	a.AwaitBytes(streamtest.Noise(size))
	b.AwaitBytes(streamtest.Noise(size))
	assert.Equal(t, "the wait", clock.Elapsed().Truncate(time.Second), time.Second)
}
