package streamtest

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

// These are about a peer that fails, a callback that does, and a handler that comes late.
var failureTests = []func(*testing.T, fixture){
	resetReachesAStreamThatIsNotReading,
	resetWaitsForInputThatDataHasYetToSee,
	deferredReplyLearnsThatThePeerHasGone,
	pausedStreamThatOwesAReplyLearnsThatThePeerHasGone,
	resetEndsAStreamStuckAtItsReadHighMark,
	failedWriteDeliversTheInputAtTheProgramsPace,
	failedWriteReleasesAProgramThatWaitsForDrained,
	peerThatNeverReadsEndsAtTheStallLimit,
	lateHandlerIsToldOfEndOfFile,
	lateHandlerIsToldClosedOnce,
	panicEndsTheStreamAfterItsOutput,
}

func (x fixture) needResets() {
	if x.kind.NoReset {
		x.T.Skip("this transport has no reset")
	}
}

func resetReachesAStreamThatIsNotReading(t *testing.T, x fixture) {
	x.needResets()
	var ends []*End
	for _, stopReading := range []func(a, b *End){
		func(_, b *End) { b.Pause(stream.Reading) },
		func(_, b *End) { b.Change(func(h *stream.Handler) { h.Data = nil }) },
		func(a, b *End) {
			a.CloseWrite()
			b.Await("eof")
		},
		func(a, b *End) {
			other, far := x.connect(stream.Config{})
			stream.Relay(b.Stream, other.Stream, func(err error) {
				b.Err = err
				b.note("closed", nil)
			})
			a.CloseWrite()
			far.Await("eof")
		},
	} {
		a, b := x.connect(stream.Config{Linger: 10 * time.Millisecond})
		stopReading(a, b)
		x.Settle()
		a.Abort(nil)
		ends = append(ends, b)
	}
	for i, b := range ends {
		if b.Await("closed"); b.Err == nil {
			t.Errorf("stream %d ended without an error", i)
		}
	}
}

func resetWaitsForInputThatDataHasYetToSee(t *testing.T, x fixture) {
	x.needResets()
	a, b := x.connect(stream.Config{})
	b.OnData = func(stream.Input) {
		b.Take(1)
		b.Pause(stream.Reading)
	}
	a.WriteString("ab")
	b.AwaitText("a")
	a.Abort(nil)
	a.Await("closed")
	x.Settle()
	assert.MustEqual(t, "the events", b.Events(), "data")
	b.Resume(stream.Reading)
	b.Await("closed")
	b.AwaitText("ab")
	x.wantReset(b)
}

func deferredReplyLearnsThatThePeerHasGone(t *testing.T, x fixture) {
	if wine.Running {
		x.needResets()
	}
	a, b, reply := x.postpone()
	assert.OK(t, reply.Context().Err())
	a.Abort(nil)
	b.Await("closed")
	_, err := reply.WriteString("too late")
	if b.Err == nil || reply.Context().Err() == nil || !errors.Is(err, net.ErrClosed) {
		t.Errorf("it ended with %v, its context with %v, and a write with %v", b.Err, reply.Context().Err(), err)
	}
}

func pausedStreamThatOwesAReplyLearnsThatThePeerHasGone(t *testing.T, x fixture) {
	if wine.Running {
		x.needResets()
	}
	a, b := x.connect(stream.Config{MaxJobs: 1})
	reply := b.Defer()
	x.Settle()
	a.Abort(nil)
	b.Await("closed")
	assert.MustEqual(t, "whether the reply's context has ended", reply.Context().Err() != nil, true)
	assert.MustEqual(t, "whether a producer would stop", reply.Full(), true)
}

func resetEndsAStreamStuckAtItsReadHighMark(_ *testing.T, x fixture) {
	x.needResets()
	a, b := x.connect(stream.Config{ReadHigh: 4, StallTimeout: 20 * time.Millisecond})
	b.Hoard()
	a.WriteString("abcd")
	b.AwaitInput(4)
	a.Abort(nil)
	b.Await("closed")
	x.wantReset(b)
}

// leaveUnanswered has a send text, and go once b has it all.
func (x fixture) leaveUnanswered(text string) (b *End) {
	a, b := x.connect(stream.Config{Linger: time.Millisecond, CloseTimeout: time.Millisecond})
	b.Hoard()
	a.WriteString(text)
	b.AwaitInput(len(text))
	b.Pause(stream.Reading)
	a.Close()
	a.Await("closed")
	return b
}

func failedWriteDeliversTheInputAtTheProgramsPace(t *testing.T, x fixture) {
	b, handled := x.leaveUnanswered(strings.Repeat("line\n", 100)), 0
	b.OnData = func(in stream.Input) {
		if _, ok := in.Line(buffer.LF); ok {
			handled++
			b.WriteString("ok\n")
			b.Pause(stream.Reading)
			x.After(50*time.Microsecond, func() { b.Resume(stream.Reading) })
		}
	}
	b.Resume(stream.Reading)
	b.Await("closed")
	if handled != 100 || b.Err == nil || b.Count("eof") > 0 {
		t.Errorf("%d lines were handled; the events are %q, and the error is %v", handled, b.Events(), b.Err)
	}
}

func failedWriteReleasesAProgramThatWaitsForDrained(t *testing.T, x fixture) {
	b := x.leaveUnanswered("12345")
	b.OnData = func(stream.Input) {
		for b.Take(1); !b.Full(); {
			b.Write(Noise(100_000))
		}
		b.Pause(stream.Reading)
	}
	b.OnDrained = func() { b.Resume(stream.Reading) }
	b.Resume(stream.Reading)
	b.Await("closed")
	b.AwaitText("12345")
	assert.MustEqual(t, "whether it ended without an error", b.Err == nil, false)
}

func peerThatNeverReadsEndsAtTheStallLimit(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{StallTimeout: 30 * time.Millisecond})
	a.Pause(stream.Reading)
	b.OnData = func(in stream.Input) {
		in.Discard(in.Len())
		b.Write(Noise(Flood))
	}
	a.WriteString("GET")
	b.AwaitClosed(stream.ErrStalled)
	between(t, "the unsent bytes", b.Unsent(), 1, 2*Flood)
}

func lateHandlerIsToldOfEndOfFile(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.Hoard()
	a.WriteString("rest")
	a.CloseWrite()
	b.Await("eof")
	next := x.Watch(b.Stream)
	next.Await("eof")
	assert.MustEqual(t, "the events", next.Events(), "data eof")

	// The callback knows what it is told, so a copy of its own handler is not told again.
	last := x.Watch(b.Stream)
	last.OnEOF = func() { last.Change(func(*stream.Handler) {}) }
	last.Await("eof")
	x.Settle()
	last.Change(func(h *stream.Handler) { h.EOF = nil })
	last.AwaitClosed(nil)
	a.AwaitClosed(nil)
}

func lateHandlerIsToldClosedOnce(t *testing.T, x fixture) {
	_, b := x.connect(stream.Config{})
	b.SetHandler(&stream.Handler{})
	b.Abort(errTest)
	x.Settle()
	b.SetHandler(&stream.Handler{})
	x.Settle()
	first := x.Watch(b.Stream)
	assert.MustEqual(t, "the events inside the call", first.Events(), "")
	first.AwaitClosed(errTest)
	second := x.Watch(b.Stream)
	x.Settle()
	assert.MustEqual(t, "the events of the next handler", second.Events(), "")
}

func panicEndsTheStreamAfterItsOutput(t *testing.T, x fixture) {
	var reported []*eddy.PanicError
	x.Rig = x.kind.newRig(t, eddy.Config{OnPanic: func(p *eddy.PanicError) { reported = append(reported, p) }})
	for _, event := range []string{"data", "drained", "eof", "do"} {
		a, b := x.connect(stream.Config{Linger: 50 * time.Millisecond})
		a.OnEOF = a.Close
		boom := func() {
			b.WriteString("so far")
			panic(errTest)
		}
		switch event {
		case "data":
			b.OnData = func(stream.Input) { boom() }
			a.WriteString("boom\nstranded\n")
		case "drained":
			b.OnDrained = boom
			b.WriteString("so far")
		case "eof":
			b.OnEOF = boom
			a.CloseWrite()
		case "do":
			assert.OK(t, b.Remote().Do(func(*stream.Stream) { boom() }))
		}
		b.AwaitClosed(errTest)
		a.Await("closed")
		assert.MustEqual(t, "whether the peer has the output", strings.HasSuffix(string(a.Got), "so far"), true)
		x.wantReset(a)
		own, _ := errors.AsType[*eddy.PanicError](b.Err)
		for _, p := range []*eddy.PanicError{own, reported[len(reported)-1]} {
			assert.MustEqual(t, "whether the stack shows the origin", strings.Contains(string(p.Stack), "failure.go"), true)
		}
	}
	assert.MustEqual(t, "the panics reported", len(reported), 4)
}
