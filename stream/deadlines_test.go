package stream_test

import (
	"os"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func (r stillRig) in(d time.Duration) time.Time { return r.WallClock().Add(d) }

// recordTimeouts gives e a Timeout callback, and returns the directions that it has been told.
func recordTimeouts(e *streamtest.End) *[]stream.Direction {
	told := new([]stream.Direction)
	e.Change(func(h *stream.Handler) {
		h.Timeout = func(_ *stream.Stream, d stream.Direction) { *told = append(*told, d) }
	})
	return told
}

func TestReadDeadlineCutsOffAPeerThatTrickles(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		a.OnEOF = a.Close
		b.SetTimeouts(stream.Timeouts{Idle: 2 * time.Second})
		b.SetReadDeadline(r.in(5 * time.Second))
		for _, got := range []string{"x", "xx", "xxx", "xxxx", "xxxxx"} {
			assert.OK(t, b.Stream.Err())
			a.WriteString("x")
			b.AwaitText(got)
			r.pass(time.Second)
		}
		b.AwaitClosed(os.ErrDeadlineExceeded)
		a.AwaitClosed(nil)
	})
}

func TestDeadlineIsMovedOrRemovedAndComesOnce(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		told := recordTimeouts(b)
		b.SetDeadline(r.in(time.Second))
		b.SetReadDeadline(time.Time{})
		r.pass(time.Hour)
		b.SetReadDeadline(r.in(time.Second))
		b.SetReadDeadline(r.in(time.Minute))
		b.Pause(stream.Reading)
		r.pass(time.Minute - 1)
		assert.Equal(t, "the timeouts before the deadline", len(*told), 0)
		r.pass(1)
		assert.MustEqual(t, "the timeouts at the deadline", len(*told), 1)
		assert.Equal(t, "the direction", (*told)[0], stream.Reading)

		b.Resume(stream.Reading)
		a.WriteString("more")
		b.AwaitText("more")
		r.pass(time.Hour)
		assert.Equal(t, "the timeouts after resuming", len(*told), 1)
		b.SetReadDeadline(r.in(-time.Hour))
		r.rest()
		assert.Equal(t, "the timeouts after a deadline in the past", len(*told), 2)
	})
}

func TestReadDeadlineSparesAStreamWhoseInputHasEnded(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		b.SetReadDeadline(r.in(time.Second))
		a.CloseWrite()
		b.Await("eof")
		r.pass(time.Hour)
		assert.OK(t, b.Stream.Err())
	})
}

func TestWriteDeadlineStrikesOnlyOutputThatWaits(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		a.SetWriteDeadline(r.in(time.Second))
		r.pass(time.Minute)
		a.WriteString("goes at once")
		b.AwaitText("goes at once")
		r.rest()
		assert.OK(t, a.Stream.Err())

		b.Pause(stream.Reading)
		a.Write(streamtest.Noise(streamtest.Flood))
		a.AwaitClosed(os.ErrDeadlineExceeded)
		assert.Equal(t, "having unsent bytes", a.Unsent() > 0, true)
	})
}

func TestWriteDeadlineBoundsAClose(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{WriteHigh: 2 * streamtest.Flood}) // so that a filter passes it all down
		b.Pause(stream.Reading)
		a.SetDeadline(r.in(time.Minute))
		a.Write(streamtest.Noise(streamtest.Flood))
		a.Close()
		r.pass(time.Minute - 1)
		assert.Equal(t, "the calls of Closed", a.Count("closed"), 0)
		r.pass(1)
		a.AwaitClosed(os.ErrDeadlineExceeded)
	})
}

func TestDeadlineBoundsAHandshakeThatIsStackedLater(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	a, b := r.connect(stream.Config{})
	var upper *streamtest.End
	b.OnData = func(stream.Input) { // in the very step that the deadline brings about
		upper = r.Watch(assert.Must(stream.Stack(b.Stream, stream.Filter{Handshake: func(*stream.Stream, func(error)) {}})))
	}
	b.SetReadDeadline(r.in(-time.Second))
	b.Pause(stream.Reading)
	a.WriteString("x")
	b.Resume(stream.Reading)
	r.Until("the filter", func() bool { return upper != nil })
	upper.AwaitClosed(os.ErrDeadlineExceeded)
}

func TestDeadlineDoesNotPassToTheNextStream(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	a, b := r.connect(stream.Config{})
	for _, e := range []*streamtest.End{a, b} {
		e.SetDeadline(r.in(time.Second))
		e.Abort(nil)
	}
	r.rest()
	c, d := r.connect(stream.Config{})
	a.SetDeadline(r.in(time.Second))
	r.pass(time.Hour)
	assert.OK(t, c.Stream.Err())
	assert.OK(t, d.Stream.Err())
}

func TestCloseThatADeadlineBeginsDoesNotWaitLongForAStalledPeer(t *testing.T) {
	r, clock := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	b.Pause(stream.Reading)
	a.WriteString("never taken")
	a.SetReadDeadline(r.WallClock().Add(time.Second))
	a.AwaitClosed(os.ErrDeadlineExceeded)
	assert.Equal(t, "the time that has passed", clock.Elapsed().Round(time.Second), 3*time.Second)
}
