package packet

import (
	"errors"
	"net"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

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
