package packet

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"syscall"

	"example.com/eddy/internal/sock"
)

// SyscallConn gives access to the descriptor, for options that have no method. Only Control works, on
// the loop's goroutine and until Close; Read and Write fail with [errors.ErrUnsupported]. An option also
// applies to datagrams that are still queued.
//
// Do not close the descriptor or read from it. To share the socket, use [Socket.File].
func (s *Socket) SyscallConn() (syscall.RawConn, error) {
	s.assertOwner("Socket.SyscallConn")
	if s.closing {
		return nil, errClosed
	}
	return sock.RawConn(func(f func(fd int)) error {
		return s.set("RawConn.Control", func() error {
			f(s.conn.FD)
			return nil
		})
	}), nil
}

// SetReadBuffer sets the size of the system's buffer for datagrams that have arrived. A larger one
// loses fewer in a burst. Linux silently limits it to net.core.rmem_max.
func (s *Socket) SetReadBuffer(bytes int) error {
	return s.setBuffer("Socket.SetReadBuffer", bytes, sock.Calls.SetReadBuffer)
}

// SetWriteBuffer sets the size of the system's buffer for datagrams that it has yet to transmit. Linux
// silently limits it to net.core.wmem_max.
func (s *Socket) SetWriteBuffer(bytes int) error {
	return s.setBuffer("Socket.SetWriteBuffer", bytes, sock.Calls.SetWriteBuffer)
}

func (s *Socket) setBuffer(call string, bytes int, set func(sock.Calls, *sock.DatagramSocket, int) error) error {
	return s.set(call, func() error {
		if bytes <= 0 {
			return fmt.Errorf("a buffer of %d bytes: %w", bytes, syscall.EINVAL)
		}
		return set(s.shared.calls, &s.conn, min(bytes, math.MaxInt32))
	})
}

// JoinGroup has the socket receive what is sent to a multicast group, at the socket's port and on the
// interface. If that is nil the system chooses one. The socket must listen on all addresses, and from
// then on gets no group that it has not joined itself.
//
// On most systems but Linux, an IPv4 group needs a "udp4" socket.
func (s *Socket) JoinGroup(ifi *net.Interface, group netip.Addr) error {
	return s.setMembership("Socket.JoinGroup", ifi, group.Unmap(), true)
}

// LeaveGroup undoes a JoinGroup with the same arguments. Closing leaves every group.
func (s *Socket) LeaveGroup(ifi *net.Interface, group netip.Addr) error {
	return s.setMembership("Socket.LeaveGroup", ifi, group.Unmap(), false)
}

func (s *Socket) setMembership(call string, ifi *net.Interface, group netip.Addr, member bool) error {
	return s.set(call, func() error {
		switch {
		case s.conn.Unix:
			return errNoMulticast
		case !group.IsMulticast(), group.Zone() != "":
			return &net.AddrError{Err: "not a multicast address without a zone", Addr: group.String()}
		case group.Is6() && !s.conn.IPv6:
			return &net.AddrError{Err: "not a group for an IPv4 socket", Addr: group.String()}
		case member && !s.conn.Wildcard && !s.conn.Local.Addr().IsMulticast():
			return errors.New("a socket that is bound to one address receives no multicast")
		}
		return s.shared.calls.SetMembership(&s.conn, ifi, group, member)
	})
}

// SetMulticastInterface sets the interface by which multicast datagrams leave. With nil, the default,
// the system chooses.
//
// It applies to what is written afterwards, so it first sends what is queued. If the system has no room
// for that, it fails with [ErrFull], and Drained runs when it can be called again.
func (s *Socket) SetMulticastInterface(ifi *net.Interface) error {
	return s.setForOutput("Socket.SetMulticastInterface", func() error { return s.shared.calls.SetMulticastInterface(&s.conn, ifi) })
}

// SetMulticastTTL sets the time to live of multicast datagrams, which IPv6 calls the hop limit. The
// default of 1 keeps them on the local network, and 0 on this machine. It treats queued datagrams as
// [Socket.SetMulticastInterface] does.
func (s *Socket) SetMulticastTTL(ttl uint8) error {
	return s.setForOutput("Socket.SetMulticastTTL", func() error { return s.shared.calls.SetMulticastHops(&s.conn, ttl) })
}

// SetMulticastLoopback sets whether the socket's multicast datagrams also reach members on this machine,
// as they do by default. On Windows it sets instead whether the socket receives this machine's. It
// treats queued datagrams as [Socket.SetMulticastInterface] does.
func (s *Socket) SetMulticastLoopback(on bool) error {
	return s.setForOutput("Socket.SetMulticastLoopback", func() error { return s.shared.calls.SetMulticastLoopback(&s.conn, on) })
}

var errNoMulticast = fmt.Errorf("multicast is for UDP: %w", errors.ErrUnsupported)

// setForOutput sets a multicast option that must not apply to what was written before.
func (s *Socket) setForOutput(call string, set func() error) error {
	return s.set(call, func() error {
		if s.conn.Unix {
			return errNoMulticast
		}
		s.remote.collect()
		s.flush()
		if s.output.len() > 0 {
			return ErrFull
		}
		return set()
	})
}

func (s *Socket) set(call string, set func() error) error {
	s.assertOwner(call)
	if s.closing {
		return errClosed
	}
	return s.opError("set", set())
}
