package stream_test

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

var _ = map[stream.DialConfig]bool{} // it has to stay comparable

func TestControlIsToldTheSocketsAddressAndCanRefuse(t *testing.T) {
	for network, want := range map[string]string{"tcp": "tcp4", "unix": "unix"} {
		t.Run(network, func(t *testing.T) {
			r, address := newRig(t), streamtest.Address(t, network)
			var told string
			var kept syscall.RawConn
			verdict := errors.New("refused by Control")
			control := func(network, address string, c syscall.RawConn) error {
				told, kept = network+" "+address, c
				return verdict
			}
			_, err := stream.Listen(r.Loop, network, address, stream.ListenConfig{Control: control})
			assert.ErrorIs(t, err, verdict)
			assert.Equal(t, "what Control was told", told, want+" "+address)

			address = greeter(r, network).Addr().String()
			awaitDialError(t, beginDial(t.Context(), r, network, address, stream.DialConfig{Control: &control}), verdict)
			assert.Equal(t, "what Control was told", told, want+" "+address)
			verdict = nil
			beginDial(t.Context(), r, network, address, stream.DialConfig{Control: &control}).Await("connected")
			assert.ErrorIs(t, kept.Control(func(uintptr) { t.Error("it works after Control has returned") }), net.ErrClosed)
		})
	}
}

func TestControlThatPanicsOrAbortsEndsTheDialAndLeaksNothing(t *testing.T) {
	r := newFastRig(t, eddy.Config{OnPanic: func(*eddy.PanicError) {}})
	address := greeter(r, "tcp").Addr().String()
	var e *streamtest.End
	for _, act := range []func() error{func() error { panic("in Control") }, func() error { e.Abort(nil); return nil }} {
		e = beginDial(t.Context(), r, "tcp", address, stream.DialConfig{Control: new(func(string, string, syscall.RawConn) error {
			return act()
		})})
		e.WriteString("waiting")
		e.Await("closed")
		assert.Equal(t, "the events", e.Events(), "closed")
		assert.Equal(t, "the unsent bytes", e.Unsent(), 7)
	}
}

func TestDialFromALocalAddress(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{})
	var seen net.Addr
	ln.Serve(func(s *stream.Stream) { seen = s.RemoteAddr() })
	for _, ip := range []string{"127.0.0.1", "::ffff:127.0.0.1", "::"} {
		free := listen(r, "tcp", stream.ListenConfig{})
		assert.OK(t, free.Close())
		local := netip.AddrPortFrom(netip.MustParseAddr(ip), free.Addr().(*net.TCPAddr).AddrPort().Port())
		seen = nil
		beginDial(t.Context(), r, "tcp", ln.Addr().String(), stream.DialConfig{LocalAddr: local}).Await("connected")
		r.Until("the connection", func() bool { return seen != nil })
		assert.Equal(t, "the source", seen.String(), free.Addr().String())
	}

	taken := stream.DialConfig{LocalAddr: ln.Addr().(*net.TCPAddr).AddrPort()}
	awaitDialError(t, beginDial(t.Context(), r, "tcp", ln.Addr().String(), taken), syscall.EADDRINUSE)
	_, err := stream.Dial(t.Context(), r.Loop, "tcp", "[::1]:1", taken)
	assert.Equal(t, "refusing another family", errors.As(err, new(*net.AddrError)), true)
	_, err = stream.Dial(t.Context(), r.Loop, "unix", "nowhere", taken)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestSocketMethodsSayWhyThereIsNoSocket(t *testing.T) {
	r := newRig(t)
	refuses := func(s *stream.Stream, want error) {
		t.Helper()
		_, err := s.SyscallConn()
		for _, err := range []error{err, s.SetNoDelay(false), s.SetKeepAlive(0)} {
			assert.ErrorIs(t, err, want)
		}
	}
	inMemory, _ := r.Connect(streamKinds["filter on pair"], stream.Config{})
	refuses(inMemory.Stream, errors.ErrUnsupported)

	ln := greeter(r, "tcp")
	e := beginDial(t.Context(), r, "tcp", ln.Addr().String(), stream.DialConfig{})
	refuses(e.Stream, syscall.ENOTCONN)
	e.Await("connected")
	for _, raw := range []syscall.RawConn{assert.Must(e.SyscallConn()), assert.Must(ln.SyscallConn())} {
		assert.ErrorIs(t, raw.Read(nil), errors.ErrUnsupported)
		assert.ErrorIs(t, raw.Write(nil), errors.ErrUnsupported)
		defer func() {
			assert.ErrorIs(t, raw.Control(func(uintptr) { t.Error("it was given an old number") }), net.ErrClosed)
		}()
	}
	e.Abort(nil)
	assert.OK(t, ln.Close())
	refuses(e.Stream, net.ErrClosed)
}
