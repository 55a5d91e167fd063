package sock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The three calls of the hot path are raw: they skip the scheduler's bookkeeping, which costs a
// quarter of an echo's time. That is safe only because MSG_DONTWAIT keeps them from blocking.
// O_NONBLOCK would not do, since any holder of a duplicate can clear it. The kernel keeps none of
// the pointers.

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

func recv(fd int, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
	return int(n), errnoErr(errno)
}

func send(fd int, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), sendFlags, 0, 0)
	return int(n), errnoErr(errno)
}

func sendViews(fd int, views [][]byte) (int, error) {
	var vector [MaxViews]unix.Iovec
	for i, p := range views {
		vector[i].Base = unsafe.SliceData(p)
		vector[i].SetLen(len(p))
	}
	message := unix.Msghdr{Iov: &vector[0]}
	message.SetIovlen(len(views))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), sendFlags)
	return int(n), errnoErr(errno)
}

func errnoErr(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
