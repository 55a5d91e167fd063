//go:build unix

package child

import (
	"errors"
	"os"
	"syscall"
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

func check(c *Claim) error {
	if c.Pid == Any {
		return nil
	}
	_, err := wait(c.Pid, exits|keep)
	return err
}

// wait returns the status of the child with the given id, or of Any. It is unchanged if there is
// nothing to tell. A system may report a stop that was not asked for.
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
	if how&keep != 0 {
		flags |= wNoWait
	}
	for {
		var info siginfo // zeroed, because not every system writes it when there is nothing to tell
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
	s := Status{Pid: int(info.words[at.pid]), Value: int(info.words[at.status])}
	if s.Pid == 0 {
		return Status{}
	}
	switch code := info.words[at.code]; code {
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
