//go:build unix

package child

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

// Signal is what the process gets when a child changes state. It is nil where there is none.
var Signal os.Signal = syscall.SIGCHLD

// A siginfo has room and alignment for any system's siginfo_t. The status is read from there, since
// syscall.WaitStatus takes a stop by SIGSTOP for a continue on the BSDs.
type siginfo struct {
	_     [0]uint64
	words [40]int32
}

// A layout says in which words of a siginfo a system puts si_code, si_pid and si_status.
type layout struct{ code, pid, status int }

// unionAt is the word at which siginfo_t's union begins, after three ints and any padding.
const unionAt = 2 + pointerSize/4 //nolint:unused,nolintlint // not on every system

const pointerSize = int(unsafe.Sizeof(uintptr(0))) //nolint:unused,nolintlint // not on every system

// The values of si_code, on which all systems agree.
const (
	cldExited = iota + 1
	cldKilled
	cldDumped
	cldTrapped
	cldStopped
	cldContinued
)

func check(c *Subscription) error {
	if c.Pid == Any {
		return nil
	}
	_, err := wait(c.Pid, exits|noWait)
	return err
}

// wait returns the status of the child with the given id, or of Any. It is unchanged if there is
// nothing to report. A system may report a stop that was not asked for.
func wait(pid int, how options) (Status, error) {
	idType, flags := idPid, wNoHang
	if pid == Any {
		idType = idAll
	}
	if how&exits != 0 {
		flags |= wExited
	}
	if how&stops != 0 {
		flags |= wStopped | wContinued
	}
	if how&noWait != 0 {
		flags |= wNoWait
	}
	for {
		var info siginfo // zeroed, because not every system writes it when there is nothing to report
		switch errno := waitid(idType, pid, &info, flags); errno {
		case 0:
			return info.status(), nil
		case syscall.EINTR:
		case syscall.ECHILD, syscall.ESRCH:
			return Status{}, ErrNotChild
		default:
			return Status{}, os.NewSyscallError("waitid", errno)
		}
	}
}

func (info *siginfo) status() Status {
	s := Status{Pid: int(info.words[offsets.pid]), Value: int(info.words[offsets.status])}
	if s.Pid == 0 {
		return Status{}
	}
	switch code := info.words[offsets.code]; code {
	case cldExited:
		s.State, s.Value = Exited, s.Value&0xff // as os.Process.Wait will have it
	case cldKilled, cldDumped:
		s.State, s.CoreDumped = Killed, code == cldDumped
	case cldTrapped, cldStopped:
		s.State = Stopped
	case cldContinued:
		s.State, s.Value = Continued, int(syscall.SIGCONT)
	}
	return s
}

// Await is only for Windows.
func Await(int, func()) (cancel func(), err error) { return nil, errors.ErrUnsupported }

// Some changes bring no SIGCHLD. While one of those is awaited, a timer polls for it and sends the
// signal that the system did not.
const pollInterval = 100 * time.Millisecond

var (
	// On Solaris and illumos, Go starts its children with FORK_NOSIGCHLD.
	silentExits = runtime.GOOS == "solaris" || runtime.GOOS == "illumos"

	// macOS signals a stop but not a continue, and only Linux is relied on for both.
	silentContinues = runtime.GOOS != "linux"

	polling bool // the timer is set
)

func (s *subscriptionSet) awaitsSilentChange() bool {
	return silentExits || s.traces() && silentContinues
}

// ensureSignal ensures that each change that s awaits is followed by Signal. The caller holds mu.
func ensureSignal(s *subscriptionSet) {
	if !polling && s.awaitsSilentChange() {
		polling = true
		time.AfterFunc(pollInterval, pollSilentChanges)
	}
}

func pollSilentChanges() {
	mu.Lock()
	defer mu.Unlock()
	polling = false
	changed := false
	for pid, s := range subscriptions {
		if !s.awaitsSilentChange() {
			continue
		}
		ensureSignal(s)
		how := exits | noWait
		if s.traces() {
			how |= stops
		}
		status, err := wait(pid, how)
		changed = changed || status.State != unchanged || err != nil && pid != Any
	}
	if changed {
		_ = syscall.Kill(syscall.Getpid(), syscall.SIGCHLD) // a process may always signal itself
	}
}
