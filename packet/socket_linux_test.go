package packet_test

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

func (r *rig) setOption(conn syscall.Conn, level, option, value int) {
	r.Helper()
	raw, err := conn.SyscallConn()
	assert.OK(r, err)
	assert.OK(r, raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, value) }))
	r.needsOption(err)
}

func (r *rig) adopt(conn *net.UDPConn) *packet.Socket {
	r.Helper()
	s, err := packet.Adopt(r.loop, conn, packet.Config{})
	assert.OK(r, err)
	return s
}

func TestLargestDatagramsFit(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		r.needs("::1")
		server := r.listenOn("udp", ":0", packet.Config{})
		r.echo(server)
		for host, size := range map[string]int{"127.0.0.1": 65507, "::1": 65527} {
			client := r.dial(at(host, server))
			if _, err := client.Write(make([]byte, size+1)); !errors.Is(err, syscall.EMSGSIZE) {
				r.Errorf("%d bytes to %s fail with %v", size+1, host, err)
			}
			text := strings.Repeat("x", size-1) + "!"
			r.write(client, packet.Peer{Addr: client.RemoteAddr()}, text)
			r.expect(record(client), text)
		}
	})
}

// A socket that does not read learns of a closed port only when the next send fails.
func TestOldRefusalDoesNotCostTheNextDatagram(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.closedPort()
		l, to := record(s), packet.Peer{Addr: s.RemoteAddr()}
		s.Pause()
		r.write(s, to, numbers(40)...)
		r.spin()
		l.errs = nil

		sink := record(r.listenOn("udp", to.Addr.String(), packet.Config{}))
		r.write(s, to, "a", "b")
		r.expect(sink, "a", "b")
		r.expectRefusal(l)
	})
}

func TestConnectedSocketPassesOverWhatThePathCannotCarry(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		r.needs("::1")
		sink := r.listenOn("udp", "[::1]:0", packet.Config{})
		conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(sink.LocalAddr()))
		assert.OK(r, err)
		defer conn.Close()
		r.setOption(conn, unix.IPPROTO_IPV6, unix.IPV6_MTU, 1280)
		r.setOption(conn, unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1)
		s := r.adopt(conn)
		l := record(s)
		r.write(s, peer(sink), "a", strings.Repeat("x", 2000), "b")
		r.expect(record(sink), "a", "b")
		if len(l.errs) != 1 || !errors.Is(l.errs[0], syscall.EMSGSIZE) || !errors.As(l.errs[0], new(*packet.SendError)) {
			r.Errorf("Error was told %v, want one SendError with EMSGSIZE", l.errs)
		}
	})
}

// The kernel says less of a datagram that came before the socket was adopted, about as much as
// other systems say of any.
func TestBroadcastIsAnswered(t *testing.T) {
	for _, network := range []string{"udp4", "udp"} {
		t.Run(network, func(t *testing.T) {
			eachDatagramIO(t, func(r *rig) {
				conn, err := net.ListenUDP(network, nil)
				assert.OK(r, err)
				client := r.listen(packet.Config{})
				l := record(client)
				to := packet.Peer{Addr: netip.AddrPortFrom(netip.MustParseAddr("127.255.255.255"), peerAt(conn).Addr.Port())}
				r.write(client, to, "before")
				r.spin()
				r.echo(r.adopt(conn))
				r.write(client, to, "after")
				r.expect(l, "before", "after")
			})
		})
	}
}

func TestAdoptedMulticastSocketAnswers(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		loopback, err := net.InterfaceByName("lo")
		assert.OK(r, err)
		group := netip.MustParseAddr("239.255.77.77")
		conn, err := net.ListenMulticastUDP("udp4", loopback, &net.UDPAddr{IP: group.AsSlice()})
		if errors.Is(err, unix.ENOPROTOOPT) {
			r.Skipf("this kernel or emulator lacks the socket options for multicast: %v", err)
		}
		assert.OK(r, err)
		server := r.adopt(conn)
		r.echo(server)
		client := r.listen(packet.Config{}) // being bound to loopback keeps its multicasts there
		r.write(client, packet.Peer{Addr: at(group.String(), server)}, "anyone?")
		r.expect(record(client), "anyone?")
	})
}

func TestOptionsOfAnAdoptedSocketDoNoHarm(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		conn, err := net.ListenUDP("udp4", nil)
		assert.OK(r, err)
		defer conn.Close()
		r.setOption(conn, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1)
		r.setOption(conn, unix.IPPROTO_IP, unix.IP_RECVTTL, 1)
		r.setOption(conn, unix.IPPROTO_IP, unix.IP_RECVERR, 1)
		s := r.adopt(conn)
		r.echo(s)
		r.write(s, packet.Peer{Addr: r.closedPort().RemoteAddr()}, "would leave the socket ready for ever")
		client := r.dial(at("127.0.0.2", s))
		r.write(client, packet.Peer{Addr: client.RemoteAddr()}, "", "x")
		r.expect(record(client), "", "x")
		before := r.loop.Callbacks()
		if r.spin(); r.loop.Callbacks() != before {
			r.Error("the idle loop runs callbacks")
		}
	})
}
