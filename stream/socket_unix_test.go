//go:build unix

package stream_test

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func hasOption(t *testing.T, c syscall.Conn, level, option int) (on bool) {
	onDescriptor(t, c, func(fd int) { on = isOptionOn(t, fd, level, option) })
	return on
}

func TestControlComesAfterTheDefaultsAndBeforeBinding(t *testing.T) {
	r := newRig(t)
	control := func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) {
			assert.Equal(t, "the port", assert.Must(unix.Getsockname(int(fd))).(*unix.SockaddrInet4).Port, 0)
			assert.OK(t, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 0))
		})
	}
	srv := assert.Must(stream.ListenLoop(r.Loop, "tcp", "127.0.0.1:0", stream.ServerConfig{Listen: stream.ListenConfig{Control: control}}))
	e := beginDial(t.Context(), r, "tcp", srv.Addr().String(), stream.DialConfig{Control: &control})
	e.Await("connected")
	for _, c := range []syscall.Conn{srv, e} {
		assert.Equal(t, "no-delay", hasOption(t, c, unix.IPPROTO_TCP, unix.TCP_NODELAY), false)
		assert.Equal(t, "keep-alive", hasOption(t, c, unix.SOL_SOCKET, unix.SO_KEEPALIVE), true)
	}
}

func TestOptionsChangeOnAnOpenStream(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamKinds["filter on tcp"], stream.Config{})
	for _, period := range []time.Duration{-1, time.Minute} {
		assert.OK(t, errors.Join(a.SetNoDelay(period > 0), a.SetKeepAlive(period)))
		assert.Equal(t, "no-delay", hasOption(t, a, unix.IPPROTO_TCP, unix.TCP_NODELAY), period > 0)
		assert.Equal(t, "keep-alive", hasOption(t, a, unix.SOL_SOCKET, unix.SO_KEEPALIVE), period > 0)
		assert.Equal(t, "the period", a.Config().KeepAlive, period)
	}
	assert.Equal(t, "the peer's period", b.Config().KeepAlive, 15*time.Second)

	local, _ := r.Connect(streamtest.Unix, stream.Config{})
	assert.ErrorIs(t, local.SetNoDelay(true), errors.ErrUnsupported)
	assert.Equal(t, "listening", hasOption(t, local, unix.SOL_SOCKET, unix.SO_ACCEPTCONN), false)
}

func TestServerCountsFailedAccepts(t *testing.T) {
	r := newRig(t)
	srv, _, _ := serveOne(r, stream.ServerConfig{Listen: stream.ListenConfig{RetryDelay: time.Millisecond}})
	assert.Equal(t, "the failures at first", srv.Stats().FailedAccepts, 0)
	dialNet(t, srv.Addr())
	withoutDescriptors(t, func() {
		r.Until("three failures", func() bool { return srv.Stats().FailedAccepts == 3 })
	})
}

func TestOneWayRelayFromAPipeToASocket(t *testing.T) {
	r := newRig(t)
	reader, writer := blockingEnds(t, false)
	socket, far := r.Connect(streamtest.TCP, stream.Config{})
	socket.SetHandler(nil)
	far.OnEOF = far.Close
	relay := observe(r, assert.Must(stream.Adopt(r.Loop, reader, stream.Config{})), socket.Stream, oneWay)
	writeAndClose(t, writer, numberedLines())
	far.AwaitBytes(numberedLines())
	assert.Equal(t, "the stats", relay.await(), stream.RelayStats{AToB: uint64(len(numberedLines()))})
	far.AwaitClosed(nil)
}
