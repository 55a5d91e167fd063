package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/eddy/internal/sock"
)

// A listenSocket is a bound and listening descriptor.
type listenSocket struct {
	fd       int
	kind     sock.Kind
	addr     net.Addr
	tuneEach bool        // accepted sockets do not get their options from this one
	shared   atomic.Bool // others hold the socket, and may make it blocking

	mu     sync.Mutex // a server exports the socket from any goroutine
	made   socketFile // to remove on closing
	closed bool
}

func (s *listenSocket) accept(keepAlive time.Duration) (int, sock.Addr, error) {
	// Accepting has no flag to keep it from blocking. Once for a batch would not do, since the
	// program's callback may start a child with the socket.
	if s.shared.Load() {
		_ = sock.SetBlocking(s.fd, false)
	}
	fd, peer, err := sock.Accept(s.fd)
	if err == nil && s.tuneEach {
		_ = sock.Tune(fd, keepAlive) // fails only if the peer is gone, which a read shows
	}
	return fd, peer, err
}

func (s *listenSocket) file() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	s.shared.Store(true)
	_ = sock.SetBlocking(s.fd, false)
	f, err := sock.Export(s.fd, "listener")
	if err == nil {
		s.made = socketFile{}
	}
	return f, err
}

func (s *listenSocket) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.made.remove()
	return sock.Close(s.fd)
}

// openSocket leaves addresses and their errors to package net, and takes the socket from it.
func openSocket(network, address string, config ListenConfig) (*listenSocket, error) {
	switch network {
	case "tcp", "tcp4", "tcp6", "unix":
	default:
		return nil, &net.OpError{Op: "listen", Net: network, Err: net.UnknownNetworkError(network)}
	}
	opener := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = config.apply(int(fd), network != "unix") })
		return cmp.Or(controlErr, err)
	}}
	opener.SetMultipathTCP(false)
	original, err := opener.Listen(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	socket, err := duplicateSocket(original, config, nil)
	if err != nil {
		return nil, err
	}
	socket.tuneEach = socket.kind == sock.TCP && !sock.AcceptInherits
	if unix, ok := original.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
		socket.made = findSocketFile(address)
	}
	return socket, nil
}

func adoptSocket(original net.Listener, config ListenConfig) (*listenSocket, error) {
	socket, err := duplicateSocket(original, config, config.apply)
	if err != nil {
		return nil, err
	}
	socket.tuneEach = socket.kind == sock.TCP // some connections are in the backlog already
	socket.shared.Store(true)
	if !config.KeepOriginal {
		if unix, ok := original.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
		_ = original.Close()
	}
	return socket, nil
}

func duplicateSocket(original net.Listener, config ListenConfig, prepare func(fd int, tcp bool) error) (*listenSocket, error) {
	conn, ok := original.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("stream: a %T has no socket to adopt: %w", original, errors.ErrUnsupported)
	}
	fd, err := sock.Duplicate(conn)
	if err != nil {
		return nil, err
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
		return nil, err
	}
	return &listenSocket{fd: fd, kind: kind, addr: original.Addr()}, nil
}
