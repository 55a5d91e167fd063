package stream_test

import (
	"context"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// serveOne returns a server on the rig's loop, its first stream, and the client of that.
func serveOne(r *streamtest.Rig, config stream.ServerConfig) (srv *stream.Server, first *streamtest.End, client net.Conn) {
	r.T.Helper()
	srv = assert.Must(stream.ListenLoop(r.Loop, "tcp", "127.0.0.1:0", config))
	srv.Serve(func(s *stream.Stream) { first = r.Watch(s) })
	client = dialNet(r.T, srv.Addr())
	r.Until("the connection", func() bool { return first != nil })
	return srv, first, client
}

func TestServerOnOneLoopKeepsToItsCap(t *testing.T) {
	r := newRig(t)
	srv, first, _ := serveOne(r, stream.ServerConfig{MaxConns: 1})
	dialNet(t, srv.Addr())
	r.Settle()
	assert.Equal(t, "the connections accepted at the cap", srv.Stats().Accepted, 1)
	first.Abort(nil)
	r.Until("the next connection", func() bool { return srv.Stats().Accepted == 2 })
}

func TestShutdownIsBegunFromACallback(t *testing.T) {
	for _, want := range []error{nil, stream.ErrShutdown} {
		r := newRig(t)
		srv, e, client := serveOne(r, stream.ServerConfig{})
		var outcomes []error
		done := func(err error) {
			assert.Equal(t, "the calls of Closed before done", e.Count("closed"), 1)
			outcomes = append(outcomes, err)
		}
		grace := time.Millisecond
		if want == nil {
			grace = time.Hour // which the run must not wait for
			e.Change(func(h *stream.Handler) {
				h.Shutdown = func(s *stream.Stream) {
					assert.Equal(t, "shutting down", s.ShuttingDown(), true)
					s.Close()
					client.Close()
				}
			})
		}
		assert.Equal(t, "shutting down too soon", e.ShuttingDown(), false)
		e.OnData = func(stream.Input) { srv.BeginShutdown(grace, done) }
		assert.Must(io.WriteString(client, "q"))
		assert.Equal(t, "the run ending", runsOut(r, 30*time.Second), true)
		e.AwaitClosed(want)

		srv.BeginShutdown(time.Hour, done) // once it is over
		assert.Equal(t, "the second run ending", runsOut(r, 30*time.Second), true)
		assert.MustEqual(t, "the calls of done", len(outcomes), 2)
		assert.Equal(t, "the outcomes", [2]error(outcomes), [2]error{want, want})
	}
}

func TestShutdownOfAGroupIsBegunFromACallback(t *testing.T) {
	f := newFarm(t, 3, stream.ServerConfig{})
	outcome := make(chan error, 1)
	guests := []*guest{f.admit(stream.Handler{Shutdown: (*stream.Stream).Close}), f.admit(stream.Handler{})}
	guests[0].peer.Close()
	assert.OK(t, guests[1].Do(func(*stream.Stream) { f.BeginShutdown(time.Millisecond, func(err error) { outcome <- err }) }))
	assert.ErrorIs(t, farmAwait(f, outcome), stream.ErrShutdown)
	assert.ErrorIs(t, <-guests[1].closed, stream.ErrShutdown)
	f.expectRefusal()
}

func TestShutdownOfOneLoopFromAnotherGoroutine(t *testing.T) {
	r := newRig(t)
	srv, e, client := serveOne(r, stream.ServerConfig{})
	client.Close()
	e.Change(func(h *stream.Handler) { h.Shutdown = (*stream.Stream).Close })
	outcome := make(chan error)
	go func() { outcome <- srv.Shutdown(t.Context()) }()
	assert.OK(t, r.Run(t.Context()))
	assert.OK(t, <-outcome)
}

func TestShutdownDoesNotWaitForALoopThatItsCallerHasStoppedRunning(t *testing.T) {
	srv, _, _ := serveOne(newRig(t), stream.ServerConfig{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, srv.Shutdown(ctx), eddy.ErrStopped)
	assert.ErrorIs(t, srv.CloseListener(), eddy.ErrStopped)
}

func TestServerOnOneLoopAdoptsAListener(t *testing.T) {
	r := newRig(t)
	original := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	dialNet(t, original.Addr())
	srv := assert.Must(stream.AdoptListenerLoop(r.Loop, original, stream.ServerConfig{}))
	srv.Serve(func(*stream.Stream) {})
	r.Until("the connection", func() bool { return srv.Stats().Open == 1 })
}

func skipWithoutReusePort(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is sure to have a client in the backlog once its dial returns")
	}
}

func TestClosingReusePortListenerAcceptsItsBacklog(t *testing.T) {
	skipWithoutReusePort(t)
	r, served := newRig(t), 0
	ln := listen(r, "tcp", stream.ListenConfig{ReusePort: true, MaxAccepts: 1})
	ln.Serve(func(s *stream.Stream) {
		served++
		s.WriteString("served")
	})
	ln.Pause()
	clients := []net.Conn{dialNet(t, ln.Addr()), dialNet(t, ln.Addr()), dialNet(t, ln.Addr())}
	assert.OK(t, ln.Close())
	assert.Equal(t, "the callbacks inside Close", served, 0)
	r.Settle()
	for _, client := range clients {
		assert.Must(io.ReadFull(client, make([]byte, len("served"))))
	}
}

func TestShutdownOfAReusePortServerServesEveryBacklog(t *testing.T) {
	skipWithoutReusePort(t)
	f := newFarm(t, 3, stream.ServerConfig{Listen: stream.ListenConfig{ReusePort: true}, MaxConns: 1})
	f.serve(stream.Handler{Data: farmEcho})
	f.settle()
	var clients []net.Conn
	for range 20 {
		clients = append(clients, f.dial())
	}
	outcome := make(chan error, 1)
	f.BeginShutdown(time.Hour, func(err error) { outcome <- err })
	farmAwait(f, f.ListenerClosed())
	assert.Equal(t, "the connections", f.Stats().Open, len(clients))
	for _, client := range clients {
		f.ping(client)
		client.Close()
	}
	assert.OK(t, farmAwait(f, outcome))
}

func TestServerAtItsCapKeepsTheLoopAlive(t *testing.T) {
	r := newRig(t)
	srv, first, _ := serveOne(r, stream.ServerConfig{MaxConns: 1})
	first.SetKeepLoopAlive(false)
	assert.Equal(t, "running out at the cap", runsOut(r, 10*time.Millisecond), false)
	srv.BeginShutdown(0, nil)
	assert.Equal(t, "running out after a shutdown", runsOut(r, 30*time.Second), true)
}

func TestRunOutlastsAShutdownThatAnotherGoroutineBegins(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	r.Every(time.Microsecond, func() {}).SetKeepLoopAlive(false) // so that it sees each post at once
	for range 300 {
		srv, done := assert.Must(stream.ListenLoop(r.Loop, "tcp", "127.0.0.1:0", stream.ServerConfig{})), false
		srv.Serve(func(*stream.Stream) {})
		r.After(0, func() { go srv.BeginShutdown(time.Hour, func(error) { done = true }) })
		assert.OK(t, r.Run(t.Context()))
		assert.MustEqual(t, "having run done", done, true)
	}
}

// The second client connects while the listener is taking those that wait, and so before the loop runs any post.
func TestServeAppliesToEveryLaterClient(t *testing.T) {
	for _, stopFirst := range []bool{false, true} {
		r := newFastRig(t, eddy.Config{})
		srv := assert.Must(stream.ListenLoop(r.Loop, "tcp", "127.0.0.1:0", stream.ServerConfig{}))
		var served []string
		second := func(*stream.Stream) { served = append(served, "second") }
		srv.Serve(func(*stream.Stream) {
			served = append(served, "first")
			if len(served) > 1 {
				return
			}
			if stopFirst {
				srv.Serve(nil)
				r.After(time.Millisecond, func() { srv.Serve(second) })
			} else {
				srv.Serve(second)
			}
			dialNet(t, srv.Addr())
		})
		dialNet(t, srv.Addr())
		r.Until("both clients", func() bool { return len(served) == 2 })
		assert.Equal(t, "the second client's function", served[1], "second")
	}
}
