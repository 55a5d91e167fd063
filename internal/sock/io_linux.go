package sock

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

// The three calls of the hot path are raw: they skip the scheduler's bookkeeping, which costs a
// quarter of an echo's time. That is safe only because MSG_DONTWAIT keeps them from blocking.
// O_NONBLOCK would not do, since any holder of a duplicate can clear it. The kernel keeps none of the
// pointers. Linux does not interrupt such a call, but a sandbox that emulates it may.
//
// They also keep the call stack shallow. A kernel that guards against speculation mispredicts every
// return after a system call, so each frame between here and the loop has a measurable cost.

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

// Read fills p, which is not empty, with what has arrived. At the end of input it returns io.EOF.
func Read(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return readFile(fd, p)
	}
	var n int
	if fault.Enabled {
		n = faultyTransfer(fault.Read, unix.SYS_RECVFROM, fd, p, unix.MSG_DONTWAIT)
	} else {
		n = transfer(unix.SYS_RECVFROM, fd, p, unix.MSG_DONTWAIT)
	}
	switch {
	case n > 0:
		return n, nil
	case n == 0:
		return 0, io.EOF
	case unix.Errno(-n) == unix.EINTR:
		return Read(fd, kind, p)
	}
	return result("read", 0, unix.Errno(-n))
}

// Write sends a prefix of p.
func Write(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return writeFile(fd, kind, func() (int, error) { return unix.Write(fd, p) })
	}
	var n int
	if fault.Enabled {
		n = faultyTransfer(fault.Write, unix.SYS_SENDTO, fd, p, sendFlags)
	} else {
		n = transfer(unix.SYS_SENDTO, fd, p, sendFlags)
	}
	switch {
	case n >= 0:
		return n, nil
	case unix.Errno(-n) == unix.EINTR:
		return Write(fd, kind, p)
	}
	return result("write", 0, unix.Errno(-n))
}

// WriteViews sends a prefix of the views, of which there are between one and MaxViews.
func WriteViews(fd int, kind Kind, views [][]byte) (int, error) {
	if !kind.IsSocket() {
		return writeFile(fd, kind, func() (int, error) { return unix.Writev(fd, views) })
	}
	var vector [MaxViews]unix.Iovec
	for i, p := range views {
		vector[i].Base = unsafe.SliceData(p)
		vector[i].SetLen(len(p))
	}
	message := unix.Msghdr{Iov: &vector[0]}
	message.SetIovlen(len(views))
	var n uintptr
	var errno unix.Errno
	if fault.Enabled {
		errno = faultyVector(fd, vector[:len(views)])
	}
	if errno == 0 {
		n, _, errno = syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), sendFlags)
	}
	switch errno {
	case 0:
		return int(n), nil
	case unix.EINTR:
		return WriteViews(fd, kind, views)
	}
	return result("write", 0, errno)
}

func faultyTransfer(call fault.Call, trap uintptr, fd int, p []byte, flags uintptr) int {
	n, errno := fault.Inject(call, fd, len(p))
	if errno != 0 {
		return -int(errno)
	}
	return transfer(trap, fd, p[:n], flags)
}

// faultyVector cuts a gathering write short, or returns the error that takes its place.
func faultyVector(fd int, vector []unix.Iovec) unix.Errno {
	total := 0
	for _, v := range vector {
		total += int(v.Len)
	}
	left, errno := fault.Inject(fault.Write, fd, total)
	for i := range vector {
		vector[i].SetLen(min(int(vector[i].Len), left))
		left -= int(vector[i].Len)
	}
	return errno
}
