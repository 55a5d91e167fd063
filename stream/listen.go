package stream

import (
	"cmp"
	"context"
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

	// RetryDelay is how long accepting rests after a failure. The default is 100 ms.
	RetryDelay time.Duration

	// MaxAccepts is how many connections are accepted in one iteration. The default is 64.
	MaxAccepts int

	// Backlog is how many connections may wait to be accepted. The default is the system's largest.
	Backlog int

	// ReusePort lets several listeners share a TCP port, if all ask for it.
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
	return makeListener("Listen", loop, config, func(c ListenConfig) (listenSocket, error) {
		return openSocket(network, address, c)
	})
}

// AdoptListener takes over the socket of a TCP or Unix listener, such as one from
// [net.FileListener], and closes original. If it fails, original stays open.
func AdoptListener(loop *eddy.Loop, original net.Listener, config ListenConfig) (*Listener, error) {
	return makeListener("AdoptListener", loop, config, func(c ListenConfig) (listenSocket, error) {
		return adoptSocket(original, c)
	})
}

func makeListener(call string, loop *eddy.Loop, config ListenConfig, open func(ListenConfig) (listenSocket, error)) (*Listener, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	set, err := newSettings(call, loop, config.Stream)
	if err != nil {
		return nil, err
	}
	socket, err := open(config)
	if err != nil {
		return nil, err
	}
	return newListener(set, socket, config), nil
}

// A listenSocket is a bound and listening descriptor.
type listenSocket struct {
	fd       int
	kind     sock.Kind
	addr     net.Addr
	path     string // a file to remove on closing
	tuneEach bool   // accepted sockets do not get their options from this one
}

func (s listenSocket) close() error {
	if s.path != "" {
		_ = os.Remove(s.path) // first, for once the socket is closed the name may be another's
	}
	return sock.Close(s.fd)
}

// openSocket leaves addresses and their errors to package net, and takes the socket from it.
func openSocket(network, address string, config ListenConfig) (listenSocket, error) {
	switch network {
	case "tcp", "tcp4", "tcp6", "unix":
	default:
		return listenSocket{}, &net.OpError{Op: "listen", Net: network, Err: net.UnknownNetworkError(network)}
	}
	opener := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = config.apply(int(fd), network != "unix") })
		return cmp.Or(controlErr, err)
	}}
	opener.SetMultipathTCP(false)
	original, err := opener.Listen(context.Background(), network, address)
	if err != nil {
		return listenSocket{}, err
	}
	defer original.Close()
	socket, err := duplicateSocket(original, config, nil)
	if err != nil {
		return listenSocket{}, err
	}
	socket.tuneEach = socket.kind == sock.TCP && !sock.AcceptInherits
	if unix, ok := original.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
		if !strings.HasPrefix(address, "@") {
			socket.path = address
		}
	}
	return socket, nil
}

func adoptSocket(original net.Listener, config ListenConfig) (listenSocket, error) {
	socket, err := duplicateSocket(original, config, config.apply)
	if err != nil {
		return listenSocket{}, err
	}
	socket.tuneEach = socket.kind == sock.TCP // some connections are in the backlog already
	if !config.KeepOriginal {
		if unix, ok := original.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
		_ = original.Close()
	}
	return socket, nil
}

func duplicateSocket(original net.Listener, config ListenConfig, prepare func(fd int, tcp bool) error) (listenSocket, error) {
	conn, ok := original.(syscall.Conn)
	if !ok {
		return listenSocket{}, fmt.Errorf("stream: a %T has no socket to adopt: %w", original, errors.ErrUnsupported)
	}
	fd, err := sock.Duplicate(conn)
	if err != nil {
		return listenSocket{}, err
	}
	kind, _, err := sock.Inspect(fd)
	if err == nil {
		err = sock.SetBlocking(fd, false)
	}
	if err == nil && prepare != nil {
		err = prepare(fd, kind == sock.TCP)
	}
	if err == nil && config.Backlog > 0 {
		err = sock.SetBacklog(fd, config.Backlog)
	}
	if err != nil {
		_ = sock.Close(fd)
		return listenSocket{}, err
	}
	return listenSocket{fd: fd, kind: kind, addr: original.Addr()}, nil
}

// apply sets the socket options.
func (c ListenConfig) apply(fd int, tcp bool) error {
	if !tcp {
		if c.ReusePort || c.NoReuseAddr || c.DeferAccept > 0 {
			return fmt.Errorf("ReusePort, NoReuseAddr and DeferAccept are for TCP: %w", errors.ErrUnsupported)
		}
		return nil
	}
	err := sock.Tune(fd, c.Stream.KeepAlive)
	if err == nil && c.ReusePort {
		err = sock.ReusePort(fd)
	}
	if err == nil && c.NoReuseAddr {
		err = sock.NoReuseAddr(fd)
	}
	if err == nil && c.DeferAccept > 0 {
		err = sock.DeferAccept(fd, c.DeferAccept)
	}
	return err
}
