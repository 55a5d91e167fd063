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
