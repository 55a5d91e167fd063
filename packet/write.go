package packet

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// The largest payloads. The length field of IPv4 counts that protocol's header too.
const (
	maxPayload6 = 1<<16 - 1 - 8
	maxPayload4 = maxPayload6 - 20
)

// maxPath is more than the name of a Unix socket has on any system.
const maxPath = 255

// Write is like WriteTo, for the peer of a connected socket.
func (s *Socket) Write(p []byte) (int, error) {
	s.assertOwner("Socket.Write")
	return s.write(p, s.connectedPeer())
}

func (s *Socket) connectedPeer() Peer { return Peer{Addr: s.conn.Remote, Path: s.conn.RemotePath} }

// WriteTo queues a copy of p as one datagram, which may be empty. What one callback writes is sent
// together, before the loop next waits. A connected socket can write only to its own peer.
//
// WriteTo takes all of p or fails, leaving the socket as it was: with [ErrFull], with
// [net.ErrClosed] after Close, or with a [*SendError] for a datagram that could never be sent,
// which matches [syscall.EMSGSIZE] if it is too long. What the system refuses later goes to the
// handler's Error.
func (s *Socket) WriteTo(p []byte, to Peer) (int, error) {
	s.assertOwner("Socket.WriteTo")
	return s.write(p, to)
}

// Buffered returns how much output waits to be sent, as [Config.MaxOutput] counts it.
func (s *Socket) Buffered() int {
	s.assertOwner("Socket.Buffered")
	return s.output.size()
}

func (s *Socket) write(p []byte, to Peer) (int, error) {
	if s.closing {
		return 0, errClosed
	}
	d := sock.Datagram{Bytes: p}
	if err := s.setRoute(&d, to); err != nil {
		return 0, &SendError{to, len(p), err}
	}
	if r := s.remote; r != nil {
		r.lockAndTransfer()
		defer r.publishAndUnlock()
	}
	if !fits(&d, s.output.size(), s.config.MaxOutput) {
		return 0, ErrFull
	}
	s.shared.push(&s.output, &d)
	s.schedule()
	return len(p), nil
}

// setRoute sets the addresses of d, or says why it could never be sent. Any goroutine may call it.
func (s *Socket) setRoute(d *sock.Datagram, to Peer) (err error) {
	if s.conn.Unix {
		return s.setPath(d, to)
	}
	ipv4 := to.Addr.Addr().Unmap().Is4()
	switch {
	case !to.Addr.IsValid() || to.Addr.Port() == 0:
		return errNoAddress
	case !ipv4 && !s.conn.IPv6, to.Local.IsValid() && to.Local.Unmap().Is4() != ipv4:
		return errVersion
	case len(d.Bytes) > maxPayload6, ipv4 && len(d.Bytes) > maxPayload4:
		return syscall.EMSGSIZE
	}
	if d.Peer, err = sock.AddrOf(to.Addr); err != nil {
		return err
	}
	if s.conn.Connected && d.Peer.AddrPort() != s.conn.Remote {
		return net.ErrWriteToConnected
	}
	if !to.Local.IsValid() {
		return nil
	}
	local, err := sock.AddrOf(netip.AddrPortFrom(to.Local, 0))
	if s.conn.Wildcard {
		d.Local = local
	} else if local.AddrPort().Addr() != s.conn.Local.Addr() {
		return errNotLocal
	}
	return err
}

func (s *Socket) setPath(d *sock.Datagram, to Peer) error {
	switch {
	case s.conn.Connected && to != s.connectedPeer():
		return net.ErrWriteToConnected
	case !s.conn.Connected && (to.Path == "" || to != Peer{Path: to.Path}):
		return errNoPath
	case len(to.Path) > maxPath:
		return syscall.ENAMETOOLONG
	case len(d.Bytes) > sock.MaxDatagram:
		return syscall.EMSGSIZE
	}
	d.Path = to.Path
	return nil
}

// flush sends what it can outside a step: whatever the budget, and without running a callback.
func (s *Socket) flush() {
	budget := s.writes
	s.flushing, s.blocked, s.writes = true, false, math.MaxInt
	s.send()
	s.flushing, s.writes = false, budget
}

// send sends queued datagrams until the system would block or the budget is used up.
func (s *Socket) send() {
	if !s.flushing {
		s.reportFailures() // they came first
	}
	for s.output.len() > 0 && !s.blocked && s.writes > 0 {
		if err := s.transmit(min(s.writes, sock.MaxBatch)); err != nil {
			s.sendFailed(err)
		}
	}
}

// transmit sends up to limit datagrams. An error is about the first one left in the queue.
func (s *Socket) transmit(limit int) error {
	batch := s.output.peek(s.shared.batch[:limit])
	n, err := s.shared.io.Send(&s.conn, batch)
	clear(batch)
	s.output.discard(n)
	s.noteDequeued(n)
	if err == nil {
		return nil
	}
	s.peerFull = s.conn.Connected && errors.Is(err, sock.ErrPeerFull)
	if s.peerFull || errors.Is(err, sock.ErrAgain) {
		s.blocked = true
		return nil
	}
	return err
}

// sendFailed deals with a failure to send the first datagram.
func (s *Socket) sendFailed(err error) {
	if s.conn.Connected && !s.conn.Unix {
		// An ICMP error for an earlier datagram fails the next call, once. Only a retry tells
		// that apart from a failure of this datagram.
		again := s.transmit(1)
		if again == nil {
			s.report(s.opError("write", err))
			return
		}
		err = again
	}
	d := s.output.pop()
	s.noteDequeued(1)
	s.report(&SendError{peerOf(&d), len(d.Bytes), err})
}

// noteDequeued records that n datagrams have left the queue.
func (s *Socket) noteDequeued(n int) {
	s.writes -= n
	s.drained = s.output.len() == 0
	if n > 0 && s.closeTimer != nil {
		s.closeTimer.Reset(s.config.CloseTimeout)
	}
}

func (s *Socket) reportDrained() {
	for s.drained {
		s.drained = false
		if s.output.len() == 0 && !s.closing && s.handler.Drained != nil {
			eddy.MeterAs(s.Loop(), s.handler.Drained)
			s.handler.Drained(s)
			s.send()
		}
	}
}
