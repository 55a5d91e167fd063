package stream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"example.com/eddy"
)

// ErrShutdown ends the streams that are still open when the context of [Server.Shutdown] does.
var ErrShutdown = errors.New("stream: server shut down")

// ServerConfig holds a server's settings. The zero value is the right one for most programs.
type ServerConfig struct {
	// Listen is the configuration of the listener and its streams. By default one loop accepts, and
	// deals the connections out in turn. With ReusePort, ListenGroup gives each loop a socket of its
	// own and the kernel deals; OnError may then run on several loops at once.
	Listen ListenConfig

	// MaxConns is how many connections may be open. At the cap, clients wait in the backlog. By
	// default there is none.
	MaxConns int
}

// A Server accepts connections for a group of loops. Its methods are safe from any goroutine, before
// the group runs or while it does. Closing the group closes it.
type Server struct {
	config   ServerConfig
	sockets  []*listenSocket
	branches []*branch

	open     atomic.Int64 // connections, with those being accepted; this is what MaxConns caps
	accepted atomic.Uint64
	work     atomic.Int64  // listeners and streams that have not closed
	idle     chan struct{} // closed when there is no work
	shutdown sync.Once
}

// ServerStats is a server's counters.
type ServerStats struct {
	Open                    int    // connections
	Accepted                uint64 // since the start
	BytesRead, BytesWritten uint64 // on the sockets
}

// ListenGroup is like [Listen], for a server on all the loops of g.
func ListenGroup(g *eddy.Group, network, address string, config ServerConfig) (*Server, error) {
	sockets := 1
	if config.Listen.ReusePort {
		sockets = len(g.Loops())
	}
	return newServer(g, config, sockets, func(c ListenConfig) (*listenSocket, error) {
		socket, err := openSocket(network, address, c)
		if err == nil {
			address = socket.addr.String() // the kernel may have chosen the port
		}
		return socket, err
	})
}

// AdoptListenerGroup is like [AdoptListener], for a server on all the loops of g.
func AdoptListenerGroup(g *eddy.Group, original net.Listener, config ServerConfig) (*Server, error) {
	return newServer(g, config, 1, func(c ListenConfig) (*listenSocket, error) { return adoptSocket(original, c) })
}

func newServer(g *eddy.Group, config ServerConfig, sockets int, open func(ListenConfig) (*listenSocket, error)) (*Server, error) {
	var err error
	if config.Listen, err = config.Listen.withDefaults(); err != nil {
		return nil, err
	}
	if config.MaxConns < 0 {
		return nil, errors.New("stream: ServerConfig.MaxConns must not be negative")
	}
	srv := &Server{config: config, idle: make(chan struct{})}
	for _, loop := range g.Loops() {
		srv.branches = append(srv.branches, &branch{server: srv, loop: loop})
	}
	for len(srv.sockets) < sockets && err == nil {
		var socket *listenSocket
		if socket, err = open(config.Listen); err == nil {
			srv.sockets = append(srv.sockets, socket)
		}
	}
	srv.work.Store(int64(len(srv.sockets)))
	for i := 0; i < len(srv.branches) && err == nil; i++ {
		err = srv.branches[i].loop.Remote().Deliver(func() { srv.branches[i].start(i) })
	}
	if err != nil {
		for _, socket := range srv.sockets {
			_ = socket.close()
		}
		return nil, err
	}
	return srv, nil
}

// each runs fn for every branch on its loop, unless that has closed.
func (srv *Server) each(fn func(*branch)) {
	for _, b := range srv.branches {
		_ = b.loop.Remote().Deliver(func() { fn(b) })
	}
}

// Serve is like [Listener.Serve]. The function runs on the loop of the stream that it is given, so
// it may run on several goroutines at once. Serve does not block: [eddy.Group.Run] does.
func (srv *Server) Serve(accept func(*Stream)) {
	srv.each(func(b *branch) {
		if b.listener != nil {
			b.listener.Serve(accept)
		}
	})
}

// Addr returns the address that the server is bound to.
func (srv *Server) Addr() net.Addr { return srv.sockets[0].addr }

// File is like [Listener.File]. A process that adopts the socket can take over without a client
// being refused. It fails if the server has a socket for each loop.
func (srv *Server) File() (*os.File, error) {
	if len(srv.sockets) > 1 {
		return nil, fmt.Errorf("stream: a server with ReusePort has no one socket to pass on: %w", errors.ErrUnsupported)
	}
	return srv.sockets[0].file()
}

// Stats returns the server's counters.
func (srv *Server) Stats() ServerStats {
	stats := ServerStats{Accepted: srv.accepted.Load()}
	for _, b := range srv.branches {
		stats.Open += int(b.open.Load())
		stats.BytesRead += b.bytes[Reading.index()].Load()
		stats.BytesWritten += b.bytes[Writing.index()].Load()
	}
	return stats
}

// Shutdown stops accepting, calls the Shutdown callback of each open stream, and waits for the
// streams to close. If ctx ends first, it aborts them with [ErrShutdown] and returns the error of
// ctx. Streams that were stacked on the server's, or joined to them by [Relay], count as its own.
// When it returns, every Closed callback has run.
//
// It waits for the group's loops, so they must go on running, or be closed, and must not call it.
func (srv *Server) Shutdown(ctx context.Context) error {
	srv.shutdown.Do(func() { srv.each((*branch).shutDown) })
	select {
	case <-srv.idle:
		return nil
	default:
	}
	select {
	case <-srv.idle:
		return nil
	case <-ctx.Done():
		srv.each((*branch).abort)
		<-srv.idle
		return ctx.Err()
	}
}

// reserve claims room for a connection.
func (srv *Server) reserve() bool {
	for limit := int64(srv.config.MaxConns); ; {
		open := srv.open.Load()
		if limit > 0 && open >= limit {
			return false
		}
		if srv.open.CompareAndSwap(open, open+1) {
			return true
		}
	}
}

// unreserve gives the room back, and has the listeners go on if they were at the cap.
func (srv *Server) unreserve() {
	if srv.open.Add(-1) == int64(srv.config.MaxConns)-1 {
		for _, b := range srv.branches[:len(srv.sockets)] {
			_ = b.loop.Remote().Deliver(b.uncap)
		}
	}
}

func (srv *Server) finishWork() {
	if srv.work.Add(-1) == 0 {
		close(srv.idle)
	}
}
