package sock

import (
	"io"

	"golang.org/x/sys/unix"
)

// These try the socket call first, so a socket costs one call and no deeper a stack than in Read and
// Write. It is raw for the same reasons, and for any other descriptor it fails at once.

// ReadAny reads a descriptor of any kind.
func ReadAny(fd int, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	switch n := transfer(unix.SYS_RECVFROM, fd, p, unix.MSG_DONTWAIT); {
	case n > 0:
		return n, nil
	case n == 0:
		return 0, io.EOF
	case unix.Errno(-n) == unix.ENOTSOCK:
		return exported(readFile(fd, p))
	case unix.Errno(-n) == unix.EINTR:
		return ReadAny(fd, p)
	default:
		return exported(result("read", 0, unix.Errno(-n)))
	}
}

// WriteAny writes a descriptor of any kind.
func WriteAny(fd int, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	switch n := transfer(unix.SYS_SENDTO, fd, p, sendFlags); {
	case n == len(p):
		return n, nil
	case n >= 0 || unix.Errno(-n) == unix.EINTR:
		return writeRest(fd, Unix, p, max(n, 0))
	case unix.Errno(-n) == unix.ENOTSOCK:
		return writeRest(fd, File, p, 0)
	default:
		return exported(result("write", 0, unix.Errno(-n)))
	}
}
