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
// Closing the loop closes its sockets too, the oldest first. Each sends what it can without
// waiting, and then its Closed runs.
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
		s.closeTimer = s.Loop().After(s.config.CloseTimeout, s.closeTimedOut)
	}
}

// closeTimedOut tries once more, since the loop may not have seen that there is room.
func (s *Socket) closeTimedOut() {
	s.step(eddy.Write)
	if !s.ended && !s.closeTimer.Active() {
		s.end(ErrCloseTimeout)
	}
}

func (s *Socket) closeWithLoop() {
	if s.ended {
		s.io.Stop()
		s.reportClosed()
		return
	}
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
	closeErr := sock.Close(s.udp.FD)
	s.err = cmp.Or(s.err, cause, closeErr)
	if lost := s.unsent + s.output.len(); lost > 0 {
		s.err = &UnsentError{lost, s.err}
	}
	s.hub.reclaim(&s.output)
	s.output, s.held = nil, nil
	s.reportClosed()
}

func (s *Socket) reportClosed() {
	s.hub.remove(s)
	closed := s.handler.Closed
	s.handler = &noHandler
	if closed != nil {
		s.reported = true
		eddy.Attribute(s.Loop(), closed)
		closed(s, s.err)
	}
}
