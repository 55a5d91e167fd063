//go:build unix

package sock

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

// receive and send are the socket calls that any Unix has.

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

func send(fd int, views [][]byte) (n int, err error) {
	call := func() (int, error) {
		if fault.Enabled {
			if err := fault.Fail(fault.Write, fd); err != nil {
				return 0, err
			}
		}
		return unix.SendmsgBuffers(fd, views, nil, nil, unix.MSG_DONTWAIT)
	}
	// macOS says EPROTOTYPE while it tears a socket down, and the real error next. Under some VPNs it
	// says so for good.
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

// CloseWrite sends FIN.
func CloseWrite(fd int) error {
	var err error
	if fault.Enabled {
		err = fault.Fail(fault.Shutdown, fd)
	}
	if err == nil {
		err = unix.Shutdown(fd, unix.SHUT_WR)
	}
	if errors.Is(err, unix.ENOTCONN) {
		// The connection is gone already. Say why, if that has not been said.
		if cause := PendingError(fd); cause != nil {
			err = cause
		} else if isUnixSocket(fd) && Failure(fd, Unix) != nil {
			return nil // macOS says so once the peer has closed, which is an orderly end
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

// Close closes fd. The kernel goes on sending what it holds.
func Close(fd int) error { return os.NewSyscallError("close", unix.Close(fd)) }

// ResetOnClose makes closing a TCP socket drop what is unsent, and reset the connection.
func ResetOnClose(fd int) {
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

// PendingError returns and clears the socket's error.
func PendingError(fd int) error {
	errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		return unix.Errno(errno)
	}
	return err
}
