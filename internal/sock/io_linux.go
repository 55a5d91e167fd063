package sock

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The three calls of the hot path are raw: they skip the scheduler's bookkeeping, which costs a
// quarter of an echo's time. That is safe only because MSG_DONTWAIT keeps them from blocking, and
// so from being interrupted. O_NONBLOCK would not do, since any holder of a duplicate can clear it.
// The kernel keeps none of the pointers.
//
// They are also shallow. A kernel that guards against speculation leaves every return after a
// system call mispredicted, so each frame between here and the loop can be measured.

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

// Read fills p, which is not empty, with what has arrived. At the end of input it returns io.EOF.
func Read(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return readFile(fd, p)
	}
	n := transfer(unix.SYS_RECVFROM, fd, p, unix.MSG_DONTWAIT)
	switch {
	case n < 0:
		return result("read", 0, unix.Errno(-n))
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// Write sends a prefix of p.
func Write(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return retry("write", func() (int, error) { return unix.Write(fd, p) })
	}
	n := transfer(unix.SYS_SENDTO, fd, p, sendFlags)
	if n < 0 {
		return result("write", 0, unix.Errno(-n))
	}
	return n, nil
}

// WriteViews sends a prefix of the views, of which there are between one and MaxViews.
func WriteViews(fd int, kind Kind, views [][]byte) (int, error) {
	if !kind.IsSocket() {
		return retry("write", func() (int, error) { return unix.Writev(fd, views) })
	}
	var vector [MaxViews]unix.Iovec
	for i, p := range views {
		vector[i].Base = unsafe.SliceData(p)
		vector[i].SetLen(len(p))
	}
	message := unix.Msghdr{Iov: &vector[0]}
	message.SetIovlen(len(views))
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), sendFlags)
	if errno != 0 {
		return result("write", 0, errno)
	}
	return int(n), nil
}
