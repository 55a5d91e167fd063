package child

import (
	"syscall"
	"unsafe"
)

// From sys/wait.h and sys/idtype.h: package unix lacks some, and its WSTOPPED is an older one.
const (
	idAll, idPid         = 0, 1
	wNoHang, wNoWait     = 0x1, 0x10000
	wExited              = 0x20
	wStopped, wContinued = 0x2, 0x10
)

var offsets = layout{1, unionAt, unionAt + 2}

// The system call behind waitid is wait6. The kernel writes to info only during the call.
func waitid(idType, id int, info *siginfo, flags int) syscall.Errno {
	pid, _, errno := syscall.Syscall6(syscall.SYS_WAIT6, uintptr(idType), uintptr(id), 0, uintptr(flags), 0, uintptr(unsafe.Pointer(info)))
	// As on FreeBSD, it is the result that says whether a child has changed, and which.
	info.words[offsets.pid] = int32(pid)
	return errno
}
