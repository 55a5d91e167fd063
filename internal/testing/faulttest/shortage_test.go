//go:build eddydebug && linux

package faulttest

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestWriteWaitsOutAShortageOfKernelBuffersWithoutSpinning(t *testing.T) {
	r := newFaultyRig(t, new(env.Env))
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	writes, start := r.answerEvery(callWrite, unix.ENOBUFS), time.Now()
	a.WriteString("kept")
	r.Until("a few tries", func() bool { return *writes >= 4 || a.Err != nil })
	if took := time.Since(start); a.Err != nil || took < 20*time.Millisecond {
		t.Fatalf("%d writes in %v, and error %v", *writes, took, a.Err)
	}
	r.answerEvery(callWrite, 0)
	b.AwaitText("kept")
}

func TestWriteTimeoutEndsALastingShortageOfKernelBuffers(t *testing.T) {
	r := newFaultyRig(t, new(env.Env))
	a, _ := r.Connect(streamtest.TCP, stream.Config{})
	r.answerEvery(callWrite, unix.ENOBUFS)
	a.SetTimeouts(stream.Timeouts{Write: 30 * time.Millisecond})
	a.WriteString("stuck")
	a.AwaitClosed(os.ErrDeadlineExceeded)
}
