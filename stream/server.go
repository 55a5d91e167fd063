package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

// ErrShutdown ends the streams that are still open when the context of [Server.Shutdown] does.
var ErrShutdown = errors.New("stream: server shut down")

var errGroupStopped = fmt.Errorf("stream: the server's group is no longer running: %w", eddy.ErrStopped)

// ServerConfig holds a server's settings. The zero value is the right one for most programs.
type ServerConfig struct {
	// Listen is the configuration of the listener and its streams. By default one loop accepts, and
	// assigns connections to loops round-robin. With ReusePort on Linux, ListenGroup gives each loop a socket
	// of its own and the kernel assigns them; OnError may then run on several loops at once, and
	// closing resets the clients in those sockets' backlogs. To restart, use [Server.File] instead.
	Listen ListenConfig

	// MaxConns is how many connections may be open. At the cap, clients wait in the backlog. By
	// default there is none.
	MaxConns int
}

// A Server accepts connections for a group of loops. Its methods are safe from any goroutine, before
// the group runs or while it does. Closing the group closes it.
type Server struct {
	group   *eddy.Group
	config  ServerConfig
	sockets []*listenSocket // the first so many shards listen, each on its own
	shards  []*serverShard

	conns     atomic.Int64 // open or being accepted; counted only under MaxConns
	accepting waitCounter  // sockets that are open, and connections on their way to a loop
	streams   waitCounter  // streams that have not closed, and one for as long as more may come
	shutdown  sync.Once
	aborted   atomic.Bool // the shutdown has aborted a stream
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
	if config.Listen.ReusePort && runtime.GOOS == "linux" { // other kernels would favour one socket
		sockets = len(g.Loops())
	}
	return newServer(g, config, sockets, func(calls sock.Calls, c ListenConfig) (*listenSocket, error) {
		socket, err := openSocket(calls, network, address, c)
		if err == nil {
			address = socket.addr.String() // the kernel may have chosen the port
		}
		return socket, err
	})
}

// AdoptListenerGroup is like [AdoptListener], for a server on all the loops of g.
func AdoptListenerGroup(g *eddy.Group, original net.Listener, config ServerConfig) (*Server, error) {
	return newServer(g, config, 1, func(calls sock.Calls, c ListenConfig) (*listenSocket, error) { return adoptSocket(calls, original, c) })
}

func newServer(g *eddy.Group, config ServerConfig, sockets int, open socketOpener) (*Server, error) {
	var err error
	config.Listen, err = config.Listen.withDefaults()
	if err != nil {
		return nil, err
	}
	if config.MaxConns < 0 {
		return nil, errors.New("stream: ServerConfig.MaxConns must not be negative")
	}
	srv := &Server{group: g, config: config}
	for _, loop := range g.Loops() {
		srv.shards = append(srv.shards, newServerShard(srv, loop))
	}
	err = onEach(srv.shards, (*serverShard).start) // first, so that nothing is adopted for a closed group
	for len(srv.sockets) < sockets && err == nil {
		var socket *listenSocket
		socket, err = open(env.Of(g.Loops()[0]).Sockets, config.Listen)
		if err == nil {
			srv.shards[len(srv.sockets)].unclaimed.Store(socket)
			srv.sockets = append(srv.sockets, socket)
		}
	}
	srv.streams.start(1, nil)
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

func (srv *Server) listening() []*serverShard { return srv.shards[:len(srv.sockets)] }

// onEach runs fn for every shard on its loop. It fails if one of those has closed.
func onEach(shards []*serverShard, fn func(*serverShard)) (err error) {
	for _, shard := range shards {
		err = cmp.Or(err, shard.loop.Remote().Deliver(func() { fn(shard) }))
	}
	return err
}

// Serve is like [Listener.Serve]. The function runs on the loop of the stream that it is given, so
// it may run on several goroutines at once. Serve does not block: [eddy.Group.Run] does.
func (srv *Server) Serve(accept func(*Stream)) {
	_ = onEach(srv.listening(), func(shard *serverShard) {
		if shard.listener != nil {
			shard.listener.Serve(accept)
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
	var stats ServerStats
	for _, shard := range srv.shards {
		stats.Open += int(shard.open.Load())
		stats.Accepted += shard.accepted.Load()
		stats.BytesRead += shard.bytes[Reading.index()].Load()
		stats.BytesWritten += shard.bytes[Writing.index()].Load()
	}
	return stats
}

// CloseListener is like [Listener.Close]: the streams stay open. It waits for
// [Server.ListenerClosed], so the group's loops must not call it. If the group has stopped it fails
// as Shutdown does.
func (srv *Server) CloseListener() error {
	srv.assertOffLoop("Server.CloseListener")
	srv.closeListeners()
	return srv.await(context.Background(), &srv.accepting)
}

// ListenerClosed returns a channel that is closed once the server has stopped listening, for
// whatever reason, and the function given to Serve has had its last stream.
func (srv *Server) ListenerClosed() <-chan struct{} { return srv.accepting.zero }

// Shutdown stops accepting, calls the Shutdown callback of each open stream, and waits for the
// streams to close. If ctx ends first, it aborts them with [ErrShutdown] and returns the error of
// ctx. Either way every Closed callback has run by then. Streams that were stacked on the server's,
// or joined to them by [Relay], count as its own.
//
// That is the work of the group's loops, so they must not call it, and the group is to be stopped
// only afterwards. If it stops sooner, Shutdown gives up with an error that matches
// [eddy.ErrStopped], and the streams end when the group is closed.
func (srv *Server) Shutdown(ctx context.Context) error {
	srv.assertOffLoop("Server.Shutdown")
	srv.shutdown.Do(func() {
		srv.closeListeners()
		_ = onEach(srv.shards, func(shard *serverShard) { shard.shutDown(false) })
	})
	late := srv.await(ctx, &srv.streams)
	if late == nil || errors.Is(late, errGroupStopped) {
		return late
	}
	_ = onEach(srv.shards, func(shard *serverShard) { shard.shutDown(true) })
	if err := srv.await(context.Background(), &srv.streams); err != nil || !srv.aborted.Load() {
		return err
	}
	return late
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

// await waits until c is zero.
func (srv *Server) await(ctx context.Context, c *waitCounter) error {
	var err error
	select {
	case <-c.zero:
	case <-ctx.Done():
		err = ctx.Err()
	case <-srv.group.Done():
		err = errGroupStopped
	}
	if c.left.Load() == 0 {
		return nil
	}
	return err
}

// reserveConn claims room for a connection.
func (srv *Server) reserveConn() bool {
	for limit := int64(srv.config.MaxConns); limit > 0; {
		taken := srv.conns.Load()
		if taken == limit {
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

// A serverShard is a server's part on one loop.
type serverShard struct {
	server *Server
	loop   *eddy.Loop

	openNext, resume func() // bound once, so that posting them allocates nothing

	// These belong to the loop.
	settings               *settings
	listener               *Listener // nil if another loop accepts for this one
	next                   int       // the shard that gets the next connection
	shuttingDown, aborting bool

	unclaimed atomic.Pointer[listenSocket] // whoever takes it, the loop or a shutdown, closes it

	mu    sync.Mutex
	inbox queue.FIFO[acceptedConn] // each has one post on its way

	open     atomic.Int64
	accepted atomic.Uint64
	bytes    [2]atomic.Uint64 // read, written
	_        [128]byte        // keeps the next shard off their cache line
}

func newServerShard(srv *Server, loop *eddy.Loop) *serverShard {
	shard := &serverShard{server: srv, loop: loop}
	shard.openNext = func() {
		shard.mu.Lock()
		conn := shard.inbox.Pop()
		shard.mu.Unlock()
		conn.open(shard.settings)
	}
	shard.resume = func() {
		if shard.listener != nil {
			shard.listener.Resume()
		}
	}
	return shard
}

func (shard *serverShard) start() {
	shard.settings = &settings{Config: shard.server.config.Listen.Stream, loopState: loopStates.Get(shard.loop), shard: shard, accepted: true}
}

func (shard *serverShard) listen() {
	if socket := shard.unclaimed.Swap(nil); socket != nil {
		shard.listener = newListener(shard.settings, socket, shard.server.config.Listen)
	}
}

func (shard *serverShard) closeListener() {
	if shard.listener != nil {
		_ = shard.listener.Close()
	}
}

// assign gives connections to the loops round-robin, unless the kernel has chosen this one.
func (shard *serverShard) assign(conn acceptedConn) {
	srv, to := shard.server, shard
	srv.accepting.add()
	if len(srv.sockets) == 1 {
		to, shard.next = srv.shards[shard.next], (shard.next+1)%len(srv.shards)
	}
	if to != shard {
		err := to.post(conn)
		if err == nil {
			return
		}
	}
	conn.open(shard.settings)
}

func (shard *serverShard) post(conn acceptedConn) error {
	shard.mu.Lock()
	defer shard.mu.Unlock()
	err := shard.loop.Remote().Deliver(shard.openNext)
	if err == nil {
		shard.inbox.Push(conn)
	}
	return err
}

// add counts the stream of an assigned connection, or with nil the failure to make one. The caller
// calls finishAccept afterwards.
func (shard *serverShard) add(s *Stream) {
	if s == nil {
		shard.server.releaseConn()
		return
	}
	shard.server.streams.add()
	shard.accepted.Add(1)
	shard.open.Add(1)
}

// finishAccept follows the program's function for a new connection.
func (shard *serverShard) finishAccept(s *Stream) {
	if s != nil {
		shard.applyShutdown(s)
	}
	shard.server.accepting.done()
}

func (shard *serverShard) remove(s *Stream) {
	if s.settings.accepted {
		shard.open.Add(-1)
		shard.server.releaseConn()
	}
	shard.server.streams.done()
}

// joinServerOf makes s part of the same server as member, if that has one.
func (s *Stream) joinServerOf(member *Stream) {
	if shard := member.settings.shard; shard != nil && s.settings.shard == nil && s.phase != reported && member.phase != reported {
		s.ownSettings().shard = shard
		shard.server.streams.add()
		shard.applyShutdown(s)
	}
}

func (s *Stream) countForServer(d Direction, n int) {
	if s.settings.accepted {
		s.settings.shard.bytes[d.index()].Add(uint64(n))
	}
}

// applyShutdown brings s to the stage that the server's shutdown has reached.
func (shard *serverShard) applyShutdown(s *Stream) {
	if shard.aborting {
		if !s.bottom().isEnded() {
			shard.server.aborted.Store(true)
		}
		s.abort(ErrShutdown)
	} else if shard.shuttingDown {
		s.markDue(dueShutdown)
		s.schedule()
	}
}

// shutDown begins the shutdown or, with abort, ends its grace period.
func (shard *serverShard) shutDown(abort bool) {
	shard.shuttingDown, shard.aborting = true, abort
	for _, s := range shard.settings.loopState.streams.newestFirst() {
		if s.settings.shard == shard {
			shard.applyShutdown(s)
		}
	}
}
