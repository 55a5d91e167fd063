package child

import (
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

// Padding and a 64-bit time lie between si_pid and si_status.
var offsets = layout{1, 4, 8}

// Solaris and illumos take system calls only from libc, so this calls it as package unix would.

//go:cgo_import_dynamic libc_waitid waitid "libc.so"
//go:linkname libcWaitid libc_waitid

var libcWaitid uintptr

// In child_solaris_amd64.s.
func callLibc(fn, nargs, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, errno syscall.Errno)

// The kernel writes to info only during the call, which keeps it in place. Only the result shows
// a failure: libc may leave errno set after a success.
func waitid(idType, id int, info *siginfo, flags int) syscall.Errno {
	result, _, errno := callLibc(uintptr(unsafe.Pointer(&libcWaitid)), 4, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(info)), uintptr(flags), 0, 0)
	if int32(result) != -1 {
		return 0
	}
	return errno
}
