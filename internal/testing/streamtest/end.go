package streamtest

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

var endTests = []func(*testing.T, fixture){
	everyByteComesBeforeEndOfFile,
	halfClosedStreamStillWrites,
	inputBelowTheLowMarkOutlivesEndOfFile,
	leftoversAtEndOfFileAreAnError,
	closeOnDrainedReachesASlowReader,
	closeSurvivesUnreadInput,
	closeOverridesPauses,
	closeDoesNotWaitForEverForThePeer,
	closeGivesUpOnAPeerThatNeverReads,
	timeoutPausesOrElseCloses,
	abortResetsThePeer,
	writingToAPeerThatIsGoneFails,
	writesFailAfterAnyClose,
	closingIsSafeInEveryCallback,
	closingTheLoopClosesItsStreams,
}

var errTest = errors.New("the test's own error")

func everyByteComesBeforeEndOfFile(t *testing.T, x fixture) {
	for size, events := range map[int]string{0: "eof closed", 1: "data eof closed", 27_000: "data eof closed", 8 << 20: "data eof closed"} {
		a, b := x.connect(stream.Config{})
		b.OnEOF = b.Close
		a.Write(Noise(size))
		a.Close()
		a.AwaitClosed(nil)
		b.AwaitClosed(nil)
		b.AwaitBytes(Noise(size))
		assert.MustEqual(t, "the sender's events", a.Events(), "closed")
		assert.MustEqual(t, "the receiver's events", b.Events(), events)
	}
}

func halfClosedStreamStillWrites(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	a.WriteString("question")
	a.CloseWrite()
	b.Await("eof")
	b.AwaitText("question")
	x.Settle()
	b.Write(Noise(1 << 20))
	a.AwaitBytes(Noise(1 << 20))
	b.Await("drained")
	b.CloseWrite()
	a.AwaitClosed(nil)
	b.AwaitClosed(nil)
	assert.MustEqual(t, "the events", b.Events(), "data eof drained closed")
	assert.OK(t, x.Run(x.ctx)) // nothing keeps the loop alive
}

func inputBelowTheLowMarkOutlivesEndOfFile(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.SetReadMarks(100, 0)
	b.CloseWrite()
	a.WriteString("short")
	a.CloseWrite()
	b.Await("eof")
	a.AwaitClosed(nil)
	x.Settle()
	assert.MustEqual(t, "the events", b.Events(), "eof")
	b.Take(100)
	b.AwaitText("short")
	b.AwaitClosed(nil)
}

func leftoversAtEndOfFileAreAnError(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.Change(func(h *stream.Handler) { h.EOF = nil })
	b.OnData = func(in stream.Input) {
		if line, ok := in.Line(buffer.LF); ok {
			b.Write(line)
		}
	}
	a.WriteString("whole\nhalf")
	a.CloseWrite()
	b.AwaitClosed(io.ErrUnexpectedEOF)
	a.AwaitClosed(nil)
	a.AwaitText("whole")
}

func closeOnDrainedReachesASlowReader(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.SetReadMarks(0, 20_000)
	b.OnData = func(in stream.Input) {
		b.Take(in.Len())
		b.Pause(stream.Reading)
		x.After(0, func() { b.Resume(stream.Reading) })
	}
	b.OnEOF = b.Close
	a.Produce(Noise(4<<20), a.Close)
	b.AwaitClosed(nil)
	b.AwaitBytes(Noise(4 << 20))
	a.AwaitClosed(nil)
}

func closeSurvivesUnreadInput(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{Linger: time.Hour})
	a.Pause(stream.Reading)
	b.Pause(stream.Reading)
	b.Write(Noise(4 << 20))
	a.Write(Noise(4 << 20))
	x.Settle()
	a.Close()
	b.Await("drained")
	b.OnEOF = b.Close
	b.Resume(stream.Reading)
	b.AwaitClosed(nil)
	b.AwaitBytes(Noise(4 << 20))
	a.AwaitClosed(nil)
	a.AwaitText("")
}

func closeOverridesPauses(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{Linger: time.Hour})
	b.OnEOF = b.Close
	a.Pause(stream.Reading | stream.Writing)
	a.WriteString("last words")
	x.Settle()
	a.CloseWithError(errTest)
	a.AwaitClosed(errTest)
	b.AwaitClosed(nil)
	b.AwaitText("last words")
}

func closeDoesNotWaitForEverForThePeer(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{Linger: 10 * time.Millisecond})
	a.WriteString("bye")
	a.Close()
	a.AwaitClosed(nil)
	b.Await("eof")
	b.AwaitText("bye")
}

func closeGivesUpOnAPeerThatNeverReads(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{CloseTimeout: 20 * time.Millisecond})
	c, d := x.connect(stream.Config{})
	b.Pause(stream.Reading)
	a.Write(Noise(Flood))
	a.Close()
	c.WriteString("served")
	d.AwaitText("served")
	a.AwaitClosed(stream.ErrCloseTimeout)
	a.AwaitClosed(os.ErrDeadlineExceeded)
	x.Settle()

	b.OnEOF = b.Close
	b.Resume(stream.Reading)
	b.Await("closed")
	b.AwaitBytes(Noise(len(b.Got)))
	between(t, "the unsent bytes", a.Unsent(), 1, 2*Flood)
	if sock.CountsUnacknowledged {
		between(t, "the bytes received or reported unsent", len(b.Got)+a.Unsent(), Flood-x.kind.Overshoot, 2*Flood)
	}
	x.wantReset(b)
}

// wantReset checks that e did not take a part for the whole.
func (x fixture) wantReset(e *End) {
	x.T.Helper()
	if !x.kind.NoReset && (e.Err == nil || e.Count("eof") > 0) {
		x.T.Fatalf("no reset: the events are %q, and the error is %v", e.Events(), e.Err)
	}
}

func timeoutPausesOrElseCloses(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	a.OnEOF = a.Close
	var late stream.Direction
	b.Change(func(h *stream.Handler) { h.Timeout = func(_ *stream.Stream, d stream.Direction) { late = d } })
	b.SetTimeouts(stream.Timeouts{Read: time.Millisecond})
	x.Until("the timeout", func() bool { return late != 0 })
	assert.MustEqual(t, "its direction", late, stream.Reading)
	a.WriteString("late")
	x.Settle()
	assert.MustEqual(t, "the events", b.Events(), "")
	b.SetTimeouts(stream.Timeouts{})
	b.Resume(stream.Reading)
	b.AwaitText("late")

	b.Change(func(h *stream.Handler) { h.Timeout = nil })
	b.SetTimeouts(stream.Timeouts{Idle: time.Millisecond})
	b.AwaitClosed(os.ErrDeadlineExceeded)
	a.AwaitClosed(nil)
}

func abortResetsThePeer(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.OnEOF = b.Close
	a.WriteString("never sent")
	a.Abort(errTest)
	a.Abort(nil)
	a.CloseWithError(io.ErrClosedPipe)
	a.AwaitClosed(errTest)
	between(t, "the unsent bytes", a.Unsent(), len("never sent"), 100)
	b.Await("closed")
	b.AwaitText("")
	x.wantReset(b)
}

func writingToAPeerThatIsGoneFails(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	a.Pause(stream.Reading)
	b.Pause(stream.Reading)
	a.Write(Noise(Flood))
	x.Settle()
	b.Abort(nil)
	b.AwaitClosed(stream.ErrAborted)
	a.Await("closed")
	between(t, "the unsent bytes", a.Unsent(), 1, 2*Flood)
	assert.MustEqual(t, "the events", a.Events(), "closed")
}

var waysToClose = []func(*End){(*End).CloseWrite, (*End).Close, func(e *End) { e.Abort(nil) }}

func writesFailAfterAnyClose(t *testing.T, x fixture) {
	for _, end := range waysToClose {
		a, b := x.connect(stream.Config{})
		b.OnEOF = b.Close
		refused := func() {
			var held buffer.Buffer
			held.WriteString("kept")
			n, err1 := a.Write([]byte("x"))
			m, err2 := a.WriteString("x")
			for _, err := range []error{err1, err2, a.WriteBuffer(&held), a.WriteShared(&held), b.Input().Forward(a.Stream, 1)} {
				assert.MustEqual(t, "whether the error matches net.ErrClosed", errors.Is(err, net.ErrClosed), true)
			}
			assert.MustEqual(t, "the bytes taken", n+m+len("kept")-held.Len(), 0)
		}
		a.OnClosed = refused
		end(a)
		refused()
		a.Await("closed")
		b.Await("closed")
		refused()
		b.AwaitText("")
	}
}

func closingIsSafeInEveryCallback(t *testing.T, x fixture) {
	for _, end := range waysToClose[1:] {
		for _, event := range []string{"data", "drained", "eof"} {
			a, b := x.connect(stream.Config{})
			twice := func() {
				end(a)
				end(a)
			}
			switch a.OnClosed, b.OnEOF = twice, b.Close; event {
			case "data":
				a.OnData = func(in stream.Input) {
					p := in.Peek(1)
					twice()
					assert.MustEqual(t, "the borrowed bytes", string(p), "x")
				}
				b.WriteString("x")
			case "drained":
				a.OnDrained = twice
				a.WriteString("x")
			case "eof":
				a.OnEOF = twice
				b.CloseWrite()
			}
			a.Await("closed")
			b.Await("closed")
			assert.MustEqual(t, "the events", a.Events(), event+" closed")
		}
	}
}

func closingTheLoopClosesItsStreams(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.Pause(stream.Reading)
	a.Write(Noise(Flood))
	assert.OK(t, x.Close())
	for _, e := range []*End{a, b} {
		assert.MustEqual(t, "the events", e.Events(), "closed")
		e.AwaitClosed(eddy.ErrClosed)
	}
	between(t, "the unsent bytes", a.Unsent(), 1, 2*Flood)
}
