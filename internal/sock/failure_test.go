package sock

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// own returns a non-blocking descriptor for c, which is closed when the test ends.
func own(t *testing.T, c syscall.Conn) int {
	t.Helper()
	fd, err := Duplicate(c)
	must(t, err)
	t.Cleanup(func() { _ = Close(fd) })
	must(t, SetBlocking(fd, false))
	return fd
}

func connectTCP(t *testing.T) (fd int, peer *net.TCPConn) {
	t.Helper()
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer ln.Close()
	conn, err := net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr))
	must(t, err)
	defer conn.Close()
	peer, err = ln.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { peer.Close() })
	return own(t, conn), peer
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestOrderlyEndOfTCPIsNoFailure(t *testing.T) {
	fd, peer := connectTCP(t)
	must(t, Failure(fd, TCP))
	must(t, peer.CloseWrite())
	eventually(t, "end of file", func() bool {
		_, err := Read(fd, TCP, make([]byte, 1))
		return errors.Is(err, io.EOF)
	})
	must(t, Failure(fd, TCP))
	must(t, CloseWrite(fd))
	must(t, Failure(fd, TCP))
}
