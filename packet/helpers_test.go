package packet_test

import (
	"context"
	"math"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/packet"
)

const testTimeout = 20 * time.Second

// A rig is a test with a loop, which runs on the test's goroutine.
type rig struct {
	*testing.T
	loop *eddy.Loop
	gate *gate
}

// A gate stands in for a network that is slow, which loopback never is.
type gate struct {
	sock.DatagramIO
	room int // how many more datagrams it lets out
}

func (g *gate) Send(u *sock.DatagramSocket, batch []sock.Datagram) (int, error) {
	if g.room == 0 {
		return 0, sock.ErrAgain
	}
	n, err := g.DatagramIO.Send(u, batch[:min(len(batch), g.room)])
	g.room -= n
	return n, err
}

func newRig(t *testing.T, impl sock.DatagramIO, loop *eddy.Loop) *rig {
	wine.PinThread(t)
	r := &rig{t, loop, &gate{impl, math.MaxInt}}
	packet.UseDatagramIO(loop, r.gate)
	return r
}

// eachDatagramIO runs a test on the system's best calls, and on Linux also on those of the other systems.
func eachDatagramIO(t *testing.T, test func(*rig)) {
	t.Run("best", func(t *testing.T) { test(newRig(t, sock.OS.NewDatagramIO(), eddytest.NewLoop(t, eddy.Config{}))) })
	if runtime.GOOS == "linux" {
		t.Run("plain", func(t *testing.T) { test(newRig(t, sock.NewPortableIO(), eddytest.NewLoop(t, eddy.Config{}))) })
	}
}

// until runs the loop until done.
func (r *rig) until(done func() bool) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), testTimeout)
	defer cancel()
	for !done() {
		assert.OK(r, r.loop.RunOnce(ctx))
	}
}

// spin gives the loop the chance to do what it should not.
func (r *rig) spin() {
	r.Helper()
	for range 5 {
		assert.OK(r, r.loop.RunNoWait())
	}
}

func (r *rig) listenOn(network, address string, config packet.Config) *packet.Socket {
	r.Helper()
	s, err := packet.Listen(r.loop, network, address, config)
	assert.OK(r, err)
	return s
}

func (r *rig) listen(config packet.Config) *packet.Socket {
	r.Helper()
	return r.listenOn("udp", "127.0.0.1:0", config)
}

func (r *rig) dial(peer netip.AddrPort) *packet.Socket {
	r.Helper()
	s, err := packet.Dial(r.loop, peer, packet.Config{})
	assert.OK(r, err)
	return s
}

func (r *rig) write(s *packet.Socket, to packet.Peer, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if n, err := s.WriteTo([]byte(text), to); n != len(text) || err != nil {
			r.Fatalf("WriteTo of %d bytes = %d, %v", len(text), n, err)
		}
	}
}

func (r *rig) writeConnected(s *packet.Socket, texts ...string) {
	r.Helper()
	for _, text := range texts {
		_, err := s.Write([]byte(text))
		assert.OK(r, err)
	}
}

func (r *rig) expectError(err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Errorf("the error is %v, want one with %q", err, text)
	}
}

func (r *rig) echo(s *packet.Socket) {
	s.SetHandler(&packet.Handler{
		Data:  func(s *packet.Socket, d packet.Datagram) { r.write(s, d.From, string(d.Bytes)) },
		Error: func(_ *packet.Socket, err error) { r.Error(err) },
	})
}

// needs skips the test unless a socket can be bound to host.
func (r *rig) needs(host string) {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(host, "0"))
	if err != nil {
		r.Skipf("this system lacks the loopback address %s: %v", host, err)
	}
	conn.Close()
}

// A log is what a socket's callbacks were told.
type log struct {
	packet.Handler
	texts   []string
	peers   []packet.Peer
	errs    []error
	drained int
	closed  []error
	after   func() // runs at the end of Data
}

func record(s *packet.Socket) *log {
	l := &log{after: func() {}}
	l.Handler = packet.Handler{
		Data: func(_ *packet.Socket, d packet.Datagram) {
			l.texts, l.peers = append(l.texts, string(d.Bytes)), append(l.peers, d.From)
			l.after()
		},
		Drained: func(*packet.Socket) { l.drained++ },
		Error:   func(_ *packet.Socket, err error) { l.errs = append(l.errs, err) },
		Closed:  func(_ *packet.Socket, err error) { l.closed = append(l.closed, err) },
	}
	s.SetHandler(&l.Handler)
	return l
}

// expect runs the loop until l has as many datagrams as want, and compares them.
func (r *rig) expect(l *log, want ...string) {
	r.Helper()
	r.until(func() bool { return len(l.texts) >= len(want) })
	r.spin()
	if !slices.Equal(l.texts, want) {
		r.Fatalf("received %.20q, want %.20q", l.texts, want)
	}
}

// closedWith runs the loop until Closed has run, and returns its error.
func (r *rig) closedWith(l *log) error {
	r.Helper()
	r.until(func() bool { return len(l.closed) > 0 })
	assert.OK(r, r.loop.Close())
	if len(l.closed) != 1 {
		r.Fatalf("Closed ran with %v, want once", l.closed)
	}
	return l.closed[0]
}

// conn returns a socket of package net.
func (r *rig) conn(address string) *net.UDPConn {
	r.Helper()
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	assert.OK(r, err)
	r.Cleanup(func() { conn.Close() })
	assert.OK(r, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn
}

// send sends from a socket of package net.
func (r *rig) send(to netip.AddrPort, texts ...string) *net.UDPConn {
	r.Helper()
	conn := r.conn(netip.AddrPortFrom(to.Addr(), 0).String())
	for _, text := range texts {
		_, err := conn.WriteToUDPAddrPort([]byte(text), to)
		assert.OK(r, err)
	}
	return conn
}

func (r *rig) read(conn *net.UDPConn, want ...string) {
	r.Helper()
	p := make([]byte, 1<<16)
	for _, text := range want {
		n, err := conn.Read(p)
		if assert.OK(r, err); string(p[:n]) != text {
			r.Fatalf("read %.20q, want %.20q", p[:n], text)
		}
	}
}

func peerAt(conn *net.UDPConn) packet.Peer {
	return packet.Peer{Addr: conn.LocalAddr().(*net.UDPAddr).AddrPort()}
}

func peer(s *packet.Socket) packet.Peer { return packet.Peer{Addr: s.LocalAddr()} }

// at returns the address of s on the given host.
func at(host string, s *packet.Socket) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(host), s.LocalAddr().Port())
}

func numbers(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = strconv.Itoa(i)
	}
	return texts
}
