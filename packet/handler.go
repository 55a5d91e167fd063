package packet

import (
	"errors"
	"net"
	"net/netip"

	"example.com/eddy"

	"example.com/eddy/internal/sock"
)

// A Handler holds a socket's callbacks, any of which may be nil. Many sockets can share one. For
// per-socket state, use closures or method values.
type Handler struct {
	// Data runs for each datagram that arrives. Without it the socket does not read.
	Data func(s *Socket, d Datagram)

	// Drained runs when sending has emptied the queue.
	Drained func(s *Socket)

	// Error runs for a failure that leaves the socket open. A *SendError is a queued datagram that
	// the system refused.
	//
	// Any other is a *net.OpError. On a connected socket that is usually an ICMP error for an
	// earlier datagram, such as syscall.ECONNREFUSED for a closed port. Such errors appear when the
	// socket next reads or sends, and some are never reported.
	Error func(s *Socket, err error)

	// Closed runs exactly once, last, when the port is free again. The error is nil after Close,
	// and eddy.ErrClosed if the loop closed first. It is an *UnsentError if output was lost. If the
	// socket ends while its handler has no Closed, the first later handler with a Closed gets the call.
	Closed func(s *Socket, err error)
}

var noHandler Handler

// A Datagram is one received message.
type Datagram struct {
	// Bytes may be empty. They are borrowed until the callback returns, and may be changed in place.
	Bytes []byte

	// From is the sender. To answer, now or later, pass it to [Socket.WriteTo].
	From Peer

	// Truncated says that the message was longer than [Config.MaxSize], and the rest is lost.
	Truncated bool
}

// A Peer is the other end of an exchange. It can be kept, compared and used as a map's key.
//
// In a received one, an IPv4 address is never mapped into IPv6, and a zone is an interface's number.
// A zone's name works for sending too, but is looked up each time.
type Peer struct {
	Addr netip.AddrPort

	// Local is the address at which the peer reached a socket that listens on all of them. It is
	// the one to send from, for most peers ignore an answer from any other. If it is zero the
	// system chooses, as it must after a multicast.
	//
	// On Unix systems other than Linux, an empty datagram is always sent as if Local were zero.
	Local netip.Addr
}

func peerOf(r *sock.Route) Peer { return Peer{r.Peer.AddrPort(), r.Local.AddrPort().Addr()} }

func (s *Socket) reading() bool { return !s.paused && !s.closing && s.handler.Data != nil }

// receive delivers one batch, and reports whether there may be another.
func (s *Socket) receive() bool {
	batch, err := s.shared.io.Receive(&s.udp, min(s.reads, sock.MaxBatch), s.config.MaxSize)
	s.reads -= len(batch)
	defer func() { // copy what was not delivered, since the next socket will use the same memory
		for i := range batch {
			s.shared.push(&s.undelivered, &batch[i])
		}
	}()
	for len(batch) > 0 && s.reading() {
		d := &batch[0]
		batch = batch[1:]
		s.deliver(d)
	}
	if err != nil && !errors.Is(err, sock.ErrAgain) {
		s.reportError("read", err)
	}
	return err == nil
}

func (s *Socket) deliverHeld() {
	for s.undelivered.len() > 0 && s.reading() {
		d := s.undelivered.pop()
		s.deliver(&d)
	}
}

func (s *Socket) deliver(d *sock.Datagram) {
	n := len(d.Bytes) // as the capacity too, or an append would run into the next datagram
	eddy.Attribute(s.Loop(), s.handler.Data)
	s.handler.Data(s, Datagram{d.Bytes[:n:n], peerOf(&d.Route), d.Truncated})
}

func (s *Socket) reportsErrors() bool { return !s.closing && s.handler.Error != nil }

// reportError reports a failure in which no datagram was lost.
func (s *Socket) reportError(op string, err error) {
	if !s.reportsErrors() {
		return
	}
	failure := &net.OpError{Op: op, Net: "udp", Source: net.UDPAddrFromAddrPort(s.udp.Local), Err: err}
	if s.udp.Connected {
		failure.Addr = net.UDPAddrFromAddrPort(s.udp.Remote)
	}
	s.callError(failure)
}

func (s *Socket) callError(err error) {
	eddy.Attribute(s.Loop(), s.handler.Error)
	s.handler.Error(s, err)
}
