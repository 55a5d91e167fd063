package stream_test

import (
	"net"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func newRig(t *testing.T) *streamtest.Rig {
	return streamtest.NewRig(t, eddytest.NewLoop(t, eddy.Config{}))
}

// newVirtualRig suits tests in which nothing has to wait for the kernel or another goroutine.
func newVirtualRig(t *testing.T) (*streamtest.Rig, *eddytest.Clock) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	return streamtest.NewRig(t, loop), clock
}

func listen(r *streamtest.Rig, network string, config stream.ListenConfig) *stream.Listener {
	r.T.Helper()
	ln, err := stream.Listen(r.Loop, network, streamtest.Address(r.T, network), config)
	assert.OK(r.T, err)
	return ln
}

// dialNet returns a blocking connection, which is closed when the test ends.
func dialNet(t *testing.T, addr net.Addr) net.Conn {
	t.Helper()
	conn, err := net.Dial(addr.Network(), addr.String())
	assert.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// acceptNet returns an accepted stream, and its blocking peer.
func acceptNet(r *streamtest.Rig, config stream.Config) (e *streamtest.End, peer *net.TCPConn) {
	r.T.Helper()
	ln := listen(r, "tcp", stream.ListenConfig{Stream: config})
	defer ln.Close()
	ln.Serve(func(s *stream.Stream) { e = r.Watch(s) })
	peer = dialNet(r.T, ln.Addr()).(*net.TCPConn)
	r.Until("the connection", func() bool { return e != nil })
	return e, peer
}

var newFastRig = streamtest.NewFastRig

func onEveryKind(t *testing.T, test func(t *testing.T, kind streamtest.Kind)) {
	for name, kind := range streamKinds {
		t.Run(name, func(t *testing.T) { test(t, kind) })
	}
}
