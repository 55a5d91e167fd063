package stream_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

var errFilter = errors.New("the filter's own error")

func stackOn(r *streamtest.Rig, lower *streamtest.End, f stream.Filter) *streamtest.End {
	r.T.Helper()
	s, err := stream.Stack(lower.Stream, f)
	assert.OK(r.T, err)
	return r.Watch(s)
}

// filteredPair returns a stream with a filter, and a peer that has none.
func filteredPair(t *testing.T, f stream.Filter) (r *streamtest.Rig, upper, peer *streamtest.End) {
	r, _ = newVirtualRig(t)
	lower, peer := r.Connect(streamtest.Pair, stream.Config{})
	return r, stackOn(r, lower, f), peer
}

func shout(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
	p, _ := src.Contiguous(min(room, src.Len()))
	dst.Write(bytes.ToUpper(p))
	src.Discard(len(p))
	return nil
}

// quads passes whole groups of four bytes.
func quads(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
	if src.Len() < 4 {
		return stream.ErrNeedMore
	}
	src.MoveTo(dst, 4)
	return nil
}

// withholding keeps everything until it is told otherwise, and then marks why it let go.
func withholding() stream.FilterFunc {
	var held buffer.Buffer
	return func(dst, src *buffer.Buffer, _ int, mode stream.Mode) error {
		if src.MoveTo(&held, src.Len()); mode != stream.Normal {
			held.MoveTo(dst, held.Len())
			dst.WriteString(map[stream.Mode]string{stream.Flush: ",", stream.Finish: "."}[mode])
		}
		return nil
	}
}

func TestOmittedFilterFunctionPassesBytesThrough(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{Out: shout})
	upper.WriteString("out")
	peer.WriteString("in")
	peer.AwaitText("OUT")
	upper.AwaitText("in")
	assert.Equal(t, "the first event", strings.Fields(upper.Events())[0], "connected")
}

func TestFilterThatNeedsMoreWaitsWithItsInputKept(t *testing.T) {
	calls := 0
	counted := func(dst, src *buffer.Buffer, room int, mode stream.Mode) error {
		calls++
		return quads(dst, src, room, mode)
	}
	r, upper, peer := filteredPair(t, stream.Filter{In: counted, Out: counted})
	upper.WriteString("123456789")
	peer.WriteString("abcdefghi")
	peer.AwaitText("12345678")
	upper.AwaitText("abcdefgh")
	r.Settle()
	before := calls
	upper.Resume(stream.Reading | stream.Writing)
	r.Settle()
	assert.Equal(t, "the calls without new input", calls-before, 0)
	upper.WriteString("012")
	peer.WriteString("jkl")
	peer.AwaitText("123456789012")
	upper.AwaitText("abcdefghijkl")
}

func TestFilterIsToldTheRoomUnderTheHighMark(t *testing.T) {
	var rooms []int
	noting := func(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
		if src.MoveTo(dst, 4) > 0 {
			rooms = append(rooms, room)
		}
		return nil
	}
	r, upper, peer := filteredPair(t, stream.Filter{In: noting})
	upper.SetReadMarks(0, 10)
	upper.Hoard()
	peer.Write(streamtest.Noise(100))
	r.Settle()
	assert.Equal(t, "the rooms", fmt.Sprint(rooms), "[10 6 2]")
	assert.Equal(t, "the input", upper.Input().Len(), 12)
}

// inflating turns each byte into 100,000, and holds those that there is no room for.
func inflating() stream.FilterFunc {
	owed := 0
	return func(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
		owed += 100_000 * src.Discard(src.Len())
		n, _ := dst.Write(make([]byte, min(owed, room)))
		owed -= n
		return nil
	}
}

func TestBytesHeldInAFilterMoveOnWithoutNewTraffic(t *testing.T) {
	r, upper, peer := filteredPair(t, stream.Filter{In: inflating(), Out: inflating()})
	for _, e := range []*streamtest.End{upper, peer} {
		e.SetReadMarks(0, 1000)
		e.Hoard()
		e.Write(make([]byte, 20))
	}
	r.Settle()
	assert.Equal(t, "the input", upper.Input().Len(), 1000)
	assert.Equal(t, "whether the output keeps to the high mark", upper.Buffered() > 0 && !upper.Full(), true)
	for _, e := range []*streamtest.End{upper, peer} {
		e.OnData = nil
		e.SetReadMarks(0, 0)
		e.Take(1000)
		e.AwaitBytes(make([]byte, 2_000_000))
	}
}

func TestFlushAndFinishContinueDownward(t *testing.T) {
	r, middle, peer := filteredPair(t, stream.Filter{Out: withholding()})
	upper := stackOn(r, middle, stream.Filter{Out: withholding()})
	upper.WriteString("early")
	upper.Flush() // not connected yet
	peer.AwaitText("early,,")
	peer.Forget()

	upper.WriteString("held")
	r.Settle()
	peer.AwaitText("")
	upper.Flush()
	upper.Flush()
	peer.AwaitText("held,,,,")
	upper.WriteString("last")
	upper.CloseWrite()
	peer.Await("eof")
	peer.AwaitText("held,,,,last..")
}

func TestFlushIgnoresWatermarksButNotAPause(t *testing.T) {
	taken := 0
	r, upper, peer := filteredPair(t, stream.Filter{Out: func(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
		taken += src.MoveTo(dst, room)
		return nil
	}})
	upper.Await("connected")
	peer.Pause(stream.Reading)
	upper.Pause(stream.Writing)
	upper.Write(streamtest.Noise(1 << 20))
	upper.Flush()
	r.Settle()
	assert.Equal(t, "what the filter took during the pause", taken, 0)
	upper.Resume(stream.Writing)
	r.Settle()
	assert.Equal(t, "what it took afterwards", taken, 1<<20)
}

func TestFilterThatFlushesIsNotReentered(t *testing.T) {
	var upper *streamtest.End
	inside, hold := false, withholding()
	_, upper, peer := filteredPair(t, stream.Filter{Out: func(dst, src *buffer.Buffer, room int, mode stream.Mode) error {
		assert.Equal(t, "whether the filter is running", inside, false)
		if inside = true; mode == stream.Normal {
			upper.Flush()
			upper.CloseWrite()
		}
		inside = false
		return hold(dst, src, room, mode)
	}})
	upper.WriteString("text")
	peer.Await("eof")
	peer.AwaitText("text.")
}

func TestFlushedRepliesStillHoldUpAPeerThatNeverListens(t *testing.T) {
	r, middle, peer := filteredPair(t, stream.Filter{})
	upper := stackOn(r, middle, stream.Filter{})
	reply := streamtest.Noise(64 << 10)
	upper.OnData = func(in stream.Input) {
		for !upper.Paused() && in.Discard(1) == 1 {
			upper.Write(reply)
			upper.Flush()
		}
	}
	peer.Pause(stream.Reading)
	peer.Write(make([]byte, 100))
	r.Settle()
	assert.Equal(t, "the output", upper.Buffered(), 5*len(reply))
	peer.Resume(stream.Reading)
	peer.AwaitBytes(bytes.Repeat(reply, 100))
}

func TestEndOfFileRunsAFinishingPassFirst(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{In: withholding()})
	peer.WriteString("held")
	peer.CloseWrite()
	upper.Await("eof")
	upper.AwaitText("held.")
	assert.Equal(t, "the events", upper.Events(), "connected data eof")
}

func TestHandshakeAndTrailerAreNoReasonForDrained(t *testing.T) {
	r, upper, peer := filteredPair(t, stream.Filter{Out: withholding(), Handshake: func(lower *stream.Stream, done func(error)) {
		lower.SetHandler(&stream.Handler{Drained: func(*stream.Stream) { done(nil) }})
		lower.WriteString("hello")
	}})
	upper.Await("connected")
	upper.CloseWrite()
	peer.AwaitText("hello.")
	r.Settle()
	assert.Equal(t, "the events", upper.Events(), "connected")
}

func TestStreamThatEndsInsideAUnitIsAnError(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{In: quads})
	peer.WriteString("123456")
	peer.CloseWrite()
	upper.AwaitClosed(io.ErrUnexpectedEOF)
	upper.AwaitText("1234")
	assert.Equal(t, "the events", upper.Events(), "connected data closed")

	_, upper, peer = filteredPair(t, stream.Filter{Out: quads})
	upper.WriteString("123456")
	upper.Close()
	upper.AwaitClosed(io.ErrShortWrite)
	assert.Equal(t, "the unsent bytes", upper.Unsent(), 2)
	peer.AwaitClosed(syscall.ECONNRESET)
	peer.AwaitText("1234")
}

// failingAtBang passes bytes up to a "!", and then fails with err.
func failingAtBang(err error) stream.FilterFunc {
	return func(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
		if c, readErr := src.ReadByte(); c == '!' {
			return err
		} else if readErr == nil {
			dst.WriteByte(c)
		}
		return nil
	}
}

func TestFilterErrorFollowsTheBytesBeforeIt(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{In: failingAtBang(errFilter)})
	peer.WriteString("good!bad")
	upper.AwaitClosed(errFilter)
	upper.AwaitText("good")
	peer.AwaitClosed(syscall.ECONNRESET)

	_, upper, peer = filteredPair(t, stream.Filter{Out: failingAtBang(errFilter)})
	upper.WriteString("good!bad")
	upper.AwaitClosed(errFilter)
	assert.Equal(t, "the unsent bytes", upper.Unsent(), 3)
	peer.AwaitClosed(syscall.ECONNRESET)
	peer.AwaitText("good")
}

func TestFilterCanEndTheInput(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{In: failingAtBang(io.EOF)})
	peer.WriteString("good!ignored")
	upper.Await("eof")
	upper.AwaitText("good")
	upper.WriteString("reply")
	upper.Close()
	peer.OnEOF = peer.Close
	upper.AwaitClosed(nil)
	peer.AwaitText("reply")
}

func TestFilterThatPanicsEndsItsStream(t *testing.T) {
	panics := 0
	r := newFastRig(t, eddy.Config{OnPanic: func(*eddy.PanicError) { panics++ }})
	crash := func(_, src *buffer.Buffer, _ int, _ stream.Mode) error {
		if src.Len() > 0 {
			panic("bad input")
		}
		return nil
	}
	for _, f := range []stream.Filter{{In: crash}, {Out: crash}} {
		lower, peer := r.Connect(streamtest.Pair, stream.Config{})
		upper := stackOn(r, lower, f)
		upper.WriteString("x")
		peer.WriteString("x")
		upper.Await("closed")
		assert.Equal(t, "whether the error tells of the panic", strings.Contains(fmt.Sprint(upper.Err), "panicked"), true)
	}
	assert.Equal(t, "the panics", panics, 2)
}

func TestInputLimitSparesWhatWaitsForTheFilter(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamKinds["filter on tcp"], stream.Config{MaxInput: 100})
	a.Write(streamtest.Noise(1 << 20))
	b.AwaitBytes(streamtest.Noise(1 << 20))
}

func TestFilterThatAlwaysNeedsMoreMeetsTheInputLimit(t *testing.T) {
	r, _ := newVirtualRig(t)
	lower, peer := r.Connect(streamtest.Pair, stream.Config{MaxInput: 1 << 20})
	upper := stackOn(r, lower, stream.Filter{In: func(_, _ *buffer.Buffer, _ int, _ stream.Mode) error { return stream.ErrNeedMore }})
	peer.Write(streamtest.Noise(1<<20 - 1))
	r.Settle()
	assert.Equal(t, "the events", upper.Events(), "connected")
	peer.WriteString("x")
	upper.AwaitClosed(stream.ErrInputLimit)
}

func TestStackInsideDataTakesOverTheRestOfTheInput(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newRig(t)
		lower, peer := r.Connect(kind, stream.Config{})
		var upper *streamtest.End
		lower.OnData = func(in stream.Input) {
			if _, ok := in.Line(buffer.LF); ok {
				lower.WriteString("plain ")
				upper = stackOn(r, lower, stream.Filter{In: shout, Out: shout})
				upper.WriteString("loud")
			}
		}
		peer.WriteString("start\nrest")
		peer.CloseWrite()
		peer.AwaitText("plain LOUD")
		upper.Await("eof")
		upper.AwaitText("REST")
	})
}

func TestStackJustAsEndOfFileArrives(t *testing.T) {
	r := newRig(t)
	lower, peer := acceptNet(r, stream.Config{})
	var upper *streamtest.End
	lower.OnDrained = func() { upper = stackOn(r, lower, stream.Filter{}) }
	r.Settle()
	assert.OK(t, peer.CloseWrite())
	lower.WriteString("go ahead")
	lower.Await("drained")
	upper.Await("eof")
	r.Settle()
	assert.Equal(t, "the events", upper.Events(), "connected eof")
}

func TestStackAfterEndOfFile(t *testing.T) {
	r, _ := newVirtualRig(t)
	lower, peer := r.Connect(streamtest.Pair, stream.Config{})
	lower.Hoard()
	peer.WriteString("rest")
	peer.CloseWrite()
	lower.Await("eof")
	_, err := stream.Stack(lower.Stream, stream.Filter{Handshake: func(*stream.Stream, func(error)) {}})
	assert.ErrorIs(t, err, net.ErrClosed)

	upper := stackOn(r, lower, stream.Filter{In: shout})
	upper.Await("eof")
	upper.AwaitText("REST")
	assert.Panics(t, "has a filter on it already", func() { _, _ = stream.Stack(lower.Stream, stream.Filter{}) })
	upper.Close()
	upper.AwaitClosed(nil)
	_, err = stream.Stack(upper.Stream, stream.Filter{})
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestFailedHandshakeSendsItsLastWordsAndNoOutput(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{Handshake: func(lower *stream.Stream, done func(error)) {
		lower.WriteString("refused")
		done(errFilter)
	}})
	upper.WriteString("secret")
	peer.OnEOF = peer.Close
	upper.AwaitClosed(errFilter)
	assert.Equal(t, "the events", upper.Events(), "closed")
	assert.Equal(t, "the unsent bytes", upper.Unsent(), len("secret"))
	peer.AwaitText("refused")
}

func TestHandshakeThatPanicsEndsItsStreams(t *testing.T) {
	r := newFastRig(t, eddy.Config{OnPanic: func(*eddy.PanicError) {}})
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	upper := stackOn(r, a, stream.Filter{Handshake: func(*stream.Stream, func(error)) { panic("in Handshake") }})
	r.Settle()
	assert.Equal(t, "the events", upper.Events()+" "+b.Events(), "closed closed")
}

func TestTimeoutsMoveToTheStackedStreamUntilTheyAreReplaced(t *testing.T) {
	for _, replacement := range []time.Duration{0, time.Hour} {
		r, clock := newVirtualRig(t)
		lower, _ := r.Connect(streamtest.Pair, stream.Config{})
		start := clock.Elapsed()
		lower.SetTimeouts(stream.Timeouts{Read: 600 * time.Millisecond})
		upper, late := stackOn(r, lower, stream.Filter{}), false
		upper.Change(func(h *stream.Handler) { h.Timeout = func(*stream.Stream, stream.Direction) { late = true } })
		if replacement > 0 {
			upper.SetTimeouts(stream.Timeouts{Read: replacement})
		}
		r.Until("the timeout", func() bool { return late || upper.Count("closed") > 0 })
		assert.Equal(t, "the error", upper.Err, nil)
		assert.Equal(t, "the wait", clock.Elapsed()-start, cmp.Or(replacement, 600*time.Millisecond))
	}
}

func TestEndOfFileDoesNotWaitForAFilterThatNeverDrains(t *testing.T) {
	_, upper, peer := filteredPair(t, stream.Filter{Out: func(dst, src *buffer.Buffer, _ int, mode stream.Mode) error {
		if mode == stream.Normal {
			return stream.ErrNeedMore
		}
		src.MoveTo(dst, src.Len())
		return nil
	}})
	upper.Change(func(h *stream.Handler) { h.EOF = nil })
	upper.WriteString("held")
	peer.CloseWrite()
	peer.AwaitClosed(nil)
	peer.AwaitText("held")
}
