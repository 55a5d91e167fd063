//go:build unix

package sock

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// receive and send are the portable socket calls.

func receive(fd int, p []byte) (int, error) {
	n, err := retry("read", func() (int, error) {
		n, _, err := unix.Recvfrom(fd, p, unix.MSG_DONTWAIT)
		return n, err
	})
	if err == nil && n == 0 {
		return 0, io.EOF
	}
	return n, err
}

func send(fd int, views [][]byte) (int, error) {
	return retrySend(fd, func() (int, error) { return unix.SendmsgBuffers(fd, views, nil, nil, unix.MSG_DONTWAIT) })
}

func retrySend(fd int, call func() (int, error)) (n int, err error) {
	// macOS returns EPROTOTYPE while it tears a socket down, and the real error next. Under some VPNs it
	// keeps returning EPROTOTYPE.
	const tries = 4
	for range tries {
		if runtime.GOOS == "darwin" { // whose sends wait for room despite MSG_DONTWAIT
			n, err = withoutBlocking(fd, "write", call)
		} else {
			n, err = retry("write", call)
		}
		if !errors.Is(err, unix.EPROTOTYPE) {
			break
		}
	}
	return n, err
}

// retry repeats an interrupted call.
func retry(name string, call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !interrupted(err) {
			return result(name, n, err)
		}
	}
}

func interrupted(err error) bool { return err != nil && errors.Is(err, unix.EINTR) }

func result(call string, n int, err error) (int, error) {
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, unix.EAGAIN):
		return 0, ErrAgain
	}
	return 0, os.NewSyscallError(call, err)
}

func (*system) CloseWrite(fd int) error { return shutdownResult(fd, unix.Shutdown(fd, unix.SHUT_WR)) }

func shutdownResult(fd int, err error) error {
	if errors.Is(err, unix.ENOTCONN) {
		// The connection is gone already. Report the cause, if it is still pending.
		if cause := OS.PendingError(fd); cause != nil {
			err = cause
		} else if isUnixSocket(fd) && OS.Failure(fd, Unix) != nil {
			return nil // macOS returns ENOTCONN once the peer has closed, which is an orderly end
		}
	}
	return os.NewSyscallError("shutdown", err)
}

// isUnixSocket allows for systems that give a socket without a name no address family.
func isUnixSocket(fd int) bool {
	sa, err := unix.Getsockname(fd)
	_, named := netAddr(sa, err).(*net.UnixAddr)
	return named || errors.Is(err, unix.EAFNOSUPPORT)
}

func (*system) Close(fd int) error { return os.NewSyscallError("close", unix.Close(fd)) }

func (*system) ResetOnClose(fd int) {
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

func (*system) PendingError(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		return unix.Errno(errno)
	}
	return err
}

var errNoReader = os.NewSyscallError("write", unix.EPIPE)

func (*system) Failure(fd int, kind Kind) error {
	if kind.IsSocket() {
		return socketFailure(fd, kind)
	}
	// A pipe's reading end hangs up too, but that is its end of file.
	if pollNow(fd, unix.POLLOUT)&(unix.POLLERR|unix.POLLHUP) != 0 && (kind == WriteOnly || isDevice(fd)) {
		return errNoReader
	}
	return nil
}

// pollNow returns which of the events fd is ready for, with any error or hang-up.
func pollNow(fd int, events int16) int16 {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: events}}
	_, _ = retry("poll", func() (int, error) { return unix.Poll(fds[:], 0) })
	return fds[0].Revents
}

// The socket addresses of package unix, for the code that all systems share.
type (
	sockaddr      = unix.Sockaddr
	sockaddrInet4 = unix.SockaddrInet4
	sockaddrInet6 = unix.SockaddrInet6
	sockaddrUnix  = unix.SockaddrUnix
)

func (*system) Accept(listener int, shared bool) (fd int, peer Addr, err error) {
	fd, err = retry("accept", func() (fd int, err error) {
		fd, peer, err = accept(listener, shared)
		return fd, err
	})
	return fd, peer, err
}

func bind(fd int, to unix.Sockaddr) error { return os.NewSyscallError("bind", unix.Bind(fd, to)) }

func connect(fd int, to unix.Sockaddr) error {
	err := unix.Connect(fd, to)
	// An interrupted connect goes on in the background.
	if errors.Is(err, unix.EINPROGRESS) || interrupted(err) {
		return nil
	}
	if _, local := to.(*sockaddrUnix); local && errors.Is(err, unix.EAGAIN) {
		return ErrAgain
	}
	return os.NewSyscallError("connect", err)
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
