package stream

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"example.com/eddy/internal/sock"
)

var (
	errNoDescriptor = fmt.Errorf("stream: a pair has no descriptor: %w", errors.ErrUnsupported)
	errNotTCP       = fmt.Errorf("stream: the option is for TCP: %w", errors.ErrUnsupported)
	errDialing      = fmt.Errorf("stream: a dial has no socket before Connected; use DialConfig.Control: %w", syscall.ENOTCONN)
)

// SyscallConn gives access to the descriptor of the stream, or of the lowest stream beneath it, for options
// that have no method here. The result belongs to the loop's goroutine. Only its Control is supported,
// whose function must not read, write or close the descriptor.
//
// It fails for a pair, before a dial has connected, and once the descriptor is closed.
func (s *Stream) SyscallConn() (syscall.RawConn, error) {
	if _, err := s.descriptor("Stream.SyscallConn"); err != nil {
		return nil, err
	}
	return sock.RawConn(func(f func(int)) error {
		fd, err := s.descriptor("Control of Stream.SyscallConn")
		if err == nil {
			f(fd)
		}
		return err
	}), nil
}

// SetNoDelay with false lets TCP hold small segments back, by Nagle's algorithm. The default is true. It
// fails as [Stream.SyscallConn] does, and for a stream that is not over TCP.
func (s *Stream) SetNoDelay(noDelay bool) error {
	fd, err := s.tcpSocket("Stream.SetNoDelay")
	if err != nil {
		return err
	}
	return s.calls().SetNoDelay(fd, noDelay)
}

// SetKeepAlive changes [Config.KeepAlive] for this stream. As there, zero is the default and a negative
// period turns the probes off. It fails as [Stream.SetNoDelay] does.
func (s *Stream) SetKeepAlive(period time.Duration) error {
	fd, err := s.tcpSocket("Stream.SetKeepAlive")
	if err != nil {
		return err
	}
	period = cmp.Or(period, defaultKeepAlive)
	if err := s.calls().SetKeepAlive(fd, period); err != nil {
		return err
	}
	for layer := s.bottom(); layer != nil; layer = layer.above() {
		layer.ownSettings().KeepAlive = period
	}
	return nil
}

func (s *Stream) descriptor(call string) (int, error) {
	s.assertOwner(call)
	switch bottom := s.bottom(); {
	case bottom.io.Active():
		return bottom.io.FD(), nil
	case bottom.transport() != nil:
		return 0, errNoDescriptor
	case bottom.phase == connecting:
		return 0, errDialing
	}
	return 0, errClosed
}

func (s *Stream) tcpSocket(call string) (int, error) {
	fd, err := s.descriptor(call)
	if err == nil && s.bottom().kind != sock.TCP {
		return 0, errNotTCP
	}
	return fd, err
}

// controlNetwork names the network of addr as a Control function expects it, with the family.
func controlNetwork(addr net.Addr) string {
	switch tcp, ok := addr.(*net.TCPAddr); {
	case !ok:
		return addr.Network()
	case tcp.IP.To4() != nil:
		return "tcp4"
	}
	return "tcp6"
}

// SetRemoteAddr replaces what RemoteAddr returns, in every layer of the stream, as when a PROXY header has
// named the real client. Nil restores the peer's own address.
func (s *Stream) SetRemoteAddr(addr net.Addr) {
	s.assertOwner("Stream.SetRemoteAddr")
	SetValue(s.bottom(), &replacedAddr{addr})
}

type replacedAddr struct{ net.Addr }

// RemoteAddr returns the peer's address, or nil if there is none. That of a TCP peer is a
// [*net.TCPAddr], and is still known after the stream has closed.
func (s *Stream) RemoteAddr() net.Addr {
	s.assertOwner("Stream.RemoteAddr")
	switch bottom, replaced := s.bottom(), Value[replacedAddr](s); {
	case replaced != nil && replaced.Addr != nil:
		return replaced.Addr
	case bottom.peer.IsValid():
		return net.TCPAddrFromAddrPort(bottom.peer.AddrPort())
	case bottom.io.Active():
		return s.calls().RemoteAddr(bottom.io.FD())
	}
	return nil
}

// LocalAddr returns the stream's own address, or nil if it has none or has closed.
func (s *Stream) LocalAddr() net.Addr {
	s.assertOwner("Stream.LocalAddr")
	if bottom := s.bottom(); bottom.io.Active() {
		return s.calls().LocalAddr(bottom.io.FD())
	}
	return nil
}

// IsFile reports whether the stream is over a pipe, a terminal or a file, and not over a connection.
func (s *Stream) IsFile() bool {
	s.assertOwner("Stream.IsFile")
	return !s.bottom().kind.IsSocket()
}
