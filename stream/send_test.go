package stream_test

import (
	"bytes"
	"runtime"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestMessageCostsOneDispatch(t *testing.T) {
	for name, h := range map[string]*stream.Handler{
		"Forward": {Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }},
		"Write":   {Data: func(s *stream.Stream, in stream.Input) { s.Write(bytes.Clone(in.Next(in.Len()))) }},
		"Drained": {Data: func(s *stream.Stream, in stream.Input) { s.Write(in.Next(in.Len())) }, Drained: func(*stream.Stream) {}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFastRig(t, eddy.Config{})
			a, b := r.Connect(streamtest.TCP, stream.Config{})
			messages := 0
			a.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
				messages += 2
				h.Data(s, in)
			}})
			b.SetHandler(h)
			b.SetTimeouts(stream.Timeouts{Read: time.Hour, Write: time.Hour, Idle: time.Hour})
			a.WriteString("x")
			r.Until("a first round trip", func() bool { return messages == 2 })
			before := r.Callbacks()
			r.Until("the others", func() bool { return messages == 102 })
			assert.Equal(t, "the callbacks for 100 messages", r.Callbacks()-before, 100)
		})
	}
}

// The writes alternate, so each stream's staged output has to move, until the loop's memory is full.
// There are also more streams than a batch takes.
func TestInterleavedWritesToManyStreamsKeepTheirBytesApart(t *testing.T) {
	const streams, rounds, piece = 260, 40, 50
	r := newFastRig(t, eddy.Config{})
	var near, far []*streamtest.End
	for range streams {
		a, b := streamtest.TCP.Connect(t, r.Loop, stream.Config{})
		near, far = append(near, r.Watch(a)), append(far, r.Watch(b))
	}
	for round := range rounds {
		for i, e := range near {
			e.Write(streamtest.Noise(i + (round+1)*piece)[i+round*piece:])
		}
	}
	for i, e := range far {
		e.AwaitBytes(streamtest.Noise(i + rounds*piece)[i:])
	}
}

func TestInputThatIsPassedOnSurvivesLaterReads(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	var clients []*streamtest.End
	for range 40 {
		a, b := r.Connect(streamtest.TCP, stream.Config{})
		b.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
			for in.Len() >= 100 {
				s.Write(in.Next(100))
			}
		}})
		clients = append(clients, a)
	}
	message := func(i int) []byte { return streamtest.Noise(i + 100*(1+i%2))[i:] }
	for i, a := range clients {
		a.Write(message(i))
	}
	for i, a := range clients {
		a.AwaitBytes(message(i))
	}
}

// replyLate has b run Data in the next iteration, after another stream has replied. That reply goes at
// once, and so what b writes has to wait for the batch.
func replyLate(r *streamtest.Rig, config stream.Config, data func(b *streamtest.End)) (a, b *streamtest.End) {
	hold := func(data func(*streamtest.End)) (a, b *streamtest.End) {
		a, b = r.Connect(streamtest.TCP, config)
		b.Change(func(h *stream.Handler) { h.Drained = nil })
		b.Hoard()
		a.WriteString("?")
		b.AwaitInput(1)
		b.Pause(stream.Reading)
		r.Settle()
		b.OnData = func(in stream.Input) {
			in.Discard(1)
			data(b)
		}
		return a, b
	}
	_, first := hold(func(e *streamtest.End) { e.WriteString("first") })
	a, b = hold(data)
	first.Resume(stream.Reading)
	b.Resume(stream.Reading)
	return a, b
}

func TestBatchIsSentBeforeABrokenRunReturns(t *testing.T) {
	r := newRig(t)
	_, b := replyLate(r, stream.Config{}, func(b *streamtest.End) {
		b.WriteString("bye")
		r.Break()
	})
	assert.ErrorIs(t, r.Run(t.Context()), eddy.ErrBreak)
	assert.Equal(t, "the unsent bytes", b.Buffered(), 0)
}

func TestDetachSendsAReplyThatWaitsForTheBatch(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot detach a socket")
	}
	r := newRig(t)
	var next eddy.Timer
	a, b := replyLate(r, stream.Config{}, func(b *streamtest.End) {
		b.WriteString("OK")
		next.Feed()
	})
	next.Init(r.Loop, func() {
		f, _, err := b.Detach()
		assert.OK(t, err)
		assert.OK(t, f.Close())
	})
	a.AwaitText("OK")
	b.AwaitClosed(stream.ErrDetached)
}

func TestStagedOutputFromElsewhereIsNoReply(t *testing.T) {
	r := newRig(t)
	var paused bool
	a, b := replyLate(r, stream.Config{WriteHigh: 1000}, func(b *streamtest.End) {
		b.WriteString("12345678")
		b.WriteString("12345678")
		paused = b.Paused()
	})
	var other eddy.Timer // it runs between the two steps
	other.Init(r.Loop, func() { b.Write(streamtest.Noise(990)) })
	other.Feed()
	b.SetPriority(0) // which puts its step last
	r.Until("the bytes", func() bool { return len(a.Got) == 1006 })
	assert.Equal(t, "whether 16 bytes of replies paused it", paused, false)
}

func TestFilterMayWriteToTheStreamBeneath(t *testing.T) {
	r := newRig(t)
	lower, far := streamtest.TCP.Connect(t, r.Loop, stream.Config{})
	s := assert.Must(stream.Stack(lower, stream.Filter{Out: func(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
		if src.Len() > 0 {
			lower.WriteString("head ")
			src.MoveTo(dst, src.Len())
		}
		return nil
	}}))
	peer := r.Watch(far)
	r.Settle()
	s.WriteString("body")
	peer.AwaitText("head body")
}
