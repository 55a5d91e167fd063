package env_test

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/packet"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// A recorder resolves every name to one address, and notes the sockets that are opened.
type recorder struct {
	sock.Calls
	to     netip.AddrPort
	opened []string
}

func (r *recorder) LookupPort(context.Context, string, string) (int, error) {
	return int(r.to.Port()), nil
}

func (r *recorder) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{r.to.Addr()}, nil
}

func (r *recorder) Listen(network, address string, prepare func(string, string, int) error) (int, net.Addr, error) {
	r.opened = append(r.opened, "listen")
	return r.Calls.Listen(network, address, prepare)
}

func (r *recorder) Connect(from, to sock.Addr, prepare func(int) error) (int, error) {
	r.opened = append(r.opened, "connect")
	return r.Calls.Connect(from, to, prepare)
}

func (r *recorder) ListenDatagrams(network, address string, setup sock.DatagramSetup) (sock.DatagramSocket, error) {
	r.opened = append(r.opened, "udp")
	return r.Calls.ListenDatagrams(network, address, setup)
}

func TestSocketsLookupsAndOffLoopWorkGoThroughOneLoopsEnvironment(t *testing.T) {
	r, world := streamtest.NewFastRig(t, eddy.Config{}), &recorder{Calls: sock.OS}
	var spawned atomic.Int32
	assert.OK(t, env.Attach(r.Loop, &env.Env{Sockets: world, Resolver: world, Go: func(work func()) {
		spawned.Add(1)
		go work()
	}}))
	other := assert.Must(eddy.New(eddy.Config{}))
	defer other.Close()
	assert.Must(stream.Listen(other, "tcp", "127.0.0.1:0", stream.ListenConfig{}))

	cert := testcert.New()
	ln := assert.Must(stream.Listen(r.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{}))
	ln.Serve(func(s *stream.Stream) {
		r.Watch(assert.Must(tlsstream.Server(s, cert.Server(), tlsstream.Config{})).Stream).Echo()
	})
	world.to = ln.Addr().(*net.TCPAddr).AddrPort()
	dialed := assert.Must(stream.Dial(t.Context(), r.Loop, "tcp", "name.invalid:1", stream.DialConfig{}))
	client := r.Watch(assert.Must(tlsstream.Client(dialed, cert.Client(), tlsstream.Config{})).Stream)
	client.WriteString("hello")
	client.AwaitText("hello")
	assert.Equal(t, "the goroutines for a lookup and two handshakes", spawned.Load(), 3)

	done, pool := false, assert.Must(eddy.NewPool(eddy.PoolConfig{}))
	assert.OK(t, eddy.Submit(t.Context(), r.Loop, pool, func(context.Context) (int, error) { return 0, nil }, func(int, error) { done = true }))
	r.Until("the job", func() bool { return done })
	assert.Equal(t, "the goroutines with a job's", spawned.Load(), 4)

	assert.Must(packet.Listen(r.Loop, "udp", "127.0.0.1:0", packet.Config{}))
	if want := []string{"listen", "connect", "udp"}; !slices.Equal(world.opened, want) {
		t.Errorf("opened %q, want %q", world.opened, want)
	}
}
