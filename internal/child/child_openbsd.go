package child

import (
	"runtime"
	"syscall"
	"unsafe"
)

// From sys/wait.h: package unix lacks them.
const (
	idAll, idPid         = 0, 2
	wNoHang, wNoWait     = 0x1, 0x10
	wExited              = 0x4
	wStopped, wContinued = 0x2, 0x8
)

// The user id and two 64-bit times lie between si_pid and si_status.
var offsets = func() layout {
	if runtime.GOARCH == "386" {
		return layout{1, 3, 9}
	}
	return layout{1, 4, 10}
}()

// OpenBSD takes system calls only from libc, so this calls it as package unix would.

//go:cgo_import_dynamic libc_waitid waitid "libc.so"

var waitidTrampoline uintptr // set in child_openbsd.s

//go:linkname callLibc syscall.syscall6
func callLibc(fn, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, errno syscall.Errno)

// The kernel writes to info only during the call, which keeps it in place.
func waitid(idType, id int, info *siginfo, flags int) syscall.Errno {
	_, _, errno := callLibc(waitidTrampoline, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(info)), uintptr(flags), 0, 0)
	return errno
}
