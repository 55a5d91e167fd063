//go:build unix

package sock

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Read fills p, which is not empty, with what has arrived. At the end of input it returns io.EOF.
func Read(fd int, kind Kind, p []byte) (n int, err error) {
	for again := true; again; again = interrupted(err) {
		if kind.IsSocket() {
			n, err = recv(fd, p)
		} else {
			n, err = unix.Read(fd, p)
		}
	}
	if err == nil && n == 0 || !kind.IsSocket() && errors.Is(err, unix.EIO) && isDevice(fd) {
		return 0, io.EOF // EIO is how Linux says that a pseudo-terminal's other side has closed
	}
	return result("read", n, err)
}

// Write sends a prefix of the views, of which there are between one and MaxViews.
func Write(fd int, kind Kind, views [][]byte) (n int, err error) {
	for again := true; again; again = interrupted(err) {
		switch {
		case !kind.IsSocket():
			n, err = writeViews(fd, views)
		case len(views) == 1:
			n, err = send(fd, views[0])
		default:
			n, err = sendViews(fd, views)
		}
	}
	return result("write", n, err)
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
	err := unix.Shutdown(fd, unix.SHUT_WR)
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
