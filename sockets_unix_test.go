//go:build unix

package eddy_test

import (
	"errors"
	"testing"

	"example.com/eddy/internal/testing/assert"

	"golang.org/x/sys/unix"
)

// This file is all that the portable tests know of the system. Each call returns only when the
// other end can see its effect.

// An end is one side of a connection. It does not block, and is closed when the test ends.
type end struct {
	t  testing.TB
	fd int // -1 once closed
}

func newEnd(t testing.TB, fd int) *end {
	e := &end{t, fd}
	t.Cleanup(e.close)
	unix.CloseOnExec(fd)
	assert.OK(t, unix.SetNonblock(fd, true))
	return e
}

func socketPair(t testing.TB) (near, far *end) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	assert.OK(t, err)
	return newEnd(t, fds[0]), newEnd(t, fds[1])
}

func (e *end) send(text string) {
	_, err := unix.Write(e.fd, []byte(text))
	assert.OK(e.t, err)
}

// fill sends until the connection takes no more.
func (e *end) fill() {
	for chunk := make([]byte, 1<<16); ; {
		_, err := unix.Write(e.fd, chunk)
		if errors.Is(err, unix.EAGAIN) {
			return
		}
		assert.OK(e.t, err)
	}
}

// receive returns some of what has arrived, and whether the input has ended instead.
func (e *end) receive() (text string, ended bool) {
	var chunk [4096]byte
	n, err := unix.Read(e.fd, chunk[:])
	return string(chunk[:max(n, 0)]), n <= 0 && !errors.Is(err, unix.EAGAIN)
}

func (e *end) closeWrite() { assert.OK(e.t, unix.Shutdown(e.fd, unix.SHUT_WR)) }

func (e *end) close() {
	if e.fd >= 0 {
		assert.OK(e.t, unix.Close(e.fd))
		e.fd = -1
	}
}
