package sock

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

// ReadAny and WriteAny serve a program's own descriptors, whose kind is not known. They keep the
// contracts of io.Reader and io.Writer, and take no part in a loop's environment.

// ErrWouldBlock is [ErrAgain] as programs see it.
var ErrWouldBlock = fmt.Errorf("eddy: the call would block: %w", syscall.EAGAIN)

func exported(n int, err error) (int, error) {
	if errors.Is(err, ErrAgain) {
		err = ErrWouldBlock
	}
	return n, err
}

// writeRest writes p from position n on. It tries again after a short write, because only an error
// says why the rest was not taken, and an edge-triggered watcher may fire only after one.
func writeRest(fd int, kind Kind, p []byte, n int) (int, error) {
	for n < len(p) {
		written, err := OS.Write(fd, kind, p[n:])
		switch {
		case err != nil:
			return exported(n, err)
		case written == 0:
			return n, io.ErrShortWrite
		}
		n += written
	}
	return n, nil
}
