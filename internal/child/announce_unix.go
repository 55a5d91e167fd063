//go:build unix

package child

import (
	"runtime"
	"slices"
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

func (c *Claim) awaitsSilentChange() bool { return silentExits || c.Trace && silentContinues }

// announce sees to it that each change that c awaits is followed by Signal. The caller holds mu.
func announce(c *Claim) {
	if !announcing && c.awaitsSilentChange() {
		announcing = true
		time.AfterFunc(announceEvery, lookForSilentChanges)
	}
}

func lookForSilentChanges() {
	mu.Lock()
	defer mu.Unlock()
	announcing = false
	news := false
	for pid, list := range claims {
		i := slices.IndexFunc(list, (*Claim).awaitsSilentChange)
		if i < 0 {
			continue
		}
		announce(list[i])
		how := exits | keep
		if slices.ContainsFunc(list, func(c *Claim) bool { return c.Trace }) {
			how |= stops
		}
		status, err := wait(pid, how)
		news = news || status.State != unchanged || err != nil && pid != Any
	}
	if news {
		_ = syscall.Kill(syscall.Getpid(), syscall.SIGCHLD) // a process may always signal itself
	}
}
