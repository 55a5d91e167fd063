package sock

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func socket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// accept is unix.Accept4 without its allocations, which are larger than an idle connection.
// It is an ordinary call because the listener may have been made blocking through a duplicate.
func accept(listener int) (int, Addr, error) {
	var raw rawSockaddr // the name of a Unix socket is cut off
	size := uint32(unsafe.Sizeof(raw))
	fd, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(listener), uintptr(unsafe.Pointer(&raw)),
		uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return 0, Addr{}, errno
	}
	return int(fd), raw.addr(), nil
}

func setKeepAlive(fd, seconds int) error {
	if err := setOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, seconds); err != nil {
		return err
	}
	return setOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, seconds)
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
