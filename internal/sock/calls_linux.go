package sock

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func socket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// accept is unix.Accept4 without its allocations, which are larger than an idle connection.
// It is raw only for a listener that cannot have been made blocking through a duplicate.
func accept(listener int, shared bool) (int, Addr, error) {
	const flags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
	var raw rawSockaddr // the name of a Unix socket is cut off
	size := uint32(unsafe.Sizeof(raw))
	var fd uintptr
	var errno unix.Errno
	if shared {
		fd, _, errno = unix.Syscall6(unix.SYS_ACCEPT4, uintptr(listener), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)), flags, 0, 0)
	} else {
		fd, _, errno = unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)), flags, 0, 0)
	}
	if errno != 0 {
		return 0, Addr{}, errno
	}
	return int(fd), raw.addr(), nil
}

// CloseTCP is raw, because an ordinary call keeps the runtime's monitor thread waking. It waits only if the
// program has set SO_LINGER, and then the signal by which the runtime preempts a thread ends the wait.
func (*system) CloseTCP(fd int) error {
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0); errno != 0 {
		return os.NewSyscallError("close", errno)
	}
	return nil
}

func setKeepAlive(fd, seconds int) error {
	return errors.Join(setOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, seconds),
		setOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, seconds))
}

func (*system) ReusePort(fd int) error { return setOption(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }

func (*system) DeferAccept(fd int, d time.Duration) error {
	return setOption(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, wholeSeconds(d))
}

// Unacknowledged may not be known in a sandbox that emulates Linux.
func (*system) Unacknowledged(fd int) (n int, known bool) {
	count, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(count), err == nil
}

func socketFailure(fd int, kind Kind) error {
	events := pollNow(fd, 0)
	if events&unix.POLLERR != 0 { // without it, SO_ERROR may report an ICMP error that is not fatal to TCP
		if err := OS.PendingError(fd); err != nil {
			return os.NewSyscallError("write", err)
		}
	}
	if kind == Unix && events&unix.POLLHUP != 0 {
		return errNoReader
	}
	return nil
}

// The three calls of the hot path are raw: they skip the scheduler's bookkeeping, which costs a
// quarter of an echo's time. That is safe only because MSG_DONTWAIT keeps them from blocking.
// O_NONBLOCK would not do, since any holder of a duplicate can clear it. The kernel keeps none of the
// pointers. Linux does not interrupt such a call, but a sandbox that emulates it may.
//
// They also keep the call stack shallow. A kernel that guards against speculation mispredicts every
// return after a system call, so each frame between here and the loop has a measurable cost.

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

func (*system) Read(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return readFile(fd, p)
	}
	n := transfer(unix.SYS_RECVFROM, fd, p, unix.MSG_DONTWAIT)
	switch {
	case n > 0:
		return n, nil
	case n == 0:
		return 0, io.EOF
	case unix.Errno(-n) == unix.EINTR:
		return OS.Read(fd, kind, p)
	}
	return result("read", 0, unix.Errno(-n))
}

func (*system) Write(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return writeFile(fd, kind, func() (int, error) { return unix.Write(fd, p) })
	}
	n := transfer(unix.SYS_SENDTO, fd, p, sendFlags)
	switch {
	case n >= 0:
		return n, nil
	case unix.Errno(-n) == unix.EINTR:
		return OS.Write(fd, kind, p)
	}
	return result("write", 0, unix.Errno(-n))
}

func (*system) WriteViews(fd int, kind Kind, views [][]byte) (int, error) {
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
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), sendFlags)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EINTR:
		return OS.WriteViews(fd, kind, views)
	}
	return result("write", 0, errno)
}

func (*system) SendFile(fd int, f *os.File, offset int64, n int) (sent int, err error) {
	if isBlocking(fd) {
		return 0, errors.ErrUnsupported
	}
	if controlErr := Control(f, func(file int) {
		sent, err = retry("sendfile", func() (int, error) { return unix.Sendfile(fd, file, &offset, n) })
	}); controlErr != nil {
		return 0, controlErr
	}
	if errors.Is(err, unix.EINVAL) {
		return 0, errors.ErrUnsupported // sendfile does not support this pair of descriptors
	}
	return sent, err
}

func (*system) OpenPipe() (ends [2]int, err error) {
	err = unix.Pipe2(ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, PipeSize) // past the user's quota it stays as it is
	}
	return ends, err
}

// SendRoom is raw because it never waits. The kernel keeps neither pointer.
func (*system) SendRoom(fd int) int {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, _ = unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return max(int(info[unix.SK_MEMINFO_SNDBUF])-int(info[unix.SK_MEMINFO_WMEM_QUEUED]), 0)
}

func (*system) SpliceIn(socket, pipe, n int) (int, error)  { return splice(socket, socket, pipe, n) }
func (*system) SpliceOut(pipe, socket, n int) (int, error) { return splice(socket, pipe, socket, n) }

func splice(socket, from, to, n int) (int, error) {
	if isBlocking(socket) {
		return 0, nil
	}
	return retry("splice", func() (int, error) {
		moved, err := unix.Splice(from, nil, to, nil, n, unix.SPLICE_F_NONBLOCK|unix.SPLICE_F_MOVE)
		return int(moved), err
	})
}

// isBlocking is checked before sendfile and splice, which have no flag to keep a socket from blocking.
// The call is raw because it never waits, and takes no pointer.
func isBlocking(fd int) bool {
	flags, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_GETFL, 0)
	return errno == 0 && flags&unix.O_NONBLOCK == 0
}
