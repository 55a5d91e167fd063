//go:build unix

package child

import (
	"runtime"
	"syscall"
	"time"
)

// Some changes bring no SIGCHLD. While one of those is awaited, a timer looks for it and sends the
// signal that the system did not.
const announceEvery = 100 * time.Millisecond

var (
	// On Solaris and illumos, Go starts its children with FORK_NOSIGCHLD.
	silentExits = runtime.GOOS == "solaris" || runtime.GOOS == "illumos"

	// macOS signals a stop but not a continue, and only Linux is relied on for both.
	silentContinues = runtime.GOOS != "linux"

	announcing bool // the timer is set
)

func (s *claimSet) awaitsSilentChange() bool { return silentExits || s.traces() && silentContinues }

// announce sees to it that each change that s awaits is followed by Signal. The caller holds mu.
func announce(s *claimSet) {
	if !announcing && s.awaitsSilentChange() {
		announcing = true
		time.AfterFunc(announceEvery, lookForSilentChanges)
	}
}

func lookForSilentChanges() {
	mu.Lock()
	defer mu.Unlock()
	announcing = false
	news := false
	for pid, s := range claims {
		if !s.awaitsSilentChange() {
			continue
		}
		announce(s)
		how := exits | keep
		if s.traces() {
			how |= stops
		}
		status, err := wait(pid, how)
		news = news || status.State != unchanged || err != nil && pid != Any
	}
	if news {
		_ = syscall.Kill(syscall.Getpid(), syscall.SIGCHLD) // a process may always signal itself
	}
}
