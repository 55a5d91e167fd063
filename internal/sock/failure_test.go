package sock

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// own returns a non-blocking descriptor for c, which is closed when the test ends.
func own(t *testing.T, c syscall.Conn) int {
	t.Helper()
	fd, err := OS.Duplicate(c)
	assert.OK(t, err)
	t.Cleanup(func() { _ = OS.Close(fd) })
	assert.OK(t, OS.SetBlocking(fd, false))
	return fd
}

func connectTCP(t *testing.T) (fd int, peer *net.TCPConn) {
	t.Helper()
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.OK(t, err)
	defer ln.Close()
	conn, err := net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr))
	assert.OK(t, err)
	defer conn.Close()
	peer, err = ln.AcceptTCP()
	assert.OK(t, err)
	t.Cleanup(func() { peer.Close() })
	return own(t, conn), peer
}

func TestOrderlyEndOfTCPIsNoFailure(t *testing.T) {
	fd, peer := connectTCP(t)
	assert.OK(t, OS.Failure(fd, TCP))
	assert.OK(t, peer.CloseWrite())
	assert.Eventually(t, "end of file", func() bool {
		_, err := OS.Read(fd, TCP, make([]byte, 1))
		return errors.Is(err, io.EOF)
	})
	assert.OK(t, OS.Failure(fd, TCP))
	assert.OK(t, OS.CloseWrite(fd))
	assert.OK(t, OS.Failure(fd, TCP))
}
