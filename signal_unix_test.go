//go:build unix

package eddy_test

import (
	"errors"
	"os"
	"os/signal"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// The signals keep coming, so a timer whose wait began again after each would never fire.
func TestSignalsNeitherFailTheWaitNorStretchATimer(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGWINCH)
	defer signal.Stop(signals)
	go func() {
		for ; r.ctx.Err() == nil; time.Sleep(ms / 2) {
			_ = unix.Kill(os.Getpid(), unix.SIGWINCH)
		}
	}()
	<-signals
	start := time.Now()
	r.After(50*ms, r.say("timer"))
	r.run("timer")
	assert.Equal(t, "early", time.Since(start) < 50*ms, false)
}

func TestSignalThatPreemptsGoroutinesIsRefused(t *testing.T) {
	assert.ErrorIs(t, newRig(t).signal("w").Start(unix.SIGURG), errors.ErrUnsupported)
}
