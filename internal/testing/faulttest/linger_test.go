//go:build eddydebug

package faulttest

import (
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// closeWithoutAckCount closes a stream with 1 MiB on its way, on a system that cannot tell
// what has arrived. Its peer sends a byte each second.
func closeWithoutAckCount(t *testing.T) (r faultyRig, closer, peer *streamtest.End) {
	r = newSimulatedRig(t)
	r.answerEvery(callUnacknowledged, syscall.ENOTTY)
	closer, peer = r.Connect(streamtest.TCP, stream.Config{})
	peer.Pause(stream.Reading)
	peer.OnEOF = peer.Close
	peer.OnClosed = r.Every(time.Second, func() { peer.WriteString(".") }).Stop
	closer.Write(streamtest.Noise(1 << 20))
	closer.Close()
	return r, closer, peer
}

func TestInputRestartsTheLingerWhereTheSystemCannotTell(t *testing.T) {
	r, closer, peer := closeWithoutAckCount(t)
	r.After(time.Minute, func() { peer.Resume(stream.Reading) })
	peer.AwaitBytes(streamtest.Noise(1 << 20))
	closer.AwaitClosed(nil)
}

func TestEndlessInputDoesNotHoldACloseForEver(t *testing.T) {
	_, closer, _ := closeWithoutAckCount(t)
	closer.AwaitClosed(stream.ErrCloseTimeout)
}
