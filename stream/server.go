package stream

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
)

// ServerConfig holds a server's settings. The zero value is the right one for most programs.
type ServerConfig struct {
	// Listen is the configuration of the listener and its streams. By default one loop accepts, and
	// assigns connections to loops round-robin. With ReusePort on Linux, ListenGroup gives each loop a socket
	// of its own and the kernel assigns them; OnError may then run on several loops at once.
	// To restart without losing a client, use [Server.File] instead.
	Listen ListenConfig

	// MaxConns is how many connections may be open. At the cap, clients wait in the backlog. By
	// default there is none.
	MaxConns int
}

// A Server accepts connections for one loop or a group. Beyond what a [Listener] does, it counts them, caps
// them and shuts them down. Its methods are safe from any goroutine, before the loops run or while they
// do. Closing the loops closes it.
type Server struct {
	stopped <-chan struct{} // the group's Done; nil for one loop, which may always run again
	config  ServerConfig
	sockets []*listenSocket // the first so many shards listen, each on its own
	shards  []*serverShard

	accept atomic.Pointer[func(*Stream)] // from the latest Serve

	conns        atomic.Int64 // open or being accepted; counted only under MaxConns
	accepting    waitCounter  // sockets that are open, and connections on their way to a loop
	streams      waitCounter  // streams that have not closed, and one for as long as more may come
	shutdown     sync.Once
	shuttingDown atomic.Bool
	aborted      atomic.Bool // the shutdown has aborted a stream

	// These belong to the first loop.
	finished bool
	onFinish []func() // one for each BeginShutdown
}

// ServerStats is a server's counters.
type ServerStats struct {
	Open                    int    // connections
	Accepted                uint64 // since the start
	BytesRead, BytesWritten uint64 // on the sockets
	FailedAccepts           uint64 // attempts, as for lack of descriptors
}

// ListenGroup is like [Listen], for a server on all the loops of g.
func ListenGroup(g *eddy.Group, network, address string, config ServerConfig) (*Server, error) {
	return listenServer(g.Loops(), g.Done(), network, address, config)
}

// ListenLoop is like [Listen], for a server on one loop.
func ListenLoop(loop *eddy.Loop, network, address string, config ServerConfig) (*Server, error) {
	return listenServer([]*eddy.Loop{loop}, nil, network, address, config)
}

func listenServer(loops []*eddy.Loop, stopped <-chan struct{}, network, address string, config ServerConfig) (*Server, error) {
	sockets := 1
	if config.Listen.ReusePort && (runtime.GOOS == "linux" || env.Of(loops[0]).Simulated()) { // other kernels would favour one socket
		sockets = len(loops)
	}
	return newServer(loops, stopped, config, sockets, func(calls sock.Calls, c ListenConfig) (*listenSocket, error) {
		socket, err := openSocket(calls, network, address, c)
		if err == nil {
			address = socket.addr.String() // the kernel may have chosen the port
		}
		return socket, err
	})
}

// AdoptListenerGroup is like [AdoptListener], for a server on all the loops of g.
func AdoptListenerGroup(g *eddy.Group, original net.Listener, config ServerConfig) (*Server, error) {
	return newServer(g.Loops(), g.Done(), config, 1, adopter(original))
}

// AdoptListenerLoop is like [AdoptListener], for a server on one loop.
func AdoptListenerLoop(loop *eddy.Loop, original net.Listener, config ServerConfig) (*Server, error) {
	return newServer([]*eddy.Loop{loop}, nil, config, 1, adopter(original))
}

func newServer(loops []*eddy.Loop, stopped <-chan struct{}, config ServerConfig, sockets int, open socketOpener) (*Server, error) {
	var err error
	config.Listen, err = config.Listen.withDefaults()
	if err != nil {
		return nil, err
	}
	if config.MaxConns < 0 {
		return nil, errors.New("stream: ServerConfig.MaxConns must not be negative")
	}
	srv := &Server{stopped: stopped, config: config}
	for _, loop := range loops {
		srv.shards = append(srv.shards, newServerShard(srv, loop))
	}
	err = onEach(srv.shards, (*serverShard).start) // first, so that nothing is adopted for a closed group
	for len(srv.sockets) < sockets && err == nil {
		var socket *listenSocket
		socket, err = open(env.Of(loops[0]).Sockets, config.Listen)
		if err == nil {
			srv.shards[len(srv.sockets)].unclaimed.Store(socket)
			srv.sockets = append(srv.sockets, socket)
		}
	}
	srv.streams.start(1, func() { _ = loops[0].Remote().Deliver(srv.finish) })
	srv.accepting.start(len(srv.sockets), srv.streams.done)
	if err == nil {
		err = onEach(srv.listening(), (*serverShard).listen)
	}
	if err != nil {
		srv.closeListeners()
		return nil, err
	}
	return srv, nil
}

func init() {
	env.OfServer = func(srv interface{ CloseListener() error }) *env.Env { return env.Of(srv.(*Server).shards[0].loop) }
}

func (srv *Server) listening() []*serverShard { return srv.shards[:len(srv.sockets)] }

// onEach runs fn for every shard on its loop. It fails if one of those has closed.
func onEach(shards []*serverShard, fn func(*serverShard)) (err error) {
	for _, shard := range shards {
		err = cmp.Or(err, shard.loop.Remote().Deliver(func() { fn(shard) }))
	}
	return err
}

// Serve is like [Listener.Serve]. The function runs on the loop of the stream that it is given, so
// it may run on several goroutines at once. Serve does not block: running the loops does. Once Serve
// has returned, no client that connects is given to an earlier function.
func (srv *Server) Serve(accept func(*Stream)) {
	srv.accept.Store(&accept)
	_ = onEach(srv.listening(), func(shard *serverShard) {
		if shard.listener != nil {
			shard.listener.Serve(*srv.accept.Load())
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

// SyscallConn is like [Listener.SyscallConn], for each of the server's sockets.
func (srv *Server) SyscallConn() (syscall.RawConn, error) {
	return sock.RawConn(func(f func(int)) (err error) {
		for _, socket := range srv.sockets {
			err = cmp.Or(err, socket.control(f))
		}
		return err
	}), nil
}

// Stats returns the server's counters.
func (srv *Server) Stats() ServerStats {
	var stats ServerStats
	for _, shard := range srv.shards {
		stats.Open += int(shard.open.Load())
		stats.Accepted += shard.accepted.Load()
		stats.FailedAccepts += shard.failed.Load()
		stats.BytesRead += shard.bytes[Reading.index()].Load()
		stats.BytesWritten += shard.bytes[Writing.index()].Load()
	}
	return stats
}

// reserveConn claims room for a connection.
func (srv *Server) reserveConn() bool {
	for limit := int64(srv.config.MaxConns); limit > 0; {
		taken := srv.conns.Load()
		if taken >= limit {
			return false
		}
		if srv.conns.CompareAndSwap(taken, taken+1) {
			break
		}
	}
	return true
}

// releaseConn gives the room back, and has the listeners go on if they were at the cap.
func (srv *Server) releaseConn() {
	if srv.config.MaxConns == 0 {
		return
	}
	if left := srv.conns.Add(-1); left == int64(srv.config.MaxConns)-1 {
		for _, shard := range srv.listening() {
			_ = shard.loop.Remote().Deliver(shard.resume)
		}
	}
}
