//go:build unix

package sock

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

func readFile(fd int, p []byte) (int, error) {
	n, err := retry("read", func() (int, error) {
		if fault.Enabled {
			return fault.Move(fault.ReadFile, fd, len(p), func(n int) (int, error) { return unix.Read(fd, p[:n]) })
		}
		return unix.Read(fd, p)
	})
	if err == nil && n == 0 || errors.Is(err, unix.EIO) && isDevice(fd) {
		return 0, io.EOF // EIO is how Linux says that a pseudo-terminal's other side has closed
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

func isDevice(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR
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
		}
	}
	return os.NewSyscallError("shutdown", err)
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
