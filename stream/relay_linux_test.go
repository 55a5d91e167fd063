package stream_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func openPipeEnds(t *testing.T) (n int) {
	entries, err := os.ReadDir("/proc/self/fd")
	assert.OK(t, err)
	for _, entry := range entries {
		if what, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.HasPrefix(what, "pipe:") {
			n++
		}
	}
	return n
}

// withAndWithoutSplice runs a test on a relay that has just carried bulk. Small reads are not worth
// a splice.
func withAndWithoutSplice(t *testing.T, test func(*testing.T, *relayed)) {
	for name, x := range map[string]struct{ maxRead, pipeEnds int }{"splice": {0, 2}, "copy": {16 << 10, 0}} {
		t.Run(name, func(t *testing.T) {
			c := newStillRig(t, streamtest.TCP).unjoined(stream.Config{MaxRead: x.maxRead}).join()
			before := openPipeEnds(t)
			sendAcross(c.from, c.to, string(streamtest.Noise(1<<20)))
			assert.Equal(t, "the pipe ends opened", openPipeEnds(t)-before, x.pipeEnds)
			c.to.Forget()
			test(t, c)
		})
	}
}

func TestBulkRelayLeavesTheWaitingToTheKernel(t *testing.T) {
	withAndWithoutSplice(t, func(t *testing.T, c *relayed) {
		c.to.Pause(stream.Reading)
		c.from.Produce(streamtest.Noise(streamtest.Flood), c.from.CloseWrite)
		c.rest()
		if held := c.beyond.Buffered(); held > 128<<10 {
			t.Errorf("the relay holds %d bytes", held)
		}

		other := c.unjoined(stream.Config{}).join() // which shares the pipe
		sendAcross(other.from, other.to, strings.Repeat("other", 200_000))

		c.to.Resume(stream.Reading)
		c.to.Await("eof")
		c.to.AwaitBytes(streamtest.Noise(streamtest.Flood))
	})
}

func TestBulkRelayDeliversAllThatCameBeforeAReset(t *testing.T) {
	withAndWithoutSplice(t, func(t *testing.T, c *relayed) {
		c.to.Pause(stream.Reading)
		c.from.Write(streamtest.Noise(streamtest.Flood))
		c.rest()
		c.from.Abort(nil)
		c.from.AwaitClosed(stream.ErrAborted)
		c.to.Resume(stream.Reading)
		c.awaitReset(c.to)
		c.to.AwaitBytes(streamtest.Noise(max(len(c.to.Got), streamtest.Flood-c.from.Unsent())))
		assert.ErrorIs(t, c.awaitDone(), syscall.ECONNRESET)
	})
}

func TestBulkRelayCarriesTheReceiversReset(t *testing.T) {
	withAndWithoutSplice(t, func(t *testing.T, c *relayed) {
		c.to.OnData = func(in stream.Input) {
			if c.to.Take(in.Len()); len(c.to.Got) > 1<<20 {
				c.to.Abort(nil)
			}
		}
		c.from.Produce(streamtest.Noise(streamtest.Flood), nil)
		c.awaitReset(c.from)
		assert.ErrorIs(t, c.awaitDone(), syscall.ECONNRESET)
	})
}
