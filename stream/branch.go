package stream

import (
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A branch is a server's part on one loop. Other goroutines only read its counters.
type branch struct {
	server   *Server
	loop     *eddy.Loop
	settings *settings
	listener *Listener // nil if another loop deals to this one
	dealt    int

	shuttingDown, aborting bool

	open  atomic.Int64
	bytes [2]atomic.Uint64 // read, written
}

func (b *branch) start(index int) {
	b.settings = &settings{Config: b.server.config.Listen.Stream, hub: hubs.Get(b.loop), branch: b}
	if index < len(b.server.sockets) {
		b.listener = newListener(b.settings, b.server.sockets[index], b.server.config.Listen)
	}
}

// acceptOne takes a connection from the listener, unless the server is at its cap.
func (b *branch) acceptOne() error {
	srv, ln := b.server, b.listener
	if !srv.reserve() {
		ln.Pause()
		return nil
	}
	fd, peer, err := ln.socket.accept(b.settings.KeepAlive)
	if err != nil {
		srv.unreserve()
		return err
	}
	srv.accepted.Add(1)
	srv.work.Add(1)
	to, accept := b, ln.accept
	if len(srv.sockets) == 1 {
		to = srv.branches[b.dealt]
		b.dealt = (b.dealt + 1) % len(srv.branches)
	}
	if to == b || b.deal(to, fd, peer, accept) != nil {
		return b.admit(fd, peer, accept)
	}
	return nil
}

func (b *branch) deal(to *branch, fd int, peer sock.Addr, accept func(*Stream)) error {
	return to.loop.Remote().Deliver(func() {
		if err := to.admit(fd, peer, accept); err != nil {
			_ = b.loop.Remote().Deliver(func() { b.listener.rest(err) })
		}
	})
}

func (b *branch) uncap() { b.listener.Resume() }

func (b *branch) admit(fd int, peer sock.Addr, accept func(*Stream)) error {
	s, err := newDescriptorStream(b.settings, fd, b.server.sockets[0].kind, peer)
	if err != nil {
		_ = sock.Close(fd)
		b.server.unreserve()
		b.server.finishWork()
		return err
	}
	s.set(accepted)
	b.open.Add(1)
	defer b.catchUp(s)
	accept(s)
	return nil
}

// follow makes s part of the same server as leader, if that has one.
func (s *Stream) follow(leader *Stream) {
	if b := leader.settings.branch; b != nil && s.settings.branch == nil && !s.is(reported) && !leader.is(reported) {
		s.unshareSettings()
		s.settings.branch = b
		b.server.work.Add(1)
		b.catchUp(s)
	}
}

// release is called once a stream of the server has run its Closed callback.
func (b *branch) release(s *Stream) {
	if s.is(accepted) {
		b.open.Add(-1)
		b.server.unreserve()
	}
	b.server.finishWork()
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
	if b.listener != nil {
		_ = b.listener.Close()
	}
	b.shuttingDown = true
	b.tellAll()
}

func (b *branch) abort() {
	b.aborting = true
	b.tellAll()
}
