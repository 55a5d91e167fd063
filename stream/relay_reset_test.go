package stream_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestRelaySendsWhatItReceivedAndThenTheReset(t *testing.T) {
	if !sock.CountsUnacknowledged {
		t.Skip("the system cannot tell when the peer has the bytes")
	}
	relayBothWays(t, func(t *testing.T, c *relayed) {
		received := stream.NewRateGroup(c.Loop)
		c.near.SetRateGroup(received)
		c.to.Pause(stream.Reading)
		c.from.Produce(streamtest.Noise(streamtest.Flood), nil)
		c.rest()
		c.from.Abort(nil)
		c.pass(time.Minute)
		c.to.Resume(stream.Reading)
		c.awaitReset(c.to)
		n, _ := received.Totals()
		c.to.AwaitBytes(streamtest.Noise(int(n)))
		if err := c.awaitDone(); n == 0 || err == nil && !c.kind.NoReset {
			t.Errorf("it received %d bytes, and ended with %v", n, err)
		}
	})
}

func TestRelayDeliversTheAnswerOfAPeerThatResetsAnUpload(t *testing.T) {
	if !sock.CountsUnacknowledged {
		t.Skip("the system drops what it has received when a reset arrives")
	}
	c := newStillRig(t, streamtest.TCP).unjoined(stream.Config{}).join()
	c.to.Pause(stream.Reading)
	c.from.Produce(streamtest.Noise(streamtest.Flood), nil)
	c.rest()
	c.to.OnDrained = func() { c.to.Abort(nil) }
	c.to.WriteString("too large")
	c.from.AwaitText("too large")
	c.awaitReset(c.from)
	assert.ErrorIs(t, c.awaitDone(), syscall.ECONNRESET)
}

func TestRelayResetsOnlyOnceTheBytesAreSafe(t *testing.T) {
	c := newStillRig(t, streamtest.TCP).unjoined(stream.Config{Linger: time.Minute}).join()
	sendAcross(c.from, c.to, "last words")
	c.near.Abort(nil)
	if !sock.CountsUnacknowledged {
		c.pass(time.Minute - 1)
		assert.Equal(t, "the events", c.to.Events(), "data")
	}
	c.awaitReset(c.to)
	assert.ErrorIs(t, c.awaitDone(), stream.ErrAborted)
}

func TestRelayStopsWaitingForAPeerThatIsGone(t *testing.T) {
	c := newStillRig(t, streamtest.TCP).unjoined(stream.Config{}).join()
	c.to.Pause(stream.Reading)
	c.to.CloseWrite()
	c.from.Await("eof")
	c.from.Write(streamtest.Noise(1 << 20))
	c.rest()
	c.near.Abort(nil)
	c.pass(time.Second)
	c.to.Abort(nil)
	c.passUntil("end", time.Second, func() bool { return len(c.outcomes) > 0 })
}

func TestRelayToADeadAddressResetsWithoutDelay(t *testing.T) {
	r := newStillRig(t, streamtest.TCP)
	c := &relayed{stillRig: r}
	c.from, c.near = r.connect(stream.Config{})
	c.beyond = beginDial(t.Context(), r.Rig, "tcp", deadAddress(r.Rig).String(), stream.DialConfig{})
	assert.ErrorIs(t, c.join().awaitDone(), syscall.ECONNREFUSED)
	c.Until("the news", func() bool { return c.from.Events() != "" }) // while the clock stands still
	c.awaitReset(c.from)
}

func TestRelayTimeoutResetsBothEnds(t *testing.T) {
	relayBothWays(t, func(t *testing.T, c *relayed) {
		c.near.SetTimeouts(stream.Timeouts{Idle: time.Minute})
		sendAcross(c.to, c.from, "half an answer")
		c.pass(time.Minute)
		c.awaitReset(c.from)
		c.awaitReset(c.to)
		assert.ErrorIs(t, c.awaitDone(), os.ErrDeadlineExceeded)
	})
}
