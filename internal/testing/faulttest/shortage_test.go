//go:build eddydebug

package faulttest

import (
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestWriteWaitsOutAShortageOfKernelBuffersWithoutSpinning(t *testing.T) {
	r := newSimulatedRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	writes, start := r.answerEvery(callWrite, syscall.ENOBUFS), r.Clock()
	a.WriteString("kept")
	r.Until("a few tries", func() bool { return *writes >= 4 || a.Err != nil })
	if took := r.Clock().Sub(start); a.Err != nil || took < 20*time.Millisecond {
		t.Fatalf("%d writes in %v, and error %v", *writes, took, a.Err)
	}
	r.answerEvery(callWrite, 0)
	b.AwaitText("kept")
}

func TestWriteTimeoutEndsALastingShortageOfKernelBuffers(t *testing.T) {
	r := newSimulatedRig(t)
	a, _ := r.Connect(streamtest.TCP, stream.Config{})
	r.answerEvery(callWrite, syscall.ENOBUFS)
	a.SetTimeouts(stream.Timeouts{Write: 30 * time.Millisecond})
	a.WriteString("stuck")
	a.AwaitClosed(os.ErrDeadlineExceeded)
}

func TestDialsThatWaitForAUnixBacklogCostLinearWork(t *testing.T) {
	const dials = 2000
	r := newSimulatedRig(t)
	loop, start, connects := r.Loop, r.Clock(), r.answerEvery(callConnect, 0)
	ln := assert.Must(stream.Listen(loop, "unix", "socket", stream.ListenConfig{Backlog: 5}))
	connected := 0
	handler := &stream.Handler{Connected: func(s *stream.Stream) {
		connected++
		s.Abort(nil)
	}}
	for range dials {
		assert.Must(stream.Dial(t.Context(), loop, "unix", ln.Addr().String(), stream.DialConfig{})).SetHandler(handler)
	}
	r.Until("a while with no accepts", func() bool { return r.Clock().Sub(start) >= 5*time.Second })
	if *connects > 200 {
		t.Fatalf("%d connects while nothing was accepted", *connects)
	}
	ln.Serve(func(s *stream.Stream) { s.Abort(nil) })
	r.Until("the dials", func() bool { return connected == dials })
	if *connects > 2*dials {
		t.Errorf("%d connects for %d dials", *connects, dials)
	}
}
