package stream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
)

// ErrShutdown ends the streams that are still open when the time for a [Server]'s shutdown is up.
var ErrShutdown = errors.New("stream: server shut down")

var errLoopsStopped = fmt.Errorf("stream: the server's loops are no longer running: %w", eddy.ErrStopped)

// CloseListener is like [Listener.Close]: the streams stay open. It waits for
// [Server.ListenerClosed], so the server's loops must not call it. If they have stopped it fails
// as Shutdown does.
func (srv *Server) CloseListener() error {
	srv.assertOffLoop("Server.CloseListener")
	srv.closeListeners()
	return srv.awaitLoops(&srv.accepting)
}

// ListenerClosed returns a channel that is closed once the server has stopped listening, for
// whatever reason, and the function given to Serve has had its last stream.
func (srv *Server) ListenerClosed() <-chan struct{} { return srv.accepting.zero }

// Shutdown stops accepting, calls the Shutdown callback of each open stream, and waits for the
// streams to close. If ctx ends first, it aborts them with [ErrShutdown] and returns the error of
// ctx. Either way every Closed callback has run by then. Streams that were stacked on the server's,
// or joined to them by [Relay], count as its own.
//
// That is the work of the server's loops, so they must not call it, and are to be stopped only
// afterwards. If a group stops sooner, Shutdown gives up with an error that matches [eddy.ErrStopped], and
// the streams end when the group is closed. A single loop may run again, so Shutdown waits for it to run
// or close; only the goroutine that ran it gets that error, once ctx has ended.
func (srv *Server) Shutdown(ctx context.Context) error {
	srv.assertOffLoop("Server.Shutdown")
	srv.startShutdown()
	late := srv.await(ctx, &srv.streams)
	if late == nil || errors.Is(late, errLoopsStopped) {
		return late
	}
	srv.abortStreams()
	if err := srv.awaitLoops(&srv.streams); err != nil || !srv.aborted.Load() {
		return err
	}
	return late
}

// BeginShutdown is like [Server.Shutdown] but returns at once, so a callback may call it, such as that of an
// [eddy.Signal], which it should also stop. The streams have until grace has passed. When they have all closed, done, if not nil, runs on
// the server's first loop, with [ErrShutdown] if any had to be aborted. It does not run if that loop closes first.
func (srv *Server) BeginShutdown(grace time.Duration, done func(error)) {
	defer srv.startShutdown() // last, for a loop that it leaves empty would not wait for the post
	loop := srv.shards[0].loop
	_ = loop.Remote().Deliver(func() {
		timer := loop.After(grace, srv.abortStreams)
		srv.onFinish = append(srv.onFinish, func() {
			timer.Stop()
			var err error
			if srv.aborted.Load() {
				err = ErrShutdown
			}
			if done != nil {
				eddy.MeterAs(loop, done)
				done(err)
			}
		})
		if srv.finished {
			srv.finish()
		}
	})
}

// ShuttingDown reports whether the stream belongs to a [Server] that has begun to shut down. A handler that
// is in the middle of a request then knows to make it the last.
func (s *Stream) ShuttingDown() bool {
	s.assertOwner("Stream.ShuttingDown")
	shard := s.top().settings.shard
	return shard != nil && shard.server.shuttingDown.Load()
}

func (srv *Server) startShutdown() {
	srv.shutdown.Do(func() {
		srv.shuttingDown.Store(true)
		srv.closeListeners()
		_ = onEach(srv.shards, func(shard *serverShard) { shard.shutDown(false) })
	})
}

func (srv *Server) abortStreams() {
	_ = onEach(srv.shards, func(shard *serverShard) { shard.shutDown(true) })
}

// finish runs on the first loop, once the server has neither listeners nor streams.
func (srv *Server) finish() {
	for _, fn := range srv.onFinish {
		_ = srv.shards[0].loop.Remote().Deliver(fn) // each in a callback of its own, in case one panics
	}
	srv.finished, srv.onFinish = true, nil
}

func (srv *Server) assertOffLoop(call string) {
	for _, shard := range srv.shards {
		shard.loop.AssertNotOwner(call)
	}
}

func (srv *Server) closeListeners() {
	for _, shard := range srv.listening() {
		if socket := shard.unclaimed.Swap(nil); socket != nil { // its loop has yet to run, and may never
			_ = socket.close()
			srv.accepting.done()
		} else {
			_ = shard.loop.Remote().Deliver(shard.closeListener)
		}
	}
}

// awaitLoops waits without a bound, for work that the loops do at once.
func (srv *Server) awaitLoops(c *waitCounter) error {
	if srv.stopped == nil && c.left.Load() > 0 && srv.shards[0].loop.IsOwner() {
		return errLoopsStopped // the caller would wait for itself
	}
	return srv.await(context.Background(), c)
}

// await waits until c is zero.
func (srv *Server) await(ctx context.Context, c *waitCounter) error {
	env.Of(srv.shards[0].loop).Await(func() bool { return c.left.Load() == 0 || ctx.Err() != nil || env.IsClosed(srv.stopped) })
	var err error
	select {
	case <-c.zero:
	case <-ctx.Done():
		err = ctx.Err()
	case <-srv.stopped:
		err = errLoopsStopped
	}
	if c.left.Load() == 0 {
		return nil
	}
	return err
}

// A waitCounter is a [sync.WaitGroup] that can be waited for in a select. Only someone who is counted
// may add to it.
type waitCounter struct {
	left atomic.Int64
	zero chan struct{}
	then func() // runs at zero
}

func (c *waitCounter) start(n int, then func()) {
	c.left.Store(int64(n))
	c.zero, c.then = make(chan struct{}), then
}

func (c *waitCounter) add() { c.left.Add(1) }

func (c *waitCounter) done() {
	if left := c.left.Add(-1); left == 0 {
		close(c.zero)
		if c.then != nil {
			c.then()
		}
	}
}
