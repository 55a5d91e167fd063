package child

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	idAll, idPid         = 0, 1
	wNoHang, wNoWait     = unix.WNOHANG, unix.WNOWAIT
	wExited              = unix.WEXITED
	wStopped, wContinued = unix.WSTOPPED, unix.WCONTINUED
)

var offsets = layout{2, 3, 5}

// Neither package syscall nor unix wraps waitid, and wait4 has no WNOWAIT here. The kernel writes
// to info only during the call.
func waitid(idType, id int, info *siginfo, flags int) syscall.Errno {
	_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(info)), uintptr(flags), 0, 0)
	if idType == idPid && info.words[offsets.code] == cldContinued {
		info.words[offsets.pid] = int32(id) // if the child handles SIGCONT, the kernel has left zero or the sender here
	}
	return errno
}
