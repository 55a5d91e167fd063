package stream

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/eddy/internal/sock"
)

// A listenSocket is a bound and listening descriptor.
type listenSocket struct {
	calls    sock.Calls
	fd       int
	kind     sock.Kind
	addr     net.Addr
	tuneEach bool        // accepted sockets do not get their options from this one
	exported atomic.Bool // another process may go on with the backlog
	shared   atomic.Bool // others hold the socket, and may make it blocking

	ipv6      *listenSocket // on the same port, where one socket cannot take both families
	ipv6First bool          // they take turns

	mu     sync.Mutex      // a server exports the socket from any goroutine
	made   sock.SocketFile // to remove on closing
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
	locked := s.mu.TryLock() // so that nobody shares the socket during the call
	if locked {
		defer s.mu.Unlock()
	}
	// Accepting has no flag to keep it from blocking. Once for a batch would not do, since the
	// program's callback may start a child with the socket.
	shared := !locked || s.shared.Load()
	if shared {
		_ = s.calls.SetBlocking(s.fd, false)
	}
	fd, peer, err := s.calls.Accept(s.fd, shared)
	if err == nil && s.tuneEach {
		sock.Tune(s.calls, fd, keepAlive)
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
	_ = s.calls.SetBlocking(s.fd, false)
	f, err := s.calls.Export(s.fd, "listener")
	if err == nil {
		s.made = sock.SocketFile{}
		s.exported.Store(true)
	}
	return f, err
}

// control calls f with each descriptor.
func (s *listenSocket) control(f func(fd int)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.shared.Store(true) // f may make a duplicate
	f(s.fd)
	if s.ipv6 != nil {
		return s.ipv6.control(f)
	}
	return nil
}

func (s *listenSocket) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.made.Remove()
	if s.ipv6 != nil {
		_ = s.ipv6.close()
	}
	return s.calls.Close(s.fd)
}

type socketOpener func(sock.Calls, ListenConfig) (*listenSocket, error)

// openSocket listens on both families if a "tcp" address has no host. OpenBSD and DragonFly need a
// socket for each, where package net settles for IPv4.
func openSocket(calls sock.Calls, network, address string, config ListenConfig) (*listenSocket, error) {
	host, port, _ := net.SplitHostPort(address)
	for triesLeft := 8; ; triesLeft-- {
		socket, err := bindSocket(calls, network, address, config)
		if err != nil || network != "tcp" || host != "" {
			return socket, err
		}
		bound := socket.addr.(*net.TCPAddr)
		if bound.IP.To4() == nil {
			return socket, nil
		}
		socket.ipv6, err = bindSocket(calls, "tcp6", ":"+strconv.Itoa(bound.Port), config)
		if !errors.Is(err, syscall.EADDRINUSE) { // any other error is taken to mean that there is no IPv6
			return socket, nil
		}
		_ = socket.close()
		if anyPort := port == "" || port == "0"; !anyPort || triesLeft == 0 {
			return nil, err
		}
	}
}

func bindSocket(calls sock.Calls, network, address string, config ListenConfig) (*listenSocket, error) {
	s := &listenSocket{calls: calls, kind: sock.Unix}
	switch network {
	case "tcp", "tcp4", "tcp6":
		s.kind, s.tuneEach = sock.TCP, !sock.AcceptInherits
	case "unix":
	default:
		return nil, &net.OpError{Op: "listen", Net: network, Err: net.UnknownNetworkError(network)}
	}
	var err error
	s.fd, s.addr, err = calls.Listen(network, address, func(network, address string, fd int) error {
		return config.prepare(calls, network, address, fd)
	})
	if err != nil {
		return nil, err
	}
	s.shared.Store(config.Control != nil) // it may have made a duplicate
	if s.kind == sock.Unix {
		s.made = calls.FindSocketFile(address)
	}
	return s.finishSetup(config, nil)
}

func adoptSocket(calls sock.Calls, original net.Listener, config ListenConfig) (*listenSocket, error) {
	conn, ok := original.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("stream: a %T has no socket to adopt: %w", original, errors.ErrUnsupported)
	}
	fd, err := calls.Duplicate(conn)
	if err != nil {
		return nil, err
	}
	kind, _, err := calls.Inspect(fd)
	if err == nil {
		err = config.prepare(calls, controlNetwork(original.Addr()), original.Addr().String(), fd)
	}
	s := &listenSocket{calls: calls, fd: fd, kind: kind, addr: original.Addr()}
	s.tuneEach = kind == sock.TCP // some connections are in the backlog already
	s.shared.Store(true)
	s, err = s.finishSetup(config, err)
	if err == nil && !config.KeepOriginal {
		if unix, ok := original.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
		_ = original.Close()
	}
	return s, err
}

// finishSetup closes the socket if that fails, or if err says that its setup already has.
func (s *listenSocket) finishSetup(config ListenConfig, err error) (*listenSocket, error) {
	if err == nil {
		err = s.calls.SetBlocking(s.fd, false)
	}
	if err == nil && config.Backlog > 0 {
		err = s.calls.SetBacklog(s.fd, config.Backlog)
	}
	if err != nil {
		_ = s.close()
		return nil, err
	}
	return s, nil
}
