package main

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// anyPort is where every server listens.
const anyPort = "127.0.0.1:0"

// A trial owns the loops, servers and files of one row.
type trial struct {
	ctx      context.Context
	row      string
	peer     *peer
	cleanups []func()
}

// within runs fn with a trial, and then releases all that belongs to it.
func (p *peer) within(name string, fn func(*trial)) {
	watchdog := time.AfterFunc(time.Minute, func() {
		debug.SetTraceback("all")
		panic(name + " is stuck")
	})
	defer watchdog.Stop()
	t := &trial{ctx: context.Background(), row: name, peer: p}
	fn(t)
	t.end()
	p.ask(order{})
}

func (t *trial) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	t.cleanups = nil
}

func (t *trial) atEnd(fn func()) { t.cleanups = append(t.cleanups, fn) }

func closeAtEnd[C io.Closer](t *trial, c C) C {
	t.atEnd(func() { c.Close() })
	return c
}

func (t *trial) tempDir() string {
	dir := assert.Must(os.MkdirTemp("", "eddy-features"))
	t.atEnd(func() { must(os.RemoveAll(dir)) })
	return dir
}

// newLoop returns a loop for the side itself to run.
func (t *trial) newLoop() *eddy.Loop { return closeAtEnd(t, assert.Must(eddy.New(eddy.Config{}))) }

// serveLoop runs a server on a loop with a goroutine of its own.
func (t *trial) serveLoop(config eddy.Config, listen func(*eddy.Loop) (*stream.Server, error)) (address string) {
	loop := closeAtEnd(t, assert.Must(eddy.New(config)))
	srv := assert.Must(listen(loop))
	var running sync.WaitGroup
	running.Go(func() { want(loop.RunForever(t.ctx), eddy.ErrStopped) })
	t.atEnd(func() {
		loop.Remote().Stop()
		running.Wait()
	})
	return srv.Addr().String()
}

// A server starts to listen, and a client returns the work of talking to a server.
type (
	server func(*trial) (address string)
	client func(t *trial, address string) (run func(n int))
)

// ofOrigin makes a side of a client, which talks to the row's server in the peer.
func (c client) ofOrigin(t *trial) func(int) { return c(t, t.origin()) }

// versus returns the row in which c talks to each of two servers.
func (c client) versus(name, against string, ours, theirs server) row {
	return row{name: name, against: against, eddy: ours.loaded, standard: theirs.loaded, load: c}
}

func streamServer(accept func(*stream.Stream)) server { return backendServer("", accept) }

func backendServer(backend string, accept func(*stream.Stream)) server {
	return func(t *trial) string {
		return t.serveLoop(eddy.Config{Backend: backend}, func(loop *eddy.Loop) (*stream.Server, error) {
			srv, err := stream.ListenLoop(loop, "tcp", anyPort, stream.ServerConfig{})
			if err == nil {
				srv.Serve(accept)
			}
			return srv, err
		})
	}
}

// netServer has a goroutine for each connection.
func netServer(serve func(net.Conn)) server {
	return func(t *trial) string {
		listener := closeAtEnd(t, assert.Must(net.Listen("tcp", anyPort)))
		go acceptAll(listener, serve)
		return listener.Addr().String()
	}
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

// dial uses TLS if it is given a configuration.
func (t *trial) dial(address string, config *tls.Config) net.Conn {
	conn := closeAtEnd(t, assert.Must(net.Dial("tcp", address)))
	if config == nil {
		return conn
	}
	secure := tls.Client(conn, config)
	must(secure.HandshakeContext(t.ctx))
	return secure
}

// shareOut returns a function that divides its operations among goroutines, each made by newWorker.
func shareOut(workers int, newWorker func() (operation func())) func(n int) {
	operations := make([]func(), workers)
	for i := range operations {
		operations[i] = newWorker()
	}
	return func(n int) {
		var begun atomic.Int64
		var all sync.WaitGroup
		for _, operation := range operations {
			all.Go(func() {
				for begun.Add(1) <= int64(n) {
					operation()
				}
			})
		}
		all.Wait()
	}
}

// shareOutOn is shareOut for a loop. It keeps so many operations under way, each of which calls done.
func (t *trial) shareOutOn(loop *eddy.Loop, atOnce int, operation func(done func())) func(n int) {
	var unbegun, unfinished int
	var done func()
	begin := func() {
		if unbegun > 0 {
			unbegun--
			operation(done)
		}
	}
	done = func() {
		if unfinished--; unfinished == 0 {
			loop.Break()
		}
		begin()
	}
	return func(n int) {
		unbegun, unfinished = n, n
		for range atOnce {
			begin()
		}
		want(loop.RunForever(t.ctx), eddy.ErrBreak)
	}
}
