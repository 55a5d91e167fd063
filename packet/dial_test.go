package packet_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

// A dialResult is what the callback of DialContext was told.
type dialResult struct {
	socket *packet.Socket
	err    error
	calls  int
}

func (r *rig) beginDial(ctx context.Context, network, address string, config packet.Config) *dialResult {
	r.Helper()
	result := new(dialResult)
	assert.OK(r, packet.DialContext(ctx, r.loop, network, address, config, func(s *packet.Socket, err error) {
		*result = dialResult{s, err, result.calls + 1}
		if err != nil && (s != nil || !errors.As(err, new(*net.OpError))) {
			r.Errorf("the callback was told %v and %#v", s, err)
		}
	}))
	assert.Equal(r, "the callbacks inside DialContext", result.calls, 0)
	return result
}

func (r *rig) dialAddress(network, address string, config packet.Config) (*packet.Socket, error) {
	r.Helper()
	result := r.beginDial(r.Context(), network, address, config)
	r.until(func() bool { return result.calls > 0 })
	return result.socket, result.err
}

// A resolver gives every name its addresses and every service its port. With no addresses it waits
// until the lookup is cancelled.
type resolver struct {
	port      uint16
	addresses []string
	cancelled chan struct{}
}

func (f *resolver) LookupPort(context.Context, string, string) (int, error) { return int(f.port), nil }

func (f *resolver) LookupNetIP(ctx context.Context, _, _ string) (ips []netip.Addr, err error) {
	if len(f.addresses) == 0 {
		<-ctx.Done()
		close(f.cancelled)
	}
	for _, text := range f.addresses {
		ips = append(ips, netip.MustParseAddr(text))
	}
	return ips, ctx.Err()
}

func newResolverRig(t *testing.T, addresses ...string) (*rig, *resolver) {
	loop, f := eddytest.NewLoop(t, eddy.Config{}), &resolver{port: 1, addresses: addresses, cancelled: make(chan struct{})}
	assert.OK(t, env.Attach(loop, &env.Env{Resolver: f}))
	return newRig(t, sock.OS.NewDatagramIO(), loop), f
}

func TestDialTakesTheFirstAddressThatItCanConnectTo(t *testing.T) {
	r, names := newResolverRig(t, "::1", "::ffff:127.0.0.1", "127.0.0.2")
	server := r.listen(packet.Config{})
	r.echo(server)
	names.port = server.LocalAddr().Port()
	onlyIPv4 := packet.Config{LocalAddr: netip.MustParseAddrPort("127.0.0.1:0")}
	s := assert.Must(r.dialAddress("udp", "name.invalid:service", onlyIPv4))
	assert.Equal(t, "the peer", s.RemoteAddr(), server.LocalAddr())
	r.writeConnected(s, "hello")
	r.expect(record(s), "hello")
}

func TestDialOfAnAddressNeedsNoLookup(t *testing.T) {
	r, _ := newResolverRig(t)
	to := r.listen(packet.Config{}).LocalAddr()
	assert.Equal(t, "the peer", assert.Must(r.dialAddress("udp4", to.String(), packet.Config{})).RemoteAddr(), to)
}

func TestDialKeepsTheLoopAliveUntilItsContextEnds(t *testing.T) {
	r, _ := newResolverRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	result := r.beginDial(ctx, "udp", "name.invalid:1", packet.Config{})
	r.loop.After(0, cancel)
	assert.OK(t, r.loop.Run(t.Context()))
	assert.ErrorIs(t, result.err, context.Canceled)
}

func TestClosingTheLoopEndsADialAndItsLookup(t *testing.T) {
	r, names := newResolverRig(t)
	result := r.beginDial(t.Context(), "udp", "name.invalid:1", packet.Config{})
	r.spin()
	assert.OK(t, r.loop.Close())
	<-names.cancelled
	assert.ErrorIs(t, result.err, eddy.ErrClosed)
	assert.Equal(t, "the callbacks", result.calls, 1)
	err := packet.DialContext(t.Context(), r.loop, "udp", "127.0.0.1:1", packet.Config{}, func(*packet.Socket, error) { t.Error("called") })
	assert.ErrorIs(t, err, eddy.ErrClosed)
}

// The name server is on the dial's own loop, so a lookup that blocked the loop would get no answer.
func TestDialAsksTheConfiguredResolver(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		server, asked := r.listen(packet.Config{}), false
		server.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
			asked, d.Bytes[2], d.Bytes[3] = true, 0x85, 0x83 // an answer: no such name
			r.write(s, d.From, string(d.Bytes))
		}})
		names := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("udp", server.LocalAddr().String())
		}}
		_, err := r.dialAddress("udp", "name.invalid.:1", packet.Config{Resolver: names})
		if e, ok := errors.AsType[*net.DNSError](err); !ok || !e.IsNotFound || !asked {
			r.Errorf("the dial failed with %v, and the server was asked: %v", err, asked)
		}
	})
}

func TestHopelessDialFailsAtOnce(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		for _, c := range []struct {
			network, address string
			config           packet.Config
			want             string
		}{
			{"tcp", "127.0.0.1:1", packet.Config{}, "unknown network"},
			{"udp", "127.0.0.1", packet.Config{}, "missing port"},
			{"udp", "127.0.0.1:1", packet.Config{MaxRead: -1}, "negative"},
			{"udp", "127.0.0.1:1", packet.Config{LocalPath: "x"}, "for Unix sockets"},
			{"unixgram", "x", packet.Config{ReusePort: true}, "for UDP"},
		} {
			r.expectError(packet.DialContext(r.Context(), r.loop, c.network, c.address, c.config, func(*packet.Socket, error) { r.Error("called") }), c.want)
		}
		r.spin()
		assert.Panics(r, "must not be nil", func() { _ = packet.DialContext(r.Context(), r.loop, "udp", "127.0.0.1:1", packet.Config{}, nil) })
	})
}

func TestDialUsesTheLocalAddress(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		server, placeholder := r.listen(packet.Config{}), r.conn("127.0.0.1:0")
		config := packet.Config{LocalAddr: peerAt(placeholder).Addr}
		if _, err := packet.Dial(r.loop, server.LocalAddr(), config); err == nil {
			r.Error("a port that is taken was bound")
		}
		placeholder.Close()
		r.writeConnected(assert.Must(packet.Dial(r.loop, server.LocalAddr(), config)), "x")
		l := record(server)
		r.expect(l, "x")
		assert.Equal(r, "the sender", l.peers[0].Addr, config.LocalAddr)
	})
}

func TestWindowsHasNoUnixDatagrams(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("this system has them")
	}
	eachDatagramIO(t, func(r *rig) {
		_, err := packet.Listen(r.loop, "unixgram", "x", packet.Config{})
		assert.ErrorIs(r, err, errors.ErrUnsupported)
		_, err = r.dialAddress("unixgram", "x", packet.Config{})
		assert.ErrorIs(r, err, errors.ErrUnsupported)
	})
}
