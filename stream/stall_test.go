package stream_test

import (
	"bytes"
	"io"
	"os"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// answerWith makes e answer whatever arrives with p.
func answerWith(e *streamtest.End, p []byte) {
	e.OnData = func(in stream.Input) {
		in.Discard(in.Len())
		e.Write(p)
	}
}

func TestStallLimitIsTenMinutesWithoutMovement(t *testing.T) {
	r, clock := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{ReadHigh: 10})
	a.Hoard()
	answerWith(b, streamtest.Noise(1<<20))
	a.WriteString("GET")
	r.After(9*time.Minute, func() { a.Take(10) })
	start := clock.Elapsed()
	b.AwaitClosed(stream.ErrStalled)
	assert.ErrorIs(t, b.Err, os.ErrDeadlineExceeded)
	assert.Equal(t, "the wait", clock.Elapsed()-start, 19*time.Minute)
}

func TestStallLimitHasItsExceptions(t *testing.T) {
	const limit = 10 * time.Millisecond
	r := newFastRig(t, eddy.Config{})
	stalled := func(limit time.Duration, change func(*streamtest.End)) *streamtest.End {
		a, b := r.Connect(streamKinds["filter on tcp"], stream.Config{StallTimeout: limit})
		a.Pause(stream.Reading)
		b.Write(streamtest.Noise(streamtest.Flood))
		change(b)
		return b
	}
	spared := map[string]*streamtest.End{
		"a negative limit": stalled(-1, func(*streamtest.End) {}),
		"a write timeout":  stalled(limit, func(e *streamtest.End) { e.SetTimeouts(stream.Timeouts{Write: time.Hour}) }),
		"a pause":          stalled(limit, func(e *streamtest.End) { e.Flush(); e.Pause(stream.Writing) }),
		"a rate": stalled(limit, func(e *streamtest.End) {
			assert.OK(t, e.SetRate(stream.Writing, stream.Rate{Bytes: 1, Tick: time.Hour}))
		}),
	}
	stalled(10*limit, func(*streamtest.End) {}).AwaitClosed(stream.ErrStalled)
	for name, e := range spared {
		assert.Equal(t, "the error of the stream with "+name, e.Err, nil)
	}
	spared["a pause"].Resume(stream.Writing)
	spared["a pause"].AwaitClosed(stream.ErrStalled)
}

func TestVirtualTimeWaitsForARealPeerBeforeADefaultLimit(t *testing.T) {
	for _, closing := range []bool{false, true} {
		r, _ := newVirtualRig(t)
		e, peer := acceptNet(r, stream.Config{})
		got := make(chan []byte)
		go func() {
			time.Sleep(50 * time.Millisecond)
			p, _ := io.ReadAll(peer)
			peer.Close()
			got <- p
		}()
		e.Write(streamtest.Noise(streamtest.Flood))
		if e.OnDrained = e.Close; closing {
			e.Close()
		}
		e.AwaitClosed(nil)
		assert.Equal(t, "whether all arrived", bytes.Equal(<-got, streamtest.Noise(streamtest.Flood)), true)
	}
}

func TestVirtualTimeWaitsForAGoroutinesReply(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	b.Change(func(h *stream.Handler) { h.EOF = nil })
	reply := b.Defer()
	a.CloseWrite()
	time.AfterFunc(20*time.Millisecond, func() {
		_, _ = reply.WriteString("late")
		_ = reply.Close()
	})
	a.AwaitClosed(nil)
	a.AwaitText("late")
}

func TestVirtualTimeStillReachesTheStallLimitOfASocket(t *testing.T) {
	r, _ := newVirtualRig(t)
	e, _ := acceptNet(r, stream.Config{StallTimeout: 50 * time.Millisecond})
	e.Write(streamtest.Noise(streamtest.Flood))
	e.AwaitClosed(stream.ErrStalled)
}

func TestCloseOutlastsAReaderWhoseWindowOpensSeldom(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		near, far := r.kind.Connect(t, r.Loop, stream.Config{})
		a, b := r.Watch(near), r.Watch(far)
		b.Pause(stream.Reading)
		b.OnEOF = b.Close
		a.Write(streamtest.Noise(2 << 20))
		a.Close()
		for range 5 {
			r.pass(time.Minute)
		}
		b.Resume(stream.Reading)
		b.AwaitBytes(streamtest.Noise(2 << 20))
		b.AwaitClosed(nil)
		a.AwaitClosed(nil)
	})
}

func TestAnyTimeoutBoundsTheClose(t *testing.T) {
	for _, timeouts := range []stream.Timeouts{{Read: time.Minute}, {Write: time.Minute}, {Idle: time.Minute, Read: time.Hour}} {
		r, clock := newVirtualRig(t)
		a, b := r.Connect(streamKinds["filter on pair"], stream.Config{})
		b.Pause(stream.Reading)
		r.Settle()
		a.SetTimeouts(timeouts)
		a.WriteString("stuck beneath the filter")
		a.Close()
		start := clock.Elapsed()
		a.AwaitClosed(stream.ErrCloseTimeout)
		assert.Equal(t, "the wait", clock.Elapsed()-start, time.Minute)
	}
}

func TestCloseThatGivesUpLeavesTheKernelWhatItHas(t *testing.T) {
	if !sock.CountsUnacknowledged {
		t.Skip("this system does not tell what the peer has acknowledged")
	}
	r := newFastRig(t, eddy.Config{})
	e, peer := acceptNet(r, stream.Config{CloseTimeout: 20 * time.Millisecond})
	sent := 0
	for held := 0; held < 128<<10 && e.Buffered() == 0; held, _ = sock.OS.Unacknowledged(stream.Descriptor(e.Stream)) {
		sent += 32 << 10
		e.Write(streamtest.Noise(32 << 10))
		r.Settle()
	}
	if e.Buffered() > 0 {
		t.Skip("this system's send buffer is too small")
	}
	e.Close()
	e.AwaitClosed(stream.ErrCloseTimeout)
	got, err := io.ReadAll(peer)
	if err != nil || len(got) != sent || e.Unsent() == 0 {
		t.Errorf("the peer got %d of %d bytes and %v; Closed was told %v", len(got), sent, err, e.Err)
	}
}

func TestFailedProducerThatKeepsReadingPausedEndsAtTheStallLimit(t *testing.T) {
	r, clock := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	a.Pause(stream.Reading)
	b.OnData = func(stream.Input) {
		b.Pause(stream.Reading)
		b.Produce(streamtest.Noise(streamtest.Flood), func() { b.Resume(stream.Reading) })
	}
	a.WriteString("GET")
	b.Await("data")
	a.Abort(nil)
	b.Await("closed")
	assert.Equal(t, "the wait", clock.Elapsed().Truncate(time.Minute), 10*time.Minute)
}

func TestSuspensionPostponesEveryDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		begin func(e *streamtest.End)
		after time.Duration
	}{
		"a timeout": {func(e *streamtest.End) { e.SetTimeouts(stream.Timeouts{Write: 10 * time.Second}) }, 10 * time.Second},
		"a stall":   {func(*streamtest.End) {}, 10 * time.Minute},
		"a close":   {(*streamtest.End).Close, 10 * time.Minute},
	} {
		r, clock := newVirtualRig(t)
		a, b := r.Connect(streamtest.Pair, stream.Config{ReadHigh: 10})
		a.Hoard()
		answerWith(b, streamtest.Noise(1<<20))
		a.WriteString("GET")
		b.Await("data")
		c.begin(b)
		start := clock.Elapsed()
		r.After(3*time.Second, func() { a.Take(10) })
		r.After(4*time.Second, func() {
			r.Suspend()
			clock.Advance(time.Hour)
			r.Resume()
		})
		b.AwaitClosed(os.ErrDeadlineExceeded)
		assert.Equal(t, "the wait of "+name, clock.Elapsed()-start, time.Hour+3*time.Second+c.after)
	}
}
