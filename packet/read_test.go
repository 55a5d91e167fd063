package packet_test

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/packet"
)

func TestEcho(t *testing.T) {
	for _, c := range []struct{ name, network, address, host string }{
		{"IPv4", "udp", "127.0.0.1:0", "127.0.0.1"},
		{"IPv6", "udp", "[::1]:0", "::1"},
		{"IPv4 wildcard", "udp4", ":0", "127.0.0.1"},
		{"IPv6 wildcard", "udp6", ":0", "::1"},
		{"dual stack by IPv4", "udp", ":0", "127.0.0.1"},
		{"dual stack by IPv6", "udp", ":0", "::1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachDatagramIO(t, func(r *rig) {
				r.needs(c.host)
				server := r.listenOn(c.network, c.address, packet.Config{})
				if c.host == "::1" && server.LocalAddr().Addr().Is4() {
					r.Skip("this system lacks dual-stack sockets")
				}
				r.echo(server)
				to := at(c.host, server)
				client := r.dial(to)
				l := record(client)
				want := []string{"", "a", "", strings.Repeat("long", 500), "z"}
				r.write(client, packet.Peer{Addr: to}, want...)
				r.expect(l, want...)
				if from := l.peers[0]; from != (packet.Peer{Addr: to}) || client.RemoteAddr() != to || server.RemoteAddr().IsValid() {
					r.Errorf("from %v, remote addresses %v and %v; dialled %v", from, client.RemoteAddr(), server.RemoteAddr(), to)
				}
			})
		})
	}
}

func TestConnectedSocketHearsOnlyItsPeer(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		server := r.listen(packet.Config{})
		client := r.dial(server.LocalAddr())
		l := record(client)
		r.send(client.LocalAddr(), "stranger")
		r.write(server, peer(client), "peer")
		r.expect(l, "peer")
	})
}

func TestTruncationIsReported(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{MaxSize: 4})
		l := new(log)
		s.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
			l.texts = append(l.texts, string(d.Bytes)+" "+strconv.FormatBool(d.Truncated)+" "+d.From.Addr.Addr().String())
			s.Pause() // so that the mark must survive being held
			r.loop.After(0, s.Resume)
		}})
		r.send(s.LocalAddr(), "1234", "12345", strings.Repeat("x", 1000), "1")
		r.expect(l, "1234 false 127.0.0.1", "1234 true 127.0.0.1", "xxxx true 127.0.0.1", "1 false 127.0.0.1")
	})
}

func TestKeptSendersAreAnsweredLater(t *testing.T) {
	const clients, rounds = 200, 50
	eachDatagramIO(t, func(r *rig) {
		server := r.listenOn("udp", ":0", packet.Config{})
		asked := record(server)
		var sockets [clients]*packet.Socket
		var logs [clients]*log
		for i := range sockets {
			sockets[i] = r.dial(at("127.0.0.1", server))
			logs[i] = record(sockets[i])
		}
		var want [clients][]string
		for n := range clients * rounds {
			i, text := n%clients, strconv.Itoa(n)
			want[i] = append(want[i], text)
			_, err := sockets[i].Write([]byte(text))
			if assert.OK(r, err); n%50 == 49 { // before the system's buffer overflows
				r.until(func() bool { return len(asked.texts) > n })
			}
		}
		for n, text := range asked.texts {
			r.write(server, asked.peers[n], text)
		}
		for i, l := range logs {
			r.expect(l, want[i]...)
		}
	})
}

func TestPauseActsAtOnceAndLosesNothing(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, other := r.listen(packet.Config{}), r.listen(packet.Config{})
		l, others := record(s), record(other)
		l.after = s.Pause
		want := numbers(50)
		r.send(s.LocalAddr(), want...)
		r.expect(l, want[:1]...)

		noise := slices.Repeat([]string{"overwrites what the loop shares"}, 40)
		r.send(other.LocalAddr(), noise...)
		r.expect(others, noise...)
		r.write(s, peer(other), "sent while paused")
		r.expect(others, append(noise, "sent while paused")...)

		s.Resume()
		r.expect(l, want[:2]...)
		l.after = func() {}
		s.Resume()
		r.expect(l, want...)
		if l.peers[1] != l.peers[0] {
			r.Errorf("a held datagram is from %v, want %v", l.peers[1], l.peers[0])
		}
	})
}

func TestDatagramsWaitForAHandler(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		r.send(s.LocalAddr(), "a", "b", "c")
		r.spin()
		first := record(s)
		first.after = func() { s.SetHandler(nil) }
		r.expect(first, "a")
		r.expect(record(s), "b", "c")
	})
}

func TestAppendingDoesNotReachTheNextDatagram(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		l := new(log)
		s.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
			l.texts = append(l.texts, string(append(d.Bytes, '!')))
			s.Pause()
			r.loop.After(0, s.Resume)
		}})
		r.send(s.LocalAddr(), "a", "b", "c")
		r.expect(l, "a!", "b!", "c!")
	})
}

func TestPanicCostsNoOtherDatagram(t *testing.T) {
	panics := 0
	r := newRig(t, sock.OS.NewDatagramIO(), eddytest.NewLoop(t, eddy.Config{OnPanic: func(*eddy.PanicError) { panics++ }}))
	s := r.listen(packet.Config{})
	l := record(s)
	l.after = func() {
		r.write(s, l.peers[0], l.texts[len(l.texts)-1])
		panic("in Data")
	}
	want := numbers(40)
	conn := r.send(s.LocalAddr(), want...)
	r.expect(l, want...)
	r.read(conn, want...)
	if panics != len(want) {
		t.Errorf("%d panics, want %d", panics, len(want))
	}
}

func TestReadingIsBoundedInEachIteration(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{MaxRead: 35})
		l, counts := record(s), map[uint64]int{}
		l.after = func() { counts[r.loop.Iterations()]++ }
		r.send(s.LocalAddr(), numbers(80)...)
		r.expect(l, numbers(80)...)
		for _, n := range counts {
			if n > 35 {
				r.Errorf("%d datagrams in one iteration", n)
			}
		}
	})
}

func TestPriorityOrdersSockets(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		var order []eddy.Priority
		sink := peerAt(r.conn("127.0.0.1:0"))
		for _, p := range []eddy.Priority{0, eddy.MinPriority, eddy.MaxPriority} {
			s := r.listen(packet.Config{})
			s.SetHandler(&packet.Handler{Drained: func(*packet.Socket) { order = append(order, p) }})
			r.write(s, sink, "x")
			s.SetPriority(p)
		}
		r.until(func() bool { return len(order) == 3 })
		if want := []eddy.Priority{eddy.MaxPriority, 0, eddy.MinPriority}; !slices.Equal(order, want) {
			r.Errorf("order %v, want %v", order, want)
		}
	})
}

func TestAnswerLeavesFromTheAddressAsked(t *testing.T) {
	hosts := []string{"127.0.0.2", "127.0.0.1", "127.0.0.3"}
	for _, network := range []string{"udp4", "udp"} {
		t.Run(network, func(t *testing.T) {
			eachDatagramIO(t, func(r *rig) {
				r.needs("127.0.0.2")
				server, client := r.listenOn(network, ":0", packet.Config{}), r.listen(packet.Config{})
				asked, answered := record(server), record(client)
				for _, host := range hosts {
					r.write(client, packet.Peer{Addr: at(host, server)}, host)
				}
				r.expect(asked, hosts...)
				for i, host := range hosts {
					if want := (packet.Peer{Addr: client.LocalAddr(), Local: netip.MustParseAddr(host)}); asked.peers[i] != want {
						r.Errorf("asked by %v, want %v", asked.peers[i], want)
					}
					r.write(server, asked.peers[i], host)
				}
				if r.expect(answered, hosts...); wine.Running {
					r.Skip("Wine's WSASendMsg lacks control messages, which choose the source address")
				}
				for i, host := range hosts {
					if from := answered.peers[i].Addr; from != at(host, server) {
						r.Errorf("asked at %s, answered from %v", host, from)
					}
				}
			})
		})
	}
}
