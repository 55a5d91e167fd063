//go:build unix

package sock

import (
	"errors"
	"io"
	"testing"

	"example.com/eddy/internal/testing/assert"

	"golang.org/x/sys/unix"
)

// blockingPair returns two connected Unix sockets. The first is closed when the test ends.
func blockingPair(t *testing.T) (fd, peer int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	assert.OK(t, err)
	t.Cleanup(func() { unix.Close(fds[0]) })
	return fds[0], fds[1]
}

func TestPortableCallsDoNotWaitOnABlockingSocket(t *testing.T) {
	fd, peer := blockingPair(t)
	defer unix.Close(peer)
	p := make([]byte, 64<<10)
	_, err := receive(fd, p)
	assert.ErrorIs(t, err, ErrAgain)
	var n, left int
	for err = nil; err == nil; left += n {
		n, err = send(fd, [][]byte{p, p})
	}
	assert.ErrorIs(t, err, ErrAgain)
	assert.OK(t, OS.CloseWrite(fd))
	for err = nil; err == nil; left -= n {
		n, err = receive(peer, p)
	}
	if !errors.Is(err, io.EOF) || left != 0 {
		t.Errorf("got error %v with %d bytes to come", err, left)
	}
}
