//go:build faults && linux

package faulttest

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/fault"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestWriteWaitsOutAShortageOfKernelBuffersWithoutSpinning(t *testing.T) {
	r, plenty := streamtest.NewFastRig(t, eddy.Config{}), fault.Inject
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	writes, start := answerEvery(t, fault.Write, unix.ENOBUFS), time.Now()
	a.WriteString("kept")
	r.Until("a few tries", func() bool { return *writes >= 4 || a.Err != nil })
	if took := time.Since(start); a.Err != nil || took < 20*time.Millisecond {
		t.Fatalf("%d writes in %v, and error %v", *writes, took, a.Err)
	}
	fault.Inject = plenty
	b.AwaitText("kept")
}

func TestWriteTimeoutEndsALastingShortageOfKernelBuffers(t *testing.T) {
	r := streamtest.NewFastRig(t, eddy.Config{})
	a, _ := r.Connect(streamtest.TCP, stream.Config{})
	answerEvery(t, fault.Write, unix.ENOBUFS)
	a.SetTimeouts(stream.Timeouts{Write: 30 * time.Millisecond})
	a.WriteString("stuck")
	a.AwaitClosed(os.ErrDeadlineExceeded)
}
