package packet_test

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/packet"
)

func TestFullQueueRefusesAndThenDrains(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		const limit = 10 * (1 + 64)
		s, sink := r.listen(packet.Config{MaxOutput: limit}), r.listen(packet.Config{})
		l, got := record(s), record(sink)
		r.gate.room = 0
		r.write(s, peer(sink), numbers(10)...)
		r.spin()
		if n, err := s.WriteTo(nil, peer(sink)); n != 0 || !errors.Is(err, packet.ErrFull) || s.Buffered() != limit {
			r.Fatalf("WriteTo = %d, %v with %d buffered, want ErrFull with %d", n, err, s.Buffered(), limit)
		}
		r.gate.room = 9
		if r.expect(got, numbers(9)...); l.drained != 0 {
			r.Error("Drained ran with a datagram left")
		}
		r.gate.room = math.MaxInt
		if r.expect(got, numbers(10)...); l.drained != 1 || s.Buffered() != 0 {
			r.Errorf("Drained ran %d times, with %d buffered", l.drained, s.Buffered())
		}
		large := strings.Repeat("x", 2*limit)
		r.write(s, peer(sink), large)
		r.expect(got, append(numbers(10), large)...)
	})
}

func TestQueueThatNeverEmptiesKeepsItsOrder(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink := r.listen(packet.Config{}), r.listen(packet.Config{})
		got, want := record(sink), numbers(500)
		r.write(s, peer(sink), want[:10]...)
		for i := 10; i < len(want); i += 7 {
			r.gate.room = 7
			r.write(s, peer(sink), want[i:i+7]...)
			r.until(func() bool { return len(got.texts) == i-3 })
		}
		r.gate.room = 10
		r.expect(got, want...)
	})
}

func TestWritingIsBoundedInEachIteration(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink := r.listen(packet.Config{MaxWrite: 10}), peerAt(r.conn("127.0.0.1:0"))
		s.SetHandler(&packet.Handler{Drained: func(s *packet.Socket) { r.write(s, sink, "for", "ever", "more") }})
		r.write(s, sink, "x")
		for range 5 {
			before := r.gate.room
			assert.OK(r, r.loop.RunOnce(r.Context()))
			if sent := before - r.gate.room; sent != 10 {
				r.Fatalf("%d datagrams in one iteration, want 10", sent)
			}
		}
	})
}

func TestWriteCopies(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		l, p := record(s), []byte("before")
		_, err := s.WriteTo(p, peer(s))
		assert.OK(r, err)
		copy(p, "after!")
		r.expect(l, "before")
	})
}

func TestHopelessDatagramIsRefusedAtOnce(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		l, connected := record(s), r.dial(s.LocalAddr())
		from := func(local string) packet.Peer {
			return packet.Peer{Addr: s.LocalAddr(), Local: netip.MustParseAddr(local)}
		}
		for _, c := range []struct {
			s    *packet.Socket
			size int
			to   packet.Peer
			want string
		}{
			{s, 65508, peer(s), syscall.EMSGSIZE.Error()},
			{s, 1, packet.Peer{}, "needs an address"},
			{s, 1, packet.Peer{Addr: netip.MustParseAddrPort("127.0.0.1:0")}, "and a port"},
			{s, 1, packet.Peer{Addr: at("::1", s)}, "IP version"},
			{s, 1, from("::1"), "IP version"},
			{s, 1, from("127.0.0.2"), "bound to another address"},
			{connected, 1, peer(connected), net.ErrWriteToConnected.Error()},
		} {
			n, err := c.s.WriteTo(make([]byte, c.size), c.to)
			if e, ok := errors.AsType[*packet.SendError](err); !ok || n != 0 || e.To != c.to || e.Bytes != c.size || !strings.Contains(e.Error(), c.want) {
				r.Errorf("WriteTo of %d bytes to %v = %d, %v; want a SendError with %q", c.size, c.to, n, err, c.want)
			}
		}
		if _, err := s.Write(nil); err == nil {
			r.Error("Write on a socket with no peer did not fail")
		}
		r.write(s, from("127.0.0.1"), "own address")
		r.write(s, packet.Peer{Addr: at("::ffff:127.0.0.1", s)}, "mapped")
		r.expect(l, "own address", "mapped")
	})
}

// unsendable returns a socket, a peer that it can reach, and one that only the system knows it cannot.
func (r *rig) unsendable() (s *packet.Socket, sink *log, good, bad packet.Peer) {
	r.needs("::1")
	other := r.listenOn("udp", "[::1]:0", packet.Config{})
	return r.listenOn("udp6", "[::1]:0", packet.Config{}), record(other), peer(other), packet.Peer{Addr: at("127.0.0.1", other)}
}

func TestRefusedDatagramDoesNotHoldUpTheRest(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink, good, bad := r.unsendable()
		l, want := record(s), numbers(40)
		for i, text := range want {
			r.write(s, bad, strings.Repeat("x", i))
			r.write(s, good, text)
		}
		if r.expect(sink, want...); len(l.errs) != len(want) {
			r.Fatalf("%d errors, want %d", len(l.errs), len(want))
		}
		for i, err := range l.errs {
			if e, ok := errors.AsType[*packet.SendError](err); !ok || e.To != bad || e.Bytes != i || !errors.As(err, new(syscall.Errno)) {
				r.Errorf("error %d is %v", i, err)
			}
		}
		s.Close()
		assert.OK(r, r.closedWith(l))
	})
}

// closedPort returns a socket connected to a port at which nothing listens.
func (r *rig) closedPort() *packet.Socket {
	conn := r.conn("127.0.0.1:0")
	defer conn.Close()
	return r.dial(peerAt(conn).Addr)
}

func (r *rig) expectRefusal(l *log) {
	r.Helper()
	for _, err := range l.errs {
		if !errors.Is(err, syscall.ECONNREFUSED) || !errors.As(err, new(*net.OpError)) {
			r.Errorf("Error was told %v, want a *net.OpError with ECONNREFUSED", err)
		}
	}
	if len(l.errs) == 0 || len(l.closed) > 0 {
		r.Errorf("Error was told %v and Closed %v", l.errs, l.closed)
	}
}

func TestClosedPortIsReportedAndNotFatal(t *testing.T) {
	if wine.Running {
		t.Skip("Wine lacks ICMP errors for a UDP socket that is being polled: its server takes them")
	}
	eachDatagramIO(t, func(r *rig) {
		s := r.closedPort()
		l, to := record(s), packet.Peer{Addr: s.RemoteAddr()}
		r.write(s, to, "nobody there")
		r.until(func() bool { return len(l.errs) > 0 })

		r.echo(r.listenOn("udp", to.Addr.String(), packet.Config{}))
		r.write(s, to, "somebody")
		r.expect(l, "somebody")
		r.expectRefusal(l)
	})
}

func TestClosedPortIsNoNewsWithoutAConnection(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, nobody := r.listen(packet.Config{}), packet.Peer{Addr: r.closedPort().RemoteAddr()}
		l := record(s)
		for i := range 3 {
			r.write(s, nobody, "lost")
			r.write(s, peer(s), strconv.Itoa(i))
			r.expect(l, numbers(i+1)...)
		}
		if len(l.errs) > 0 {
			r.Errorf("Error was told %v", l.errs)
		}
	})
}
