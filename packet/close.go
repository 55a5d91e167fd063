package packet

import (
	"cmp"
	"math"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Close sends what is queued, closes the socket, and calls Closed. It returns at once, and from then
// on only Closed runs. It gives up after [Config.CloseTimeout] in which no output moved. Closing
// again does nothing.
//
// Closing the loop closes its sockets too, which then send what they can without waiting.
func (s *Socket) Close() {
	s.assertOwner("Socket.Close")
	s.closing = true
	s.touch()
}

func (s *Socket) carryOnClosing() {
	switch {
	case s.output.len() == 0:
		s.end(nil)
	case s.closeTimer == nil:
		s.closeTimer = s.Loop().After(s.config.CloseTimeout, func() { s.end(ErrCloseTimeout) })
	}
}

func (s *Socket) closeWithLoop() {
	asked := s.closing
	s.closing, s.blocked, s.writes = true, false, math.MaxInt
	s.send()
	if asked && s.output.len() == 0 {
		s.end(nil)
	} else {
		s.end(eddy.ErrClosed)
	}
}

// end releases all that the socket holds, and calls Closed.
func (s *Socket) end(cause error) {
	s.closing, s.ended = true, true
	s.io.Stop()
	if s.closeTimer != nil {
		s.closeTimer.Stop()
	}
	delete(s.hub.sockets, s)
	closeErr := sock.Close(s.udp.FD)
	err := cmp.Or(s.err, cause, closeErr)
	if lost := s.unsent + s.output.len(); lost > 0 {
		err = &UnsentError{lost, err}
	}
	s.hub.reclaim(&s.output)
	closed := s.handler.Closed
	s.output, s.held, s.handler = nil, nil, &noHandler
	if closed != nil {
		closed(s, err)
	}
}
