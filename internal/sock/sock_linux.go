package sock

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

const (
	// AcceptInherits says that accepted sockets have the options that Tune gave their listener.
	AcceptInherits = true

	// CountsUnacknowledged says that Undelivered can tell, outside a sandbox.
	CountsUnacknowledged = true

	// CountsFIN says that Undelivered counts a FIN that is not yet acknowledged as one byte.
	CountsFIN = true
)

func socket(family int) (int, error) {
	if fault.Enabled {
		if err := fault.Fail(fault.Socket, -1); err != nil {
			return 0, err
		}
	}
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// accept is unix.Accept4 without the garbage, which would outweigh the connection. It is an
// ordinary call because the listener may have been made blocking through a duplicate.
func accept(listener int) (int, Addr, error) {
	if fault.Enabled {
		if err := fault.Fail(fault.Accept, listener); err != nil {
			return 0, Addr{}, err
		}
	}
	var raw unix.RawSockaddrInet6 // large enough for IPv4; the name of a Unix socket is cut off
	size := uint32(unsafe.Sizeof(raw))
	fd, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(listener), uintptr(unsafe.Pointer(&raw)),
		uintptr(unsafe.Pointer(&size)), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return 0, Addr{}, errno
	}
	return int(fd), addrOfRaw(&raw), nil
}

// addrOfRaw reads a sockaddr_in6, or the smaller sockaddr_in that the kernel put in its place.
func addrOfRaw(raw *unix.RawSockaddrInet6) Addr {
	port := binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(&raw.Port))[:])
	switch raw.Family {
	case unix.AF_INET:
		ip := netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(raw)).Addr)
		return Addr{ip: ip.As16(), port: port, valid: true}
	case unix.AF_INET6:
		return Addr{ip: raw.Addr, zone: raw.Scope_id, port: port, valid: true}
	}
	return Addr{}
}

func setKeepAlive(fd, seconds int) error {
	if err := setOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, seconds); err != nil {
		return err
	}
	return setOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, seconds)
}

// ReusePort lets other sockets that ask for it listen on the same port, and share its connections.
func ReusePort(fd int) error { return setOption(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }

// DeferAccept keeps a connection from the listener until data arrives or about d has passed.
func DeferAccept(fd int, d time.Duration) error {
	return setOption(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, wholeSeconds(d))
}

// Undelivered returns how many bytes of a TCP socket the peer has not acknowledged, if the system
// can tell. A sandbox that stands in for Linux may not.
func Undelivered(fd int) (n int, known bool) {
	if fault.Enabled && fault.Fail(fault.Undelivered, fd) != nil {
		return 0, false
	}
	count, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(count), err == nil
}

func socketFailure(fd int, kind Kind) error {
	events := pollNow(fd, 0)
	if events&unix.POLLERR != 0 { // without it, SO_ERROR may tell of an ICMP error that TCP outlives
		if err := PendingError(fd); err != nil {
			return os.NewSyscallError("write", err)
		}
	}
	if kind == Unix && events&unix.POLLHUP != 0 {
		return errNoReader
	}
	return nil
}

// isBlocking is asked before sendfile and splice, which have no flag to keep a socket from blocking.
// The call is raw because it never waits, and takes no pointer.
func isBlocking(fd int) bool {
	flags, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_GETFL, 0)
	return errno == 0 && flags&unix.O_NONBLOCK == 0
}

// SendFile sends up to n bytes of f from offset, and returns zero at the end of the file. It may
// wait for the disk. An error that matches errors.ErrUnsupported means: read and write instead.
func SendFile(fd int, f *os.File, offset int64, n int) (sent int, err error) {
	if isBlocking(fd) {
		return 0, errors.ErrUnsupported
	}
	if controlErr := control(f, func(file int) {
		sent, err = retry("sendfile", func() (int, error) {
			if fault.Enabled {
				return fault.Move(fault.SendFile, fd, n, func(n int) (int, error) { return unix.Sendfile(fd, file, &offset, n) })
			}
			return unix.Sendfile(fd, file, &offset, n)
		})
	}); controlErr != nil {
		return 0, controlErr
	}
	if errors.Is(err, unix.EINVAL) {
		return 0, errors.ErrUnsupported // these two descriptors do not go together
	}
	return sent, err
}
