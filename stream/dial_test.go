package stream_test

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

func beginDial(ctx context.Context, r *streamtest.Rig, network, address string, config stream.DialConfig) *streamtest.End {
	r.T.Helper()
	s, err := stream.Dial(ctx, r.Loop, network, address, config)
	assert.OK(r.T, err)
	return r.Watch(s)
}

// greeter returns a listener that says hello and then echoes.
func greeter(r *streamtest.Rig, network string) *stream.Listener {
	ln := listen(r, network, stream.ListenConfig{})
	ln.Serve(func(s *stream.Stream) {
		r.Watch(s).Echo()
		s.WriteString("hello ")
	})
	return ln
}

func portOf(addr net.Addr) string { return strconv.Itoa(addr.(*net.TCPAddr).Port) }

// deadAddress returns one that refuses connections: the port of a connected socket.
func deadAddress(r *streamtest.Rig) net.Addr {
	return dialNet(r.T, listen(r, "tcp", stream.ListenConfig{}).Addr()).LocalAddr()
}

// awaitDialError checks that the dial's one outcome is an error that matches want.
func awaitDialError(t *testing.T, e *streamtest.End, want error) {
	t.Helper()
	e.AwaitClosed(want)
	assert.Equal(t, "the events", e.Events(), "closed")
	if op, ok := errors.AsType[*net.OpError](e.Err); !ok || op.Op != "dial" {
		t.Errorf("%v is not the error of a dial", e.Err)
	}
}

func TestDialConnectsAndThenSendsWhatWaited(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			r := newRig(t)
			addr := greeter(r, network).Addr().String()
			ctx, cancel := context.WithCancel(t.Context())
			e := beginDial(ctx, r, network, addr, stream.DialConfig{})
			e.WriteString("early")
			assert.Equal(t, "the events inside the call", e.Events(), "")
			e.Await("connected")
			cancel()
			e.AwaitText("hello early")
			r.Settle()
			assert.Equal(t, "the first event", e.Events()[:len("connected")], "connected")
			assert.Equal(t, "the connections", e.Count("connected")-e.Count("closed"), 1)
			assert.Equal(t, "the peer", e.RemoteAddr().String(), addr)
			assert.Equal(t, "whether the dial left nothing behind", e.IsPlain(), true)
		})
	}
}

func TestUnusedFeaturesLeaveAStreamPlain(t *testing.T) {
	e, _ := acceptNet(newRig(t), stream.Config{})
	e.SetTimeouts(stream.Timeouts{})
	e.RemoveRate(bothDirections)
	e.SetRateGroup(nil)
	assert.Equal(t, "whether it is plain", e.IsPlain(), true)
}

func TestCloseWhileConnectingStillSends(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{})
	var server *streamtest.End
	ln.Serve(func(s *stream.Stream) {
		server = r.Watch(s)
		server.OnEOF = s.Close
	})
	e := beginDial(t.Context(), r, "tcp", ":"+portOf(ln.Addr()), stream.DialConfig{})
	e.WriteString("fire and forget")
	e.Close()
	e.AwaitClosed(nil)
	server.AwaitClosed(nil)
	server.AwaitText("fire and forget")
}

func TestAbortWhileConnectingResetsAPeerThatHasAccepted(t *testing.T) {
	r := newRig(t)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	defer ln.Close()
	e := beginDial(t.Context(), r, "tcp", ln.Addr().String(), stream.DialConfig{})
	e.WriteString("never sent")
	assert.OK(t, r.RunNoWait()) // begins the attempt; its outcome is for the next poll
	peer, err := ln.Accept()
	assert.OK(t, err)
	defer peer.Close()
	e.Abort(nil)
	e.AwaitClosed(stream.ErrAborted)
	if _, err := io.ReadAll(peer); err == nil && !wine.Running {
		t.Error("the peer took the abort for an empty message")
	}
}

func TestRefusedDialReportsTheUnsentBytes(t *testing.T) {
	r := newRig(t)
	e := beginDial(t.Context(), r, "tcp", deadAddress(r).String(), stream.DialConfig{})
	e.WriteString("lost")
	awaitDialError(t, e, syscall.ECONNREFUSED)
	assert.Equal(t, "the unsent bytes", e.Unsent(), 4)
}

func TestDialThatFailsAtOnceTellsAFilterWhy(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "unix", stream.ListenConfig{})
	assert.OK(t, ln.Close())
	s, err := stream.Dial(t.Context(), r.Loop, "unix", ln.Addr().String(), stream.DialConfig{})
	assert.OK(t, err)
	s, err = stream.Stack(s, transparent())
	assert.OK(t, err)
	e := r.Watch(s)
	e.Await("closed")
	if op, ok := errors.AsType[*net.OpError](e.Err); !ok || op.Op != "dial" {
		t.Errorf("%v is not the error of a dial", e.Err)
	}
}

func TestDialRefusesWhatCanNeverWork(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		network, address string
		config           stream.DialConfig
	}{
		{network: "udp", address: "127.0.0.1:1"},
		{network: "tcp", address: "127.0.0.1"},
		{network: "tcp", address: "127.0.0.1:65536"},
		{network: "tcp4", address: "[::1]:1"},
		{network: "tcp6", address: "127.0.0.1:http"},
		{"tcp", "127.0.0.1:1", stream.DialConfig{Timeout: -1}},
		{"tcp", "127.0.0.1:1", stream.DialConfig{Stream: stream.Config{MaxRead: -1}}},
	} {
		if _, err := stream.Dial(t.Context(), r.Loop, c.network, c.address, c.config); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
	assert.OK(t, r.Run(t.Context())) // nothing keeps the loop alive
}

func TestCancelledDialNeverConnects(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr().String()
	for _, begun := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		e := beginDial(ctx, r, "tcp", addr, stream.DialConfig{})
		if begun {
			assert.OK(t, r.RunNoWait())
		}
		cancel()
		awaitDialError(t, e, context.Canceled)
		awaitDialError(t, beginDial(ctx, r, "tcp", addr, stream.DialConfig{}), context.Canceled)
	}
}

func TestManyDialsAreCancelledAmidCollections(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	for range 10 {
		ln, err := stream.Listen(r.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{Backlog: 1})
		if errors.Is(err, errors.ErrUnsupported) { // the dials are then pending only briefly
			ln, err = stream.Listen(r.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
		}
		assert.OK(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		open := 0
		handler := &stream.Handler{
			Connected: func(s *stream.Stream) { s.Abort(nil) },
			Closed:    func(*stream.Stream, error) { open-- },
		}
		for i := range 200 {
			s, err := stream.Dial(ctx, r.Loop, "tcp", ln.Addr().String(), stream.DialConfig{})
			assert.OK(t, err)
			s.SetHandler(handler)
			if open++; i%2 == 0 {
				r.After(0, s.Close)
			}
			if i%10 == 0 {
				assert.OK(t, r.RunNoWait())
			}
		}
		runtime.GC()
		cancel()
		runtime.GC()
		r.Until("every outcome", func() bool { return open == 0 })
		assert.OK(t, ln.Close())
	}
	assert.OK(t, r.Run(t.Context())) // nothing keeps the loop alive
}
