package child

import (
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	idAll, idPid         = unix.P_ALL, unix.P_PID
	wNoHang, wNoWait     = unix.WNOHANG, unix.WNOWAIT
	wExited              = unix.WEXITED
	wStopped, wContinued = unix.WSTOPPED, unix.WCONTINUED
)

var offsets = func() layout {
	if strings.HasPrefix(runtime.GOARCH, "mips") {
		return layout{1, unionAt, unionAt + 2}
	}
	return layout{2, unionAt, unionAt + 2}
}()

// The kernel writes 128 bytes to info, and only during the call.
func waitid(idType, id int, info *siginfo, flags int) syscall.Errno {
	_, _, errno := unix.Syscall6(unix.SYS_WAITID, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(info)), uintptr(flags), 0, 0)
	return errno
}

func openPidfd(pid int) (fd int, release func(), err error) {
	if fd, err = unix.PidfdOpen(pid, 0); err != nil {
		return -1, nil, err
	}
	return fd, func() { unix.Close(fd) }, nil
}
