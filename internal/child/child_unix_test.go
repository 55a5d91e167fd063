//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"testing"
	"time"
)

func setSilentExits(to bool) (was bool) {
	mu.Lock()
	defer mu.Unlock()
	was, silentExits = silentExits, to
	return was
}

func TestSilentExitIsSignalledUntilItIsCollected(t *testing.T) {
	defer setSilentExits(setSilentExits(true))
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, Signal)
	defer signal.Stop(signals)

	cmd := exec.Command("sh", "-c", "exit 7")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Wait() //nolint:errcheck // the subscription has the status
	var got Status
	sub := &Subscription{Pid: cmd.Process.Pid, Notify: func(s Status) { got = s }}
	if err := Add(sub); err != nil {
		t.Fatal(err)
	}
	defer Remove(sub)

	for range 2 { // the system sends one at most
		select {
		case <-signals:
		case <-time.After(20 * time.Second):
			t.Fatal("no signal")
		}
	}
	if want := (Status{Pid: sub.Pid, State: Exited, Value: 7}); !Collect(sub.Pid) || got != want {
		t.Errorf("collected %+v, want %+v", got, want)
	}
}
