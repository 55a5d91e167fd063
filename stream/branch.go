package stream

import (
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

// A branch is a server's part on one loop.
type branch struct {
	server *Server
	loop   *eddy.Loop

	admitNext, resume func() // bound once, so that posting them allocates nothing

	// These belong to the loop.
	settings               *settings
	listener               *Listener // nil if another loop deals to this one
	turn                   int       // the branch that is dealt the next connection
	shuttingDown, aborting bool

	unclaimed atomic.Pointer[listenSocket] // whoever takes it, the loop or a shutdown, closes it

	mu       sync.Mutex
	arrivals queue.FIFO[arrival] // each has one post on its way

	open     atomic.Int64
	accepted atomic.Uint64
	bytes    [2]atomic.Uint64 // read, written
	_        [128]byte        // keeps the next branch off their cache line
}

// An arrival is a connection that has no stream yet.
type arrival struct {
	fd     int
	peer   sock.Addr
	accept func(*Stream)
	dealer *branch
}

func newBranch(srv *Server, loop *eddy.Loop) *branch {
	b := &branch{server: srv, loop: loop}
	b.admitNext = func() { b.admit(b.nextArrival()) }
	b.resume = func() {
		if b.listener != nil {
			b.listener.Resume()
		}
	}
	return b
}

func (b *branch) start() {
	b.settings = &settings{Config: b.server.config.Listen.Stream, hub: hubs.Get(b.loop), branch: b}
}

func (b *branch) listen() {
	if socket := b.unclaimed.Swap(nil); socket != nil {
		b.listener = newListener(b.settings, socket, b.server.config.Listen)
	}
}

func (b *branch) closeListener() {
	if b.listener != nil {
		_ = b.listener.Close()
	}
}

// acceptOne takes a connection from the listener, unless the server is at its cap.
func (b *branch) acceptOne() error {
	srv, ln := b.server, b.listener
	if !srv.takeSeat() {
		ln.Pause()
		return nil
	}
	fd, peer, err := ln.socket.accept(b.settings.KeepAlive)
	if err != nil {
		srv.freeSeat()
		return err
	}
	srv.accepting.add()
	to, a := b, arrival{fd, peer, ln.accept, b}
	if len(srv.sockets) == 1 {
		to = srv.branches[b.turn]
		b.turn = (b.turn + 1) % len(srv.branches)
	}
	if to == b || !to.invite(a) {
		b.admit(a)
	}
	return nil
}

// invite queues a for the branch's loop, and reports whether that is still open.
func (b *branch) invite(a arrival) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loop.Remote().Deliver(b.admitNext) != nil {
		return false
	}
	b.arrivals.Push(a)
	return true
}

func (b *branch) nextArrival() arrival {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.arrivals.Pop()
}

// admit makes the connection's stream, and hands it to the program.
func (b *branch) admit(a arrival) {
	srv := b.server
	defer srv.accepting.done()
	s, err := newDescriptorStream(b.settings, a.fd, srv.sockets[0].kind, a.peer)
	if err != nil {
		sock.Abandon(a.fd)
		srv.freeSeat()
		b.refused(a.dealer, err)
		return
	}
	s.set(accepted)
	srv.work.add()
	b.accepted.Add(1)
	b.open.Add(1)
	defer b.catchUp(s)
	s.handOver(a.accept)
}

// refused tells the dealer's listener that this loop could not take a connection.
func (b *branch) refused(dealer *branch, err error) {
	if dealer == b {
		b.listener.rest(err)
	} else {
		_ = dealer.loop.Remote().Deliver(func() { dealer.listener.rest(err) })
	}
}

// follow makes s part of the same server as leader, if that has one.
func (s *Stream) follow(leader *Stream) {
	if b := leader.settings.branch; b != nil && s.settings.branch == nil && !s.is(reported) && !leader.is(reported) {
		s.unshareSettings()
		s.settings.branch = b
		b.server.work.add()
		b.catchUp(s)
	}
}

// release is called once a stream of the server has run its Closed callback.
func (b *branch) release(s *Stream) {
	if s.is(accepted) {
		b.open.Add(-1)
		b.server.freeSeat()
	}
	b.server.work.done()
}

// count adds to the server's byte counters.
func (s *Stream) count(d Direction, n int) {
	if s.is(accepted) {
		s.settings.branch.bytes[d.index()].Add(uint64(n))
	}
}

// catchUp tells s how far the shutdown has come.
func (b *branch) catchUp(s *Stream) {
	if b.aborting {
		if !s.bottom().is(ended) {
			b.server.cut.Store(true)
		}
		s.abort(ErrShutdown)
	} else if b.shuttingDown {
		s.set(shutdownDue)
		s.touch()
	}
}

func (b *branch) tellAll() {
	for s := b.settings.hub.newest; s != nil; s = s.older {
		if s.settings.branch == b {
			b.catchUp(s)
		}
	}
}

func (b *branch) shutDown() {
	b.shuttingDown = true
	b.tellAll()
}

func (b *branch) abort() {
	b.aborting = true
	b.tellAll()
}
