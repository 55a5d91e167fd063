//go:build freebsd || dragonfly

package child

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	idAll, idPid         = 7, 0
	wNoHang, wNoWait     = unix.WNOHANG, unix.WNOWAIT
	wExited              = unix.WEXITED
	wStopped, wContinued = unix.WSTOPPED, unix.WCONTINUED
)

var offsets = layout{2, 3, 5}

// The system call behind waitid is wait6. Its id has 64 bits, which on arm take an even pair of
// arguments. The kernel writes to info only during the call.
func waitid(idType, id int, info *siginfo, flags int) (errno syscall.Errno) {
	var pid uintptr
	switch runtime.GOARCH {
	case "386":
		pid, _, errno = syscall.Syscall9(unix.SYS_WAIT6, uintptr(idType), uintptr(id), 0, 0, uintptr(flags), 0, uintptr(unsafe.Pointer(info)), 0, 0)
	case "arm":
		pid, _, errno = syscall.Syscall9(unix.SYS_WAIT6, uintptr(idType), 0, uintptr(id), 0, 0, uintptr(flags), 0, uintptr(unsafe.Pointer(info)), 0)
	default:
		pid, _, errno = syscall.Syscall6(unix.SYS_WAIT6, uintptr(idType), uintptr(id), 0, uintptr(flags), 0, uintptr(unsafe.Pointer(info)))
	}
	// Only the result says whether a child has changed: FreeBSD describes even a running child as exited.
	info.words[offsets.pid] = int32(pid)
	return errno
}
