package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/eddy/internal/fault"
	"example.com/eddy/internal/sock"
)

// A listenSocket is a bound and listening descriptor.
type listenSocket struct {
	fd       int
	kind     sock.Kind
	addr     net.Addr
	tuneEach bool        // accepted sockets do not get their options from this one
	shared   atomic.Bool // others hold the socket, and may make it blocking

	ipv6      *listenSocket // on the same port, where one socket cannot take both families
	ipv6First bool          // they take turns

	mu     sync.Mutex // a server exports the socket from any goroutine
	made   socketFile // to remove on closing
	closed bool
}

func (s *listenSocket) accept(keepAlive time.Duration) (int, sock.Addr, error) {
	if s.ipv6 == nil {
		return s.acceptOwn(keepAlive)
	}
	first, second := s, s.ipv6
	s.ipv6First = !s.ipv6First
	if s.ipv6First {
		first, second = second, first
	}
	if fd, peer, err := first.acceptOwn(keepAlive); !errors.Is(err, sock.ErrAgain) {
		return fd, peer, err
	}
	return second.acceptOwn(keepAlive)
}

func (s *listenSocket) acceptOwn(keepAlive time.Duration) (int, sock.Addr, error) {
	// Accepting has no flag to keep it from blocking. Once for a batch would not do, since the
	// program's callback may start a child with the socket.
	if s.shared.Load() {
		_ = sock.SetBlocking(s.fd, false)
	}
	fd, peer, err := sock.Accept(s.fd)
	if err == nil && s.tuneEach {
		_ = sock.Tune(fd, keepAlive)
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
	if s.ipv6 != nil {
		_ = s.ipv6.close()
	}
	return sock.Close(s.fd)
}

// openSocket listens on both families if a "tcp" address has no host. OpenBSD and DragonFly need a
// socket for each, where package net settles for IPv4.
func openSocket(network, address string, config ListenConfig) (*listenSocket, error) {
	host, port, _ := net.SplitHostPort(address)
	for triesLeft := 8; ; triesLeft-- {
		socket, err := bindSocket(network, address, config)
		if err != nil || network != "tcp" || host != "" {
			return socket, err
		}
		bound := socket.addr.(*net.TCPAddr)
		if bound.IP.To4() == nil {
			return socket, nil
		}
		socket.ipv6, err = bindSocket("tcp6", ":"+strconv.Itoa(bound.Port), config)
		if !errors.Is(err, syscall.EADDRINUSE) { // any other error is taken to mean that there is no IPv6
			return socket, nil
		}
		_ = socket.close()
		if anyPort := port == "" || port == "0"; !anyPort || triesLeft == 0 {
			return nil, err
		}
	}
}

// bindSocket leaves addresses and their errors to package net, and takes the socket from it.
func bindSocket(network, address string, config ListenConfig) (*listenSocket, error) {
	switch network {
	case "tcp", "tcp4", "tcp6", "unix":
	default:
		return nil, &net.OpError{Op: "listen", Net: network, Err: net.UnknownNetworkError(network)}
	}
	if fault.Enabled && network == "tcp" && fault.Fail(fault.DualStack, -1) != nil {
		network = "tcp4" // what package net falls back to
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
