package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/wine"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

const testTimeout = 50 * time.Second

// A rig is a running proxy, and the listener that it connects to.
type rig struct {
	*proctest.Server
	t        *testing.T
	upstream *net.TCPListener
}

func start(t *testing.T, args ...string) rig {
	upstream := listen(t)
	return rig{proctest.Start(t, append(args, "-to", upstream.Addr().String())...), t, upstream}
}

func listen(t *testing.T) *net.TCPListener {
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.OK(t, err)
	t.Cleanup(func() { ln.Close() })
	assert.OK(t, ln.SetDeadline(time.Now().Add(testTimeout)))
	return ln
}

// connect returns the two far ends of a connection through the proxy.
func (r rig) connect() (client, server *net.TCPConn) {
	client = r.keep(net.Dial("tcp", r.Addr))
	return client, r.keep(r.upstream.Accept())
}

func (r rig) keep(conn net.Conn, err error) *net.TCPConn {
	assert.OK(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	assert.OK(r.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn.(*net.TCPConn)
}

func bothWays(t *testing.T, test func(t *testing.T, r rig, from, to *net.TCPConn)) {
	r := start(t)
	client, server := r.connect()
	test(t, r, client, server)
	client, server = r.connect()
	test(t, r, server, client)
}

// pass checks that text gets from one end to the other.
func pass(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(from, text)
	assert.OK(t, err)
	expect(t, to, strings.NewReader(text))
}

// expect checks that conn brings the bytes of want.
func expect(t *testing.T, conn net.Conn, want io.Reader) {
	t.Helper()
	wanted, got := make([]byte, 256<<10), make([]byte, 256<<10)
	for at := 0; ; {
		n, _ := io.ReadFull(want, wanted)
		if n == 0 {
			return
		}
		if _, err := io.ReadFull(conn, got[:n]); err != nil || !bytes.Equal(got[:n], wanted[:n]) {
			t.Fatalf("the %d bytes from %d on are wrong (error: %v)", n, at, err)
		}
		at += n
	}
}

func expectEOF(t *testing.T, conn net.Conn) {
	t.Helper()
	if rest, err := io.ReadAll(conn); len(rest) > 0 || err != nil {
		t.Fatalf("got %.40q and error %v, want end of file", rest, err)
	}
}

func expectReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if rest, err := io.ReadAll(conn); len(rest) > 0 || err == nil && !wine.Running || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %.40q and error %v, want a reset", rest, err)
	}
}

func TestCarriesHalfCloses(t *testing.T) {
	bothWays(t, func(t *testing.T, _ rig, from, to *net.TCPConn) {
		pass(t, from, to, "question")
		assert.OK(t, from.CloseWrite())
		expectEOF(t, to)
		pass(t, to, from, "answer")
		assert.OK(t, to.Close())
		expectEOF(t, from)
	})
}

func TestLogsOneLineForEachConnection(t *testing.T) {
	r := start(t)
	for i, failed := range []string{"", " failed=client", " failed=upstream"} {
		client, server := r.connect()
		pass(t, client, server, "question")
		pass(t, server, client, "answer")
		if i > 0 {
			if wine.Running {
				t.Skip("Wine shows a reset as an end of file")
			}
			failing := []*net.TCPConn{client, server}[i-1]
			assert.OK(t, errors.Join(failing.SetLinger(0), failing.Close()))
		} else {
			assert.OK(t, errors.Join(client.Close(), server.Close()))
		}
		want := ": client=" + client.LocalAddr().String() + " up=8 down=6" + failed + "\n"
		assert.Eventually(t, "the log", func() bool { return strings.Count(r.Stderr(), "\n") > i })
		if said := r.Stderr(); strings.Count(said, "\n") != i+1 || !strings.HasSuffix(said, want) {
			t.Fatalf("it said %q, want a line that ends in %q", said, want)
		}
	}
}

func TestCarriesResets(t *testing.T) {
	if wine.Running {
		t.Skip("Wine shows a reset as end of file")
	}
	bothWays(t, func(t *testing.T, _ rig, from, to *net.TCPConn) {
		pass(t, from, to, "last words")
		assert.OK(t, from.SetLinger(0))
		assert.OK(t, from.Close())
		expectReset(t, to)
	})
}

func TestDeadUpstreamResetsTheClientAndIsLogged(t *testing.T) {
	// The port of a connected socket is taken, and nobody listens on it.
	dead := rig{t: t}.keep(net.Dial("tcp", listen(t).Addr().String())).LocalAddr().String()
	r := rig{Server: proctest.Start(t, "-to", dead), t: t}
	for n := 1; n <= 2; n++ {
		if conn, err := net.Dial("tcp", r.Addr); err == nil { // the reset may be here first
			expectReset(t, r.keep(conn, nil))
		}
		assert.Eventually(t, "the log", func() bool { return strings.Count(r.Stderr(), "proxy: dial tcp "+dead+": connect") == n })
	}
}

func TestIdleConnectionIsReset(t *testing.T) {
	const idle = 300 * time.Millisecond
	r, began := start(t, "-idle", idle.String()), time.Now()
	client, server := r.connect()
	expectReset(t, client)
	if took := time.Since(began); took < idle {
		t.Errorf("it was reset after %v", took)
	}
	expectReset(t, server)
}

func TestRateHoldsEachDirection(t *testing.T) {
	r := start(t, "-rate", "20000")
	client, server := r.connect()
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		began := time.Now()
		pass(t, ends[0], ends[1], strings.Repeat("0123456789", 600))
		if took := time.Since(began); took < 260*time.Millisecond { // 15 ticks' worth: one is saved up, one under way
			t.Errorf("6000 bytes took only %v", took)
		}
	}
}

func TestEvenRateIsTheRateAskedFor(t *testing.T) {
	for _, perSecond := range []int{1, 7, 99, 149, 1000, 123_456, 1<<31 - 1} {
		r := smoothRate(perSecond)
		if ratio := float64(r.Bytes) / r.Tick.Seconds() / float64(perSecond); ratio < 0.9999 || ratio > 1.0001 || r.Tick < time.Millisecond {
			t.Errorf("%d bytes a second became %+v", perSecond, r)
		}
	}
}

func TestSeveralLoopsKeepConnectionsApart(t *testing.T) {
	r := start(t, "-loops", "3")
	var clients, servers []net.Conn
	for range 9 {
		client, server := r.connect()
		clients, servers = append(clients, client), append(servers, server)
	}
	for i := range clients {
		pass(t, clients[i], servers[i], strings.Repeat("up", i+1))
		pass(t, servers[i], clients[i], strings.Repeat("down", i+1))
	}
}

func TestRefusesBadFlags(t *testing.T) {
	proctest.Refuses(t, 2, "-to needs HOST:PORT")
	for _, to := range []string{"127.0.0.1", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "http://127.0.0.1:80"} {
		proctest.Refuses(t, 2, to, "-to", to)
	}
	for _, bad := range [][2]string{{"-idle", "-1s"}, {"-idle", "5"}, {"-rate", "-1"}, {"-rate", "1MB"}, {"-loops", "-1"}} {
		proctest.Refuses(t, 2, bad[0], "-to", "127.0.0.1:1", bad[0], bad[1])
	}
}

func TestRefusesABusyPort(t *testing.T) {
	busy := listen(t).Addr().String()
	proctest.Refuses(t, 1, busy, "-addr", busy, "-to", "127.0.0.1:1")
}
