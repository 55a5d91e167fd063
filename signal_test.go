package eddy_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// signal returns a watcher, not started, that logs its name, and then does the rest.
func (r *rig) signal(name string, rest ...func()) *eddy.Signal {
	w := new(eddy.Signal)
	w.Init(r.Loop, func(os.Signal) { r.logs(name, rest...)() })
	return w
}

type customSignal []string // not even comparable

func (customSignal) Signal()        {}
func (customSignal) String() string { return "homemade" }

func TestSignalThatCannotBeCaughtIsRefused(t *testing.T) {
	r := newRig(t)
	w := r.signal("w")
	for _, sig := range []os.Signal{
		nil, customSignal{}, syscall.Signal(-1), syscall.Signal(0), syscall.Signal(65), syscall.Signal(1 << 20),
		os.Kill, syscall.SIGSEGV,
	} {
		assert.ErrorIs(t, w.Start(sig), errors.ErrUnsupported)
		wantState(t, w, "stopped")
	}
	r.run("")
	assert.OK(t, w.Start(os.Interrupt))
}

func TestSignalHasTheCommonLifecycle(t *testing.T) {
	r := newRig(t)
	var w eddy.Signal
	assert.Panics(t, "Signal.Start: Init must come first", func() { _ = w.Start(os.Interrupt) })
	w.Stop()
	w.Init(r.Loop, func(sig os.Signal) { r.note(sig.String()) })
	assert.OK(t, w.Start(os.Interrupt))
	assert.OK(t, w.Start(os.Interrupt))
	assert.Panics(t, "active on another signal", func() { _ = w.Start(syscall.SIGTERM) })
	r.wantSleep()

	w.Feed()
	w.Feed()
	r.step("interrupt")
	w.Feed()
	w.Stop()
	r.run("")

	assert.OK(t, w.Start(syscall.SIGTERM))
	w.SetKeepLoopAlive(false)
	r.run("")
	assert.OK(t, r.Close())
	wantState(t, &w, "stopped")
	assert.ErrorIs(t, w.Start(os.Interrupt), eddy.ErrClosed)
}
