//go:build unix

package sock

import (
	"errors"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// The socket addresses of package unix, for the code that all systems share.
type (
	sockaddr      = unix.Sockaddr
	sockaddrInet4 = unix.SockaddrInet4
	sockaddrInet6 = unix.SockaddrInet6
	sockaddrUnix  = unix.SockaddrUnix
)

func (*system) Accept(listener int) (fd int, peer Addr, err error) {
	fd, err = retry("accept", func() (fd int, err error) {
		fd, peer, err = accept(listener)
		return fd, err
	})
	return fd, peer, err
}

func connect(family int, to unix.Sockaddr) (int, error) {
	fd, err := socket(family)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	err = unix.Connect(fd, to)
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

func (*system) NoReuseAddr(fd int) error { return setOption(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 0) }

func (*system) SetBacklog(fd, n int) error { return os.NewSyscallError("listen", unix.Listen(fd, n)) }

func setOption(fd, level, option, value int) error {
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

func (*system) Export(fd int, name string) (*os.File, error) {
	fd, err := duplicate(fd)
	if err != nil {
		return nil, err
	}
	// A file that is non-blocking when it is made stays so, even when os/exec asks for its number.
	return os.NewFile(uintptr(fd), name), nil
}

func (*system) Inspect(fd int) (kind Kind, blocking bool, err error) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return 0, false, os.NewSyscallError("fcntl", err)
	}
	blocking = flags&unix.O_NONBLOCK == 0
	switch socketType, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); {
	case err != nil && flags&unix.O_ACCMODE == unix.O_WRONLY:
		return WriteOnly, blocking, nil
	case err != nil:
		return File, blocking, nil
	case socketType != unix.SOCK_STREAM:
		return 0, false, errNotStream
	}
	return streamKind(fd), blocking, nil
}

func (*system) LocalAddr(fd int) net.Addr { return netAddr(unix.Getsockname(fd)) }

func (*system) RemoteAddr(fd int) net.Addr { return netAddr(unix.Getpeername(fd)) }
