package stream

import (
	"cmp"
	"errors"
	"net"
	"os"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A Listener accepts connections on a loop. While it is accepting it keeps the loop alive; while it
// is not, clients wait in the kernel's backlog. Closing the loop closes it.
type Listener struct {
	io       eddy.IO
	io6      eddy.IO    // for the socket's ipv6, if it has one
	retry    eddy.Timer // active while accepting backs off after an error
	config   ListenConfig
	settings *settings
	socket   *listenSocket
	accept   func(*Stream)
	startErr error // why the loop last refused to watch the socket

	paused  bool
	failing bool // OnError has been told of this run of errors
	closed  bool
}

func newListener(set *settings, socket *listenSocket, config ListenConfig) *Listener {
	ln := &Listener{config: config, settings: set, socket: socket}
	ln.io.Init(set.loopState.loop, ln.ready)
	ln.io6.Init(set.loopState.loop, ln.ready)
	ln.retry.Init(set.loopState.loop, ln.update)
	set.loopState.listeners.Add(ln)
	return ln
}

// Serve begins accepting, and calls accept with each new stream, which has no handler yet. It
// replaces an earlier function; nil stops accepting. If accept panics, the stream is reset.
func (ln *Listener) Serve(accept func(*Stream)) {
	ln.io.Loop().AssertOwner("Listener.Serve")
	ln.accept = accept
	ln.update()
}

// Pause stops accepting until Resume.
func (ln *Listener) Pause() {
	ln.io.Loop().AssertOwner("Listener.Pause")
	ln.paused = true
	ln.update()
}

// Resume undoes Pause.
func (ln *Listener) Resume() {
	ln.io.Loop().AssertOwner("Listener.Resume")
	ln.paused = false
	ln.update()
}

// Addr returns the address that the listener is bound to. Any goroutine may call it.
func (ln *Listener) Addr() net.Addr { return ln.socket.addr }

// Close stops listening, and removes a Unix socket's file if Listen made it, but no other file that
// has taken its name. Streams that were accepted stay open. Closing again does nothing.
func (ln *Listener) Close() error {
	ln.io.Loop().AssertOwner("Listener.Close")
	if ln.closed {
		return nil
	}
	ln.closed = true
	ln.update()
	ln.settings.loopState.listeners.Delete(ln)
	if shard := ln.settings.shard; shard != nil {
		defer shard.server.accepting.done()
	}
	return ln.socket.close()
}

// File returns a duplicate of the listening socket, to pass to another process. From then on Close
// leaves a Unix socket's file in place. On OpenBSD and DragonFly a listener on both IPv4 and IPv6 has
// two sockets, and this is the one for IPv4; to pass both on, listen on "tcp4" and on "tcp6".
func (ln *Listener) File() (*os.File, error) {
	ln.io.Loop().AssertOwner("Listener.File")
	return ln.socket.file()
}

// update derives the watchers from the listener's state.
func (ln *Listener) update() {
	switch {
	case ln.closed || ln.paused || ln.accept == nil:
		ln.unwatch()
		ln.retry.Stop()
	case !ln.retry.Active():
		if err := ln.watch(); err != nil {
			ln.retry.Start(ln.config.RetryDelay)
			ln.startErr = err
			ln.io.Feed(eddy.Failed)
		}
	}
}

func (ln *Listener) watch() error {
	err := ln.io.Start(ln.socket.fd, eddy.Read)
	if err == nil && ln.socket.ipv6 != nil {
		err = ln.io6.Start(ln.socket.ipv6.fd, eddy.Read)
	}
	return err
}

func (ln *Listener) unwatch() {
	ln.io.Stop()
	ln.io6.Stop()
}

func (ln *Listener) ready(events eddy.Events) {
	if events&eddy.Failed != 0 {
		err := cmp.Or(ln.startErr, ln.io.Err(), ln.io6.Err())
		ln.startErr = nil
		ln.backOff(err)
		return
	}
	for n := 0; n < ln.config.MaxAccepts && ln.io.Active(); n++ {
		err := ln.acceptOne()
		switch {
		case errors.Is(err, sock.ErrAgain):
			ln.failing = false
			return
		case err != nil && !errors.Is(err, syscall.ECONNABORTED):
			ln.backOff(err)
		}
	}
}

// acceptOne takes a connection, unless the listener's server is at its cap.
func (ln *Listener) acceptOne() error {
	shard := ln.settings.shard
	if shard != nil {
		if reserved := shard.server.reserveConn(); !reserved {
			ln.Pause()
			return nil
		}
	}
	fd, peer, err := ln.socket.accept(ln.settings.KeepAlive)
	if err != nil {
		if shard != nil {
			shard.server.releaseConn()
		}
		return err
	}
	conn := acceptedConn{fd, peer, ln, ln.accept}
	if shard != nil {
		if elsewhere := shard.assign(conn); elsewhere {
			return nil
		}
	}
	conn.open(ln.settings)
	return nil
}

// An acceptedConn is a connection that has no stream yet.
type acceptedConn struct {
	fd     int
	peer   sock.Addr
	from   *Listener
	accept func(*Stream)
}

// open makes the stream on the loop of set, and gives it to the program.
func (c acceptedConn) open(set *settings) {
	s, err := newDescriptorStream(set, c.fd, c.from.socket.kind, c.peer)
	if set.shard != nil {
		set.shard.add(s)
		defer set.shard.settle(s)
	}
	if err == nil {
		s.callOutsideStep(c.accept)
		return
	}
	sock.ResetAndClose(set.loopState.calls, c.fd)
	if ln := c.from; ln.settings == set {
		ln.backOff(err)
	} else {
		_ = ln.io.Loop().Remote().Deliver(func() { ln.backOff(err) })
	}
}

// backOff stops accepting for a moment. The usual cause is a lack of descriptors, which leaves the
// listener readable, so trying again at once would spin.
func (ln *Listener) backOff(err error) {
	ln.unwatch()
	ln.retry.Start(ln.config.RetryDelay)
	ln.update()
	if !ln.failing && ln.config.OnError != nil {
		ln.failing = true
		eddy.Attribute(ln.io.Loop(), ln.config.OnError)
		ln.config.OnError(&net.OpError{Op: "accept", Net: ln.Addr().Network(), Addr: ln.Addr(), Err: err})
	}
}
