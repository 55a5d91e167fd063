//go:build unix

package sock

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

// Accept takes a connection from a listener. One that died in the queue is passed over.
func Accept(listener int) (fd int, peer Addr, err error) {
	for again := true; again; again = interrupted(err) || errors.Is(err, unix.ECONNABORTED) {
		fd, peer, err = accept(listener)
	}
	fd, err = result("accept", fd, err)
	return fd, peer, err
}

// Connect begins a TCP connection. The socket turns writable when that has ended either way, and
// PendingError says which.
func Connect(to Addr) (int, error) {
	if ip := netip.AddrFrom16(to.ip); ip.Is4In6() {
		return connect(unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(to.port)})
	}
	return connect(unix.AF_INET6, &unix.SockaddrInet6{Addr: to.ip, Port: int(to.port), ZoneId: to.zone})
}

// ConnectUnix is Connect for a Unix socket. It returns ErrAgain if the listener's backlog is full.
func ConnectUnix(path string) (int, error) {
	return connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: path})
}

func connect(family int, to unix.Sockaddr) (int, error) {
	fd, err := socket(family)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	if fault.Enabled {
		err = faultyConnect(fd, to)
	} else {
		err = unix.Connect(fd, to)
	}
	// An interrupted connect goes on in the background.
	if err == nil || errors.Is(err, unix.EINPROGRESS) || interrupted(err) {
		return fd, nil
	}
	_ = unix.Close(fd)
	if family != unix.AF_UNIX {
		return 0, os.NewSyscallError("connect", err)
	}
	return result("connect", 0, err)
}

func faultyConnect(fd int, to unix.Sockaddr) error {
	injected := fault.Fail(fault.Connect, fd)
	if injected != nil && !interrupted(injected) {
		return injected
	}
	if err := unix.Connect(fd, to); injected == nil || err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return injected
}

// NoReuseAddr makes binding fail while connections of an earlier listener are still winding down.
func NoReuseAddr(fd int) error { return setOption(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 0) }

// SetBacklog changes the length of a listener's queue.
func SetBacklog(fd, n int) error { return os.NewSyscallError("listen", unix.Listen(fd, n)) }

func setOption(fd, level, option, value int) error {
	if fault.Enabled {
		if err := fault.Fail(fault.SetOption, fd); err != nil {
			return os.NewSyscallError("setsockopt", err)
		}
	}
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, level, option, value))
}

func duplicate(fd int) (int, error) {
	const aboveStandard = 3
	command := unix.F_DUPFD_CLOEXEC
	if runtime.GOOS == "solaris" {
		command = 47 // package unix has the number of illumos
	}
	fd, err := unix.FcntlInt(uintptr(fd), command, aboveStandard)
	return fd, os.NewSyscallError("fcntl", err)
}

// Export returns a duplicate of fd as a file.
func Export(fd int, name string) (*os.File, error) {
	fd, err := duplicate(fd)
	if err != nil {
		return nil, err
	}
	// A file that is non-blocking when it is made stays so, even when os/exec asks for its number.
	return os.NewFile(uintptr(fd), name), nil
}

// Inspect returns the kind of a descriptor, and whether it is blocking. It refuses a socket that
// does not carry a stream of bytes.
func Inspect(fd int) (kind Kind, blocking bool, err error) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if fault.Enabled && err == nil {
		err = fault.Fail(fault.Inspect, fd)
	}
	if err != nil {
		return 0, false, os.NewSyscallError("fcntl", err)
	}
	blocking = flags&unix.O_NONBLOCK == 0
	switch style, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); {
	case err != nil && flags&unix.O_ACCMODE == unix.O_WRONLY:
		return WriteOnly, blocking, nil
	case err != nil:
		return File, blocking, nil
	case style != unix.SOCK_STREAM:
		return 0, false, fmt.Errorf("not a stream socket: %w", errors.ErrUnsupported)
	}
	if _, ok := LocalAddr(fd).(*net.TCPAddr); ok {
		return TCP, blocking, nil
	}
	return Unix, blocking, nil
}

// LocalAddr returns nil if fd has no address.
func LocalAddr(fd int) net.Addr { return netAddr(unix.Getsockname(fd)) }

// RemoteAddr returns nil if fd has no peer.
func RemoteAddr(fd int) net.Addr { return netAddr(unix.Getpeername(fd)) }

func netAddr(sa unix.Sockaddr, _ error) net.Addr {
	if sa, ok := sa.(*unix.SockaddrUnix); ok {
		return &net.UnixAddr{Name: sa.Name, Net: "unix"}
	}
	return peerOf(sa).tcpAddr()
}

func peerOf(sa unix.Sockaddr) Addr {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return Addr{netip.AddrFrom4(sa.Addr).As16(), 0, uint16(sa.Port), true}
	case *unix.SockaddrInet6:
		return Addr{sa.Addr, sa.ZoneId, uint16(sa.Port), true}
	}
	return Addr{}
}
