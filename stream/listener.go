package stream

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// ListenConfig holds a listener's settings. The zero value is the right one for most programs.
type ListenConfig struct {
	// Stream is the configuration of the accepted streams.
	Stream Config

	// OnError is told when accepting fails, as for lack of descriptors. The listener tries again
	// after each RetryDelay, and reports no more until it has caught up with its backlog.
	OnError func(error)

	// Control, as in [net.ListenConfig], is called with each socket before it is bound, and after the other
	// options are set. An error fails the listening. An adopted socket is already bound.
	Control func(network, address string, c syscall.RawConn) error

	// RetryDelay is how long accepting pauses after a failure. The default is 100 ms.
	RetryDelay time.Duration

	// MaxAccepts is how many connections are accepted in one iteration. The default is 64.
	MaxAccepts int

	// Backlog is how many connections may wait to be accepted. The default is the system's largest.
	Backlog int

	// ReusePort lets several listeners share a TCP port, if all ask for it. Each has its own backlog,
	// whose clients the kernel resets when it closes. So closing first accepts them, even past MaxConns or a
	// pause, and the function given to Serve gets them afterwards.
	ReusePort bool

	// NoReuseAddr makes listening on a TCP port fail while connections of an earlier listener are
	// still winding down.
	NoReuseAddr bool

	// DeferAccept keeps a TCP connection in the kernel until its first bytes arrive, or about this
	// long. It needs Linux.
	DeferAccept time.Duration

	// KeepOriginal makes AdoptListener leave the given listener open, for the caller to close.
	KeepOriginal bool
}

func (c ListenConfig) withDefaults() (ListenConfig, error) {
	if min(c.RetryDelay, c.DeferAccept) < 0 || min(c.MaxAccepts, c.Backlog) < 0 {
		return c, errors.New("stream: the fields of ListenConfig must not be negative")
	}
	c.RetryDelay = cmp.Or(c.RetryDelay, 100*time.Millisecond)
	c.MaxAccepts = cmp.Or(c.MaxAccepts, 64)
	var err error
	c.Stream, err = c.Stream.withDefaults()
	return c, err
}

// Listen returns a listener on loop, which accepts nothing until [Listener.Serve]. The network is
// "tcp", "tcp4", "tcp6" or "unix", and the address is as [net.Listen] takes it: with no host, "tcp"
// listens on IPv4 and IPv6, and "tcp6" on IPv6 alone. Looking up a host name blocks the caller.
//
// Accepted TCP connections have no-delay and keep-alive on.
func Listen(loop *eddy.Loop, network, address string, config ListenConfig) (*Listener, error) {
	return makeListener("Listen", loop, config, func(calls sock.Calls, c ListenConfig) (*listenSocket, error) {
		return openSocket(calls, network, address, c)
	})
}

// AdoptListener takes over the socket of a TCP or Unix listener, such as one from
// [net.FileListener], and closes original. If it fails, original stays open.
//
// Others may go on holding the socket. If one makes it blocking, as os/exec does with a file from
// package net, the listener makes it non-blocking again before it accepts.
func AdoptListener(loop *eddy.Loop, original net.Listener, config ListenConfig) (*Listener, error) {
	return makeListener("AdoptListener", loop, config, adopter(original))
}

func adopter(original net.Listener) socketOpener {
	return func(calls sock.Calls, c ListenConfig) (*listenSocket, error) { return adoptSocket(calls, original, c) }
}

func makeListener(call string, loop *eddy.Loop, config ListenConfig, open socketOpener) (*Listener, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	set, err := newSettings(call, loop, config.Stream)
	if err != nil {
		return nil, err
	}
	socket, err := open(set.loopState.calls, config)
	if err != nil {
		return nil, err
	}
	return newListener(set, socket, config), nil
}

// prepare sets the socket options, and then calls Control.
func (c ListenConfig) prepare(calls sock.Calls, network, address string, fd int) error {
	err := c.apply(calls, fd, strings.HasPrefix(network, "tcp"))
	if err == nil && c.Control != nil {
		err = sock.CallControl(c.Control, network, address, fd)
	}
	return err
}

func (c ListenConfig) apply(calls sock.Calls, fd int, tcp bool) error {
	if !tcp {
		if c.ReusePort || c.NoReuseAddr || c.DeferAccept > 0 {
			return fmt.Errorf("ReusePort, NoReuseAddr and DeferAccept are for TCP: %w", errors.ErrUnsupported)
		}
		return nil
	}
	sock.Tune(calls, fd, c.Stream.KeepAlive)
	var err error
	if c.ReusePort {
		err = calls.ReusePort(fd)
	}
	if err == nil && c.NoReuseAddr {
		err = calls.NoReuseAddr(fd)
	}
	if err == nil && c.DeferAccept > 0 {
		err = calls.DeferAccept(fd, c.DeferAccept)
	}
	return err
}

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

	release func() // the hold that it has while its server is at its cap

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
	if ln.config.ReusePort && ln.accept != nil && !ln.settings.loopState.closed && !ln.socket.exported.Load() {
		ln.acceptBacklog()
	}
	return ln.socket.close()
}

// acceptBacklog takes the clients that are waiting, and posts them, since Close must not run a callback.
func (ln *Listener) acceptBacklog() {
	const most = 1 << 16 // more than a backlog holds, and a bound while clients keep coming

	shard := ln.settings.shard
	for range most {
		conn, err := ln.take()
		if errors.Is(err, syscall.ECONNABORTED) {
			continue
		}
		if err != nil {
			if shard != nil && !errors.Is(err, sock.ErrAgain) {
				shard.failed.Add(1)
			}
			return
		}
		if err := ln.io.Loop().Remote().Deliver(func() { conn.open(ln.settings) }); err != nil {
			sock.ResetAndClose(ln.socket.calls, conn.fd)
			return
		}
		if shard != nil {
			shard.server.conns.Add(1)
			shard.server.accepting.add()
		}
	}
}

// File returns a duplicate of the listening socket, to pass to another process. From then on Close
// leaves a Unix socket's file in place. On OpenBSD and DragonFly a listener on both IPv4 and IPv6 has
// two sockets, and this is the one for IPv4; to pass both on, listen on "tcp4" and on "tcp6".
func (ln *Listener) File() (*os.File, error) {
	ln.io.Loop().AssertOwner("Listener.File")
	return ln.socket.file()
}

// SyscallConn gives access to the listening socket, as [Stream.SyscallConn] does. Where the listener has
// two sockets, Control calls its function for each. That function must not use the listener.
func (ln *Listener) SyscallConn() (syscall.RawConn, error) {
	return sock.RawConn(ln.socket.control), nil
}

// update derives the watchers from the listener's state.
func (ln *Listener) update() {
	if ln.release != nil && (ln.closed || !ln.paused) {
		ln.release()
		ln.release = nil
	}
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
		reserved := shard.server.reserveConn()
		if !reserved {
			ln.Pause()
			ln.release = ln.io.Loop().Hold() // it is still serving
			return nil
		}
	}
	conn, err := ln.take()
	if err != nil {
		if shard != nil {
			shard.server.releaseConn()
		}
		return err
	}
	if shard != nil {
		shard.assign(conn)
	} else {
		conn.open(ln.settings)
	}
	return nil
}

// take accepts a connection, and chooses the function that gets it.
func (ln *Listener) take() (acceptedConn, error) {
	accept := ln.latestAccept()
	if accept == nil {
		return acceptedConn{}, sock.ErrAgain
	}
	fd, peer, err := ln.socket.accept(ln.settings.KeepAlive)
	if newer := ln.latestAccept(); newer != nil { // another goroutine may have called Serve before this client came
		accept = newer
	}
	return acceptedConn{fd, peer, ln, accept}, err
}

// latestAccept differs from ln.accept while a post from [Server.Serve] is on its way to the loop.
func (ln *Listener) latestAccept() func(*Stream) {
	if shard := ln.settings.shard; shard != nil {
		return *shard.server.accept.Load()
	}
	return ln.accept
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
		defer set.shard.finishAccept(s)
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
	if shard := ln.settings.shard; shard != nil {
		shard.failed.Add(1)
	}
	ln.unwatch()
	ln.retry.Start(ln.config.RetryDelay)
	ln.update()
	if !ln.failing && ln.config.OnError != nil {
		ln.failing = true
		eddy.MeterAs(ln.io.Loop(), ln.config.OnError)
		ln.config.OnError(&net.OpError{Op: "accept", Net: ln.Addr().Network(), Addr: ln.Addr(), Err: err})
	}
}
