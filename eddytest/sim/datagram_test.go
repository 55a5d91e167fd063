package sim_test

import (
	"context"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

// sendNumbers sends datagrams that hold 0 to n-1, a pause apart, and returns those that arrive.
func sendNumbers(t *testing.T, link sim.Link, n int, pause time.Duration, harm func(s *sim.Sim, from, to *sim.Host)) (got []byte) {
	s := sim.New(t, sim.Config{Link: link})
	to := s.AddHost("to", sim.HostConfig{}, func(loop *eddy.Loop) error {
		socket, err := packet.Listen(loop, "udp", ":9", packet.Config{})
		if err == nil {
			socket.SetHandler(&packet.Handler{Data: func(_ *packet.Socket, d packet.Datagram) { got = append(got, d.Bytes[0]) }})
		}
		return err
	})
	from := s.AddHost("from", sim.HostConfig{}, func(loop *eddy.Loop) error {
		return packet.DialContext(context.Background(), loop, "udp", "to:9", packet.Config{}, func(socket *packet.Socket, err error) {
			assert.OK(t, err)
			for i := range n {
				loop.After(time.Duration(i)*pause, func() { assert.Must(socket.Write(append(make([]byte, 0, 1000), byte(i))[:1000])) })
			}
		})
	})
	if harm != nil {
		harm(s, from, to)
	}
	s.RunFor(time.Hour)
	return got
}

func TestDatagramsAreLostDuplicatedAndReordered(t *testing.T) {
	between := func(what string, got []byte, low, high int) {
		if len(got) < low || len(got) > high {
			t.Errorf("%s, %d datagrams arrived; want %d to %d", what, len(got), low, high)
		}
	}
	plain, jittered := sendNumbers(t, sim.Link{}, 200, ms, nil), sendNumbers(t, sim.Link{Jitter: 5 * ms}, 200, ms, nil)
	if len(plain) != 200 || !slices.IsSorted(plain) || slices.IsSorted(jittered) || !slices.Equal(slices.Sorted(slices.Values(jittered)), plain) {
		t.Errorf("a plain link delivered %v, and one with jitter %v", plain, jittered)
	}
	between("with loss", sendNumbers(t, sim.Link{Loss: 0.25}, 200, ms, nil), 125, 175)
	between("with duplicates", sendNumbers(t, sim.Link{Duplicate: 0.25}, 200, ms, nil), 225, 275)
	between("on a slow link", sendNumbers(t, sim.Link{Bandwidth: 10_000}, 200, 0, nil), 11, 11)
	between("at a frozen host", sendNumbers(t, sim.Link{}, 200, ms, func(_ *sim.Sim, _, to *sim.Host) { to.Freeze(time.Second) }), 121, 121)
	between("at a silent port", sendNumbers(t, sim.Link{}, 9, ms, func(_ *sim.Sim, _, to *sim.Host) { to.SetSilent(9, true) }), 0, 0)
	between("in a partition", sendNumbers(t, sim.Link{}, 9, ms, func(s *sim.Sim, from, to *sim.Host) { s.PartitionOneWay(from, to) }), 0, 0)
	between("against a partition", sendNumbers(t, sim.Link{}, 9, ms, func(s *sim.Sim, from, to *sim.Host) { s.PartitionOneWay(to, from) }), 9, 9)
}

func TestJobWaitsForRoomToSendDatagrams(t *testing.T) {
	p := newPair(t, sim.Config{})
	got, socket := 0, assert.Must(packet.Listen(p.Loop, "udp4", "localhost:9", packet.Config{MaxOutput: 2000}))
	socket.SetHandler(&packet.Handler{Data: func(*packet.Socket, packet.Datagram) { got++ }})
	remote, self := socket.Remote(), packet.Peer{Addr: socket.LocalAddr()}
	assert.OK(t, eddy.Submit(t.Context(), p.Loop, assert.Must(eddy.NewPool(eddy.PoolConfig{})), func(ctx context.Context) (n int, err error) {
		for i := 0; i < 10 && err == nil; i++ {
			n, err = remote.WriteToContext(ctx, make([]byte, 1000), self)
		}
		return n, err
	}, func(_ int, err error) { assert.OK(t, err) }))
	p.Until("the datagrams", func() bool { return got == 10 })
}

func TestDatagramsAreAnsweredOrRefused(t *testing.T) {
	p := newPair(t, sim.Config{})
	second := netip.MustParseAddr("192.0.2.2")
	p.AddHost("echo", sim.HostConfig{Addrs: []netip.Addr{netip.MustParseAddr("192.0.2.1"), second}}, func(loop *eddy.Loop) error {
		socket, err := packet.Listen(loop, "udp", ":7", packet.Config{MaxSize: 5})
		if err == nil {
			socket.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
				assert.Equal(t, "whether it is truncated", d.Truncated, true)
				assert.Must(s.WriteTo(d.Bytes, d.From)) // from the address that was asked, or the client would drop it
			}})
		}
		return err
	})
	ask := func(port uint16) (answer string, err error) {
		socket := assert.Must(packet.Dial(p.Loop, netip.AddrPortFrom(second, port), packet.Config{}))
		socket.SetHandler(&packet.Handler{
			Data:  func(_ *packet.Socket, d packet.Datagram) { answer = string(d.Bytes) },
			Error: func(_ *packet.Socket, cause error) { err = cause },
		})
		assert.Must(socket.Write([]byte("hello, world")))
		p.Until("an answer", func() bool { return answer != "" || err != nil })
		return answer, err
	}
	assert.Equal(t, "the answer", assert.Must(ask(7)), "hello")
	_, err := ask(8)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}
