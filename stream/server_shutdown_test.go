package stream_test

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// beginShutdown returns where the result will be.
func (f *farm) beginShutdown(ctx context.Context) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f.Shutdown(ctx) }()
	return result
}

func (f *farm) shutDownNow() error {
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	return f.Shutdown(ctx)
}

func TestServerShutdownTellsHandlersAndLetsThemFinish(t *testing.T) {
	bothSpreads(t, func(t *testing.T, listen stream.ListenConfig) {
		f := newFarm(t, 2, stream.ServerConfig{Listen: listen})
		h := stream.Handler{Data: farmEcho, Shutdown: func(s *stream.Stream) { s.WriteString("bye") }}
		guests := []*guest{f.admit(h), f.admit(h), f.admit(h)}
		first, second := f.beginShutdown(f.ctx), f.beginShutdown(f.ctx)
		farmAwait(f, f.ListenerClosed())
		f.expectRefusal()
		for _, g := range guests {
			f.expect(g.peer, "bye")
			f.ping(g.peer)
			assert.Equal(t, "shutdowns that have returned", len(first)+len(second), 0)
			assert.OK(t, g.peer.CloseWrite())
			f.expectLast(g.peer, "")
		}
		assert.OK(t, <-first)
		assert.OK(t, <-second)
		for _, g := range guests {
			assert.Equal(t, "Closed callbacks", len(g.closed), 1)
			assert.OK(t, <-g.closed)
		}
		assert.OK(t, f.shutDownNow())
	})
}

func TestServerShutdownAbortsWhatOutlastsItsContext(t *testing.T) {
	f := newFarm(t, 2, stream.ServerConfig{})
	idle, stuck := f.admit(stream.Handler{Data: farmEcho}), f.admit(stream.Handler{})
	assert.OK(t, stuck.Do(func(s *stream.Stream) { s.Write(make([]byte, 32<<20)) }))
	stuck.Close()
	assert.ErrorIs(t, f.shutDownNow(), context.Canceled)
	for _, g := range []*guest{idle, stuck} {
		assert.Equal(t, "Closed callbacks", len(g.closed), 1)
		assert.ErrorIs(t, <-g.closed, stream.ErrShutdown)
		f.expectReset(g.peer)
	}
}

func TestServerShutdownTellsAConnectionStillOnItsWayToALoop(t *testing.T) {
	f := newFarm(t, 2, stream.ServerConfig{})
	f.serve(stream.Handler{Data: farmEcho, Shutdown: func(s *stream.Stream) {
		s.WriteString("bye")
		s.Close()
	}})
	f.settle()
	resume := f.stall(f.loops[1])
	conns := []*net.TCPConn{f.dial(), f.dial(), f.dial()}
	f.ping(conns[2]) // so the second has been assigned to the stalled loop
	result := f.beginShutdown(f.ctx)
	f.expectLast(conns[0], "bye")
	resume()
	for _, conn := range conns[1:] {
		f.expectLast(conn, "bye")
	}
	for _, conn := range conns {
		conn.Close()
	}
	assert.OK(t, <-result)
}

func TestServerShutdownCoversStackedAndRelayedStreams(t *testing.T) {
	f := newFarm(t, 2, stream.ServerConfig{})
	var told, closed atomic.Int64
	h := &stream.Handler{
		Data:     farmEcho,
		Shutdown: func(*stream.Stream) { told.Add(1) },
		Closed:   func(*stream.Stream, error) { closed.Add(1) },
	}
	f.Serve(func(s *stream.Stream) {
		upper, _ := stream.Stack(s, stream.Filter{})
		upper.SetHandler(h)
	})
	f.ping(f.dial())
	f.Serve(func(s *stream.Stream) {
		near, far, _ := stream.Pair(s.Loop(), stream.Config{})
		far.SetHandler(&stream.Handler{Data: farmEcho})
		stream.Relay(s, near, func(error) { closed.Add(1) })
	})
	f.settle()
	f.ping(f.dial())

	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	result := f.beginShutdown(ctx)
	f.until("the stacked stream to be told", func() bool { return told.Load() == 1 })
	cancel()
	assert.ErrorIs(t, <-result, context.Canceled)
	assert.Equal(t, "the streams that have closed", closed.Load(), 2)
}

func TestServerShutdownLeavesOtherServersAlone(t *testing.T) {
	group := eddytest.StartGroup(t, 1, eddy.Config{})
	stays, goes := farmOn(t, group, stream.ServerConfig{}), farmOn(t, group, stream.ServerConfig{})
	g := stays.admit(stream.Handler{Data: farmEcho, Shutdown: (*stream.Stream).Close})
	goes.admit(stream.Handler{})
	assert.ErrorIs(t, goes.shutDownNow(), context.Canceled)
	stays.ping(g.peer)
}

func TestServerCloseListenerLeavesStreamsOpen(t *testing.T) {
	f := newFarm(t, 2, stream.ServerConfig{})
	g := f.admit(stream.Handler{Data: farmEcho, Shutdown: (*stream.Stream).Close})
	assert.OK(t, f.CloseListener())
	assert.OK(t, f.CloseListener())
	f.expectRefusal()
	f.ping(g.peer)
	_, err := f.File()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestServerShutdownNeedsNoRunIfThereWasNone(t *testing.T) {
	f := farmOn(t, farmGroup(t, 2), stream.ServerConfig{})
	f.serve(stream.Handler{Data: farmEcho})
	assert.OK(t, f.Shutdown(f.ctx))
	f.expectRefusal()
}

func TestServerShutdownGivesUpWhenTheGroupStops(t *testing.T) {
	group := farmGroup(t, 2)
	f := farmOn(t, group, stream.ServerConfig{})
	go func() { assert.ErrorIs(t, group.Run(context.Background()), nil) }()
	g := f.admit(stream.Handler{Shutdown: func(*stream.Stream) { group.Stop() }})
	assert.ErrorIs(t, f.Shutdown(f.ctx), eddy.ErrStopped)
	assert.OK(t, group.Close())
	assert.ErrorIs(t, farmAwait(f, g.closed), eddy.ErrClosed)
	assert.OK(t, f.Shutdown(f.ctx))
}

func TestServerDebugCatchesALoopWaitingForIt(t *testing.T) {
	f := newFarm(t, 2, stream.ServerConfig{})
	assert.OK(t, f.loops[1].Remote().Call(f.ctx, func() {
		assert.Panics(t, "Server.Shutdown: called from the loop", func() { _ = f.Shutdown(f.ctx) })
		assert.Panics(t, "Server.CloseListener: called from the loop", func() { _ = f.CloseListener() })
	}))
}

func TestServerStartsAndStopsAHundredTimesWithLiveClients(t *testing.T) {
	eddytest.CheckLeaks(t)
	for round := range 100 {
		group, err := eddy.NewGroup(2, eddy.Config{})
		assert.OK(t, err)
		f := farmOn(t, group, stream.ServerConfig{})
		var opened, closed atomic.Uint64
		h := &stream.Handler{Data: farmEcho, Closed: func(*stream.Stream, error) { closed.Add(1) }}
		f.Serve(func(s *stream.Stream) {
			opened.Add(1)
			s.SetHandler(h)
		})
		ran := make(chan error)
		go func() { ran <- group.Run(f.ctx) }()
		served, racing := f.dial(), f.dial()
		f.ping(served)
		f.send(racing, "ping")

		if round%2 == 0 {
			assert.ErrorIs(t, f.shutDownNow(), context.Canceled)
			assert.Equal(t, "Closed callbacks after the shutdown", closed.Load(), opened.Load())
		}
		group.Stop()
		assert.OK(t, <-ran)
		assert.OK(t, group.Close())
		assert.Equal(t, "Closed callbacks", closed.Load(), opened.Load())
		assert.Equal(t, "open connections", f.Stats().Open, 0)
		for _, conn := range []net.Conn{served, racing} {
			_, _ = io.Copy(io.Discard, conn) // ends, one way or the other
			conn.Close()
		}
		assert.OK(t, f.ctx.Err())
	}
}

func TestServerShutdownTellsAHandlerThatComesLater(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	told := make(chan struct{})
	g := f.admit(stream.Handler{Shutdown: func(*stream.Stream) { close(told) }})
	done := make(chan error)
	go func() { done <- f.Shutdown(f.ctx) }()
	farmAwait(f, told)
	assert.OK(t, g.Do(func(s *stream.Stream) { s.SetHandler(&stream.Handler{Shutdown: (*stream.Stream).Close}) }))
	f.expectLast(g.peer, "")
	g.peer.Close()
	assert.OK(t, farmAwait(f, done))
}
