package stream_test

import (
	"net"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// A relayed connection runs from one far end through near and beyond to the other.
type relayed struct {
	stillRig
	from, near, beyond, to *streamtest.End
	outcomes               []error
}

// unjoined returns the two halves of a relayed connection.
func (r stillRig) unjoined(config stream.Config) *relayed {
	c := &relayed{stillRig: r}
	c.from, c.near = r.connect(config)
	c.beyond, c.to = r.connect(config)
	return c
}

func (c *relayed) join() *relayed {
	stream.Relay(c.near.Stream, c.beyond.Stream, func(err error) { c.outcomes = append(c.outcomes, err) })
	return c
}

func (c *relayed) awaitDone() error {
	c.T.Helper()
	c.Until("the relay to end", func() bool { return len(c.outcomes) > 0 })
	c.rest()
	assert.Equal(c.T, "the calls of done", len(c.outcomes), 1)
	return c.outcomes[0]
}

// awaitReset checks that e is not shown a clean end, if its transport can tell the difference.
func (c *relayed) awaitReset(e *streamtest.End) {
	c.T.Helper()
	if c.kind.NoReset {
		e.OnEOF = e.Close
		if e.Count("eof") > 0 {
			e.Close()
		}
	}
	c.Until("the reset", func() bool {
		c.clock.Advance(time.Millisecond) // the relay looks for acknowledgements by the clock
		return e.Count("closed") > 0
	})
	if !c.kind.NoReset && (e.Err == nil || e.Count("eof") > 0) {
		c.T.Errorf("no reset: the events are %q, and the error is %v", e.Events(), e.Err)
	}
}

// relayBothWays runs a test with each stream as the first of the relay, on every kind.
func relayBothWays(t *testing.T, test func(*testing.T, *relayed)) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		test(t, r.unjoined(stream.Config{}).join())
		c := r.unjoined(stream.Config{}).join()
		c.from, c.near, c.beyond, c.to = c.to, c.beyond, c.near, c.from
		test(t, c)
	})
}

func TestRelayCarriesHalfCloses(t *testing.T) {
	relayBothWays(t, func(t *testing.T, c *relayed) {
		c.from.WriteString("question")
		c.from.CloseWrite()
		c.to.Await("eof")
		c.to.AwaitText("question")
		c.pass(time.Hour)
		c.to.Write(streamtest.Noise(1 << 20))
		c.to.CloseWrite()
		c.from.AwaitClosed(nil)
		c.from.AwaitBytes(streamtest.Noise(1 << 20))
		c.to.AwaitClosed(nil)
		assert.OK(t, c.awaitDone())
	})
}

func TestRelayHoldsUpTheSenderAndNotTheOtherDirection(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		c := r.unjoined(stream.Config{}).join()
		c.to.Pause(stream.Reading)
		left := c.from.Produce(streamtest.Noise(streamtest.Flood), nil)
		c.rest()
		if held := c.beyond.Buffered() + c.near.Input().Len(); *left == 0 || held > 400<<10 {
			t.Errorf("the relay holds %d bytes, and the sender %d", held, *left)
		}
		sendAcross(c.to, c.from, "the other direction")
		c.to.Resume(stream.Reading)
		c.to.AwaitBytes(streamtest.Noise(streamtest.Flood))
	})
}

func TestRelayCarriesBulkBothWaysAtOnce(t *testing.T) {
	onStillKinds(t, func(_ *testing.T, r stillRig) {
		c := r.unjoined(stream.Config{}).join()
		c.to.Echo()
		c.from.Write(streamtest.Noise(4 << 20))
		c.from.AwaitBytes(streamtest.Noise(4 << 20))
	})
}

func TestRelayStaysUnderALowOutputLimit(t *testing.T) {
	c := newStillRig(t, streamtest.Pair).unjoined(stream.Config{MaxOutput: 1000}).join()
	c.to.Pause(stream.Reading)
	c.from.Write(streamtest.Noise(1 << 20))
	c.rest()
	c.to.Resume(stream.Reading)
	c.to.AwaitBytes(streamtest.Noise(1 << 20))
}

func TestRelayFeedsAFilterThatNeverDrains(t *testing.T) {
	c := newStillRig(t, streamtest.Pair).unjoined(stream.Config{})
	keepsOneBack := func(dst, src *buffer.Buffer, room int, mode stream.Mode) error {
		if mode == stream.Finish {
			src.MoveTo(dst, src.Len())
		} else if src.MoveTo(dst, min(room, max(src.Len()-1, 0))) == 0 {
			return stream.ErrNeedMore
		}
		return nil
	}
	upper, err := stream.Stack(c.beyond.Stream, stream.Filter{Out: keepsOneBack})
	assert.OK(t, err)
	c.beyond = c.Watch(upper)
	c.join().to.Pause(stream.Reading)
	c.from.Write(streamtest.Noise(2 << 20))
	c.from.CloseWrite()
	c.rest()
	c.to.Resume(stream.Reading)
	c.to.AwaitBytes(streamtest.Noise(2 << 20))
}

func TestRelayWaitsForAStalledReaderAfterBothEndsOfFile(t *testing.T) {
	c := newStillRig(t, streamtest.Pair).unjoined(stream.Config{CloseTimeout: time.Minute}).join()
	c.to.Pause(stream.Reading)
	c.to.CloseWrite()
	c.from.WriteString("the whole answer")
	c.from.Close()
	c.pass(time.Hour)
	c.pass(time.Hour)
	c.to.Resume(stream.Reading)
	c.to.AwaitClosed(nil)
	c.to.AwaitText("the whole answer")
	assert.OK(t, c.awaitDone())
}

func TestRelayCatchesUpOnWhatCameBefore(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		c := r.unjoined(stream.Config{})
		c.near.OnData = func(in stream.Input) {
			if _, ok := in.Line(buffer.LF); ok {
				c.join()
			}
		}
		c.beyond.SetReadMarks(100, 0)
		c.to.WriteString("banner")
		c.to.CloseWrite()
		c.beyond.Await("eof")
		c.beyond.Pause(bothDirections)
		c.from.WriteString("header\nbody")
		c.from.CloseWrite()
		c.from.AwaitClosed(nil)
		c.from.AwaitText("banner")
		c.to.AwaitClosed(nil)
		c.to.AwaitText("body")
		assert.OK(t, c.awaitDone())

		c = r.unjoined(stream.Config{})
		c.near.Abort(nil)
		c.near.Await("closed")
		c.join().awaitReset(c.to)
		assert.ErrorIs(t, c.awaitDone(), stream.ErrAborted)
	})
}

func TestClosingOneStreamOfARelayClosesTheOther(t *testing.T) {
	relayBothWays(t, func(t *testing.T, c *relayed) {
		c.from.OnEOF, c.to.OnEOF = c.from.Close, c.to.Close
		c.near.Close()
		c.from.AwaitClosed(nil)
		c.to.AwaitClosed(nil)
		assert.OK(t, c.awaitDone())
	})
}

func TestRelayReportsBytesThatHadNowhereToGo(t *testing.T) {
	c := newStillRig(t, streamtest.Pair).unjoined(stream.Config{})
	c.beyond.CloseWrite()
	c.join().from.WriteString("lost")
	c.from.CloseWrite()
	c.to.CloseWrite()
	assert.ErrorIs(t, c.awaitDone(), net.ErrClosed)
}

func TestRelayIsNotIdleWhileItsOtherStreamSends(t *testing.T) {
	c := newStillRig(t, streamtest.Pair).unjoined(stream.Config{}).join()
	c.near.SetTimeouts(stream.Timeouts{Idle: time.Minute})
	assert.OK(t, c.to.SetRate(stream.Reading, stream.Rate{Bytes: 100, Tick: 59 * time.Second}))
	c.from.Write(streamtest.Noise(1000))
	c.passUntil("bytes", 59*time.Second, func() bool { return len(c.to.Got) == 1000 })
	assert.Equal(t, "the sender's events", c.from.Events(), "drained")
}

func TestRelayObeysRatesInBulk(t *testing.T) {
	const rate = 200_000
	for _, d := range []stream.Direction{stream.Reading, stream.Writing} {
		c := newStillRig(t, streamtest.TCP).unjoined(stream.Config{}).join()
		m := metered{c.stillRig, d, c.near, c.from, c.to}
		if d == stream.Writing {
			m.limited = c.beyond
		}
		m.limit(stream.Rate{Bytes: rate, MaxTransfer: rate})
		c.from.Write(streamtest.Noise(3 * rate))
		m.after(0, rate)
		m.after(time.Second, 2*rate)
	}
}

func TestRelayMisusePanics(t *testing.T) {
	c := newStillRig(t, streamtest.Pair).unjoined(stream.Config{}).join()
	assert.Panics(t, "two streams of one loop", func() { stream.Relay(c.to.Stream, c.to.Stream, nil) })
	assert.Panics(t, "in a relay already", func() { stream.Relay(c.to.Stream, c.near.Stream, nil) })
}

func TestRelayingSmallMessagesAllocatesNothing(t *testing.T) {
	loop, err := eddy.New(eddy.Config{}) // the checks of a test's loop allocate
	assert.OK(t, err)
	defer loop.Close()
	from, near := streamtest.TCP.Connect(t, loop, stream.Config{})
	beyond, to := streamtest.TCP.Connect(t, loop, stream.Config{})
	stream.Relay(near, beyond, nil)
	near.SetTimeouts(stream.Timeouts{Read: time.Hour, Write: time.Hour, Idle: time.Hour})
	message, missing := streamtest.Noise(64), 0
	to.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }})
	from.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { missing -= in.Discard(in.Len()) }})
	allocs := testing.AllocsPerRun(200, func() {
		from.Write(message)
		for missing = len(message); missing > 0 && err == nil; {
			err = loop.RunNoWait()
		}
	})
	assert.OK(t, err)
	assert.Equal(t, "the allocations for a round trip", allocs, 0)
}
