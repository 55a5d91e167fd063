//go:build unix

package eddy_test

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

const stoppedFor = 50 * ms

func TestTimeCountsWhileTheProcessIsStopped(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	cmd := proctest.Command(t, "stop-with-a-timer")
	assert.OK(t, cmd.Start())
	var w eddy.Child
	w.Init(r.Loop, func(s eddy.ChildStatus) {
		switch s.State {
		case eddy.ChildStopped:
			r.After(stoppedFor, func() { assert.OK(t, cmd.Process.Signal(syscall.SIGCONT)) })
		case eddy.ChildContinued:
		default:
			r.note(fmt.Sprint(cmd.Wait()))
		}
	})
	w.SetTrace(true)
	assert.OK(t, w.Start(cmd.Process))
	r.run("<nil>")
}

func init() {
	// It fails unless its timer is due in the first iteration after it was continued.
	roles["stop-with-a-timer"] = func([]string) {
		loop, err := eddy.New(eddy.Config{})
		if err != nil {
			panic(err)
		}
		continued, cancel := signal.NotifyContext(context.Background(), syscall.SIGCONT)
		defer cancel()
		timer := loop.After(stoppedFor, nothing)
		raise(syscall.SIGSTOP)
		<-continued.Done()
		if loop.RunNoWait() != nil || timer.Active() {
			os.Exit(1)
		}
	}
}
