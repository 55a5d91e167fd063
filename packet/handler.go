package packet

import (
	"cmp"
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
	// the system refused. It matches syscall.ENOBUFS if a Unix socket that is not connected would have
	// had to wait for a peer to read, which would hold up its other peers.
	//
	// Any other is a *net.OpError. On a connected socket that is usually an ICMP error for an
	// earlier datagram, such as syscall.ECONNREFUSED for a closed port. Such errors appear when the
	// socket next reads or sends, and some are never reported.
	Error func(s *Socket, err error)

	// Closed runs exactly once, last, when the port is free again. The error is nil after Close,
	// and eddy.ErrClosed if the loop closed first. It is an *UnsentError if output was lost. If the
	// socket ends while its handler has no Closed, the first later handler with a Closed gets the call.
	// See [Socket.File] for the one case in which lost input is an error.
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

	// Path takes the place of both on a Unix socket. It is empty if the sender has no name, and so cannot
	// be answered.
	Path string
}

func peerOf(d *sock.Datagram) Peer { return Peer{d.Peer.AddrPort(), d.Local.AddrPort().Addr(), d.Path} }

func (s *Socket) reading() bool { return !s.paused && !s.closing && s.handler.Data != nil }

func (s *Socket) mayDeliver() bool { return s.reading() && s.reads > 0 }

// hasInputToDeliver reports whether Data is due datagrams that have left the system's buffer.
func (s *Socket) hasInputToDeliver() bool { return s.reading() && len(s.batch)+s.undelivered.len() > 0 }

// receive delivers one batch, and reports whether there may be another.
func (s *Socket) receive() bool {
	var err error
	s.batch, err = s.shared.io.Receive(&s.conn, s.reads, s.config.MaxSize)
	defer s.holdBatch()
	for len(s.batch) > 0 && s.mayDeliver() {
		d := &s.batch[0]
		s.batch = s.batch[1:]
		s.deliver(d)
	}
	if err != nil && !errors.Is(err, sock.ErrAgain) {
		s.report(s.opError("read", err))
	}
	return err == nil
}

// holdBatch copies what was not delivered, since the next socket will use the same memory.
func (s *Socket) holdBatch() {
	for i := range s.batch {
		s.shared.push(&s.undelivered, &s.batch[i])
	}
	s.batch = nil
}

func (s *Socket) deliverHeld() {
	for s.undelivered.len() > 0 && s.mayDeliver() {
		d := s.undelivered.pop()
		s.deliver(&d)
	}
}

func (s *Socket) deliver(d *sock.Datagram) {
	s.reads--
	n := min(len(d.Bytes), s.config.MaxSize) // as the capacity too, or an append would run into the next datagram
	eddy.MeterAs(s.Loop(), s.handler.Data)
	s.handler.Data(s, Datagram{d.Bytes[:n:n], peerOf(d), d.Truncated || n < len(d.Bytes)})
}

// report passes a failure to Error. If that cannot run, a lost datagram is counted for Closed.
func (s *Socket) report(err error) {
	switch {
	case s.flushing:
		s.failures = append(s.failures, err)
	case !s.closing && s.handler.Error != nil:
		eddy.MeterAs(s.Loop(), s.handler.Error)
		s.handler.Error(s, err)
	case errors.As(err, new(*SendError)):
		s.unsent++
		s.err = cmp.Or(s.err, err)
	}
}

// reportFailures reports those that happened inside the program's calls.
func (s *Socket) reportFailures() {
	for n := len(s.failures); n > 0; n-- {
		err := s.failures[0]
		s.failures = s.failures[1:]
		s.report(err)
	}
}

func (s *Socket) network() string {
	if s.conn.Unix {
		return "unixgram"
	}
	return "udp"
}

// opError returns nil if err is nil.
func (s *Socket) opError(op string, err error) error {
	if err == nil {
		return nil
	}
	failure := &net.OpError{Op: op, Net: s.network(), Source: s.netAddr(s.conn.Local, s.conn.LocalPath), Err: err}
	if s.conn.Connected {
		failure.Addr = s.netAddr(s.conn.Remote, s.conn.RemotePath)
	}
	return failure
}

func (s *Socket) netAddr(addr netip.AddrPort, path string) net.Addr {
	switch {
	case !s.conn.Unix:
		return net.UDPAddrFromAddrPort(addr)
	case path == "":
		return nil
	}
	return &net.UnixAddr{Name: path, Net: s.network()}
}
