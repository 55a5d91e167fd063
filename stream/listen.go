package stream

import (
	"cmp"
	"errors"
	"fmt"
	"net"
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

	// RetryDelay is how long accepting pauses after a failure. The default is 100 ms.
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
	return makeListener("AdoptListener", loop, config, func(calls sock.Calls, c ListenConfig) (*listenSocket, error) {
		return adoptSocket(calls, original, c)
	})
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

// apply sets the socket options.
func (c ListenConfig) apply(calls sock.Calls, fd int, tcp bool) error {
	if !tcp {
		if c.ReusePort || c.NoReuseAddr || c.DeferAccept > 0 {
			return fmt.Errorf("ReusePort, NoReuseAddr and DeferAccept are for TCP: %w", errors.ErrUnsupported)
		}
		return nil
	}
	_ = calls.Tune(fd, c.Stream.KeepAlive)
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
