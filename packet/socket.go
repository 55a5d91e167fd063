package packet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A Socket sends and receives datagrams. It keeps its loop alive until it has closed.
type Socket struct {
	// A socket is open, then closing while it sends what is queued, and then ended. The program's
	// calls only change these fields and ask for a step. Steps make the system calls and run the
	// callbacks, and finishStep derives from the fields what to wait for.

	io      eddy.IO // active until the socket has ended
	shared  *loopState
	handler *Handler
	config  Config
	udp     sock.UDP

	output      *datagramQueue
	undelivered *datagramQueue // the rest of a batch that was interrupted, as by Pause

	iteration     uint64 // the loop iteration that the budget is for
	reads, writes int    // the budget: how many more datagrams may move

	closeTimer *eddy.Timer // while closing waits for room
	unsent     int         // failed sends that could not be reported to Error
	err        error       // the first thing that went wrong, for Closed

	stepping bool
	paused   bool
	blocked  bool // the system has no room for output
	drained  bool // Drained is due
	closing  bool // stays set when the socket has ended
	ended    bool
	reported bool // Closed has run
}

// SetHandler replaces the socket's handler. The handler must not be changed while a socket has it.
//
// If the socket has ended and no Closed callback has run yet, h.Closed runs, unless the loop has begun
// to close.
func (s *Socket) SetHandler(h *Handler) {
	s.assertOwner("Socket.SetHandler")
	s.handler = cmp.Or(h, &noHandler)
	s.schedule()
	if s.ended && !s.reported && !s.shared.closed && !s.io.Pending() {
		s.shared.sockets.Add(s)
		s.io.Feed(0)
	}
}

// Pause stops reading until Resume, from the very next datagram. Those that arrive meanwhile wait
// in the system's buffer, or are dropped once that is full. Sending goes on.
func (s *Socket) Pause() {
	s.assertOwner("Socket.Pause")
	s.paused = true
	s.schedule()
}

// Resume undoes Pause.
func (s *Socket) Resume() {
	s.assertOwner("Socket.Resume")
	s.paused = false
	s.schedule()
}

// SetPriority changes the priority of the socket's callbacks.
func (s *Socket) SetPriority(p eddy.Priority) {
	s.assertOwner("Socket.SetPriority")
	if s.io.Pending() {
		defer s.io.Feed(s.io.Clear())
	}
	s.io.SetPriority(p)
}

// LocalAddr returns the address that the socket is bound to. Any goroutine may call it.
func (s *Socket) LocalAddr() netip.AddrPort { return s.udp.Local }

// RemoteAddr returns the peer of a connected socket, and otherwise the zero value. Any goroutine
// may call it.
func (s *Socket) RemoteAddr() netip.AddrPort { return s.udp.Remote }

// Loop returns the socket's loop. Any goroutine may call it.
func (s *Socket) Loop() *eddy.Loop { return s.io.Loop() }

func (s *Socket) assertOwner(call string) { s.Loop().AssertOwner(call) }

// schedule asks for a step, which comes before the loop next waits.
func (s *Socket) schedule() {
	if !s.stepping && !s.ended && !s.io.Pending() {
		s.io.Feed(0)
	}
}

func (s *Socket) step(events eddy.Events) {
	if s.ended {
		s.reportClosed()
		return
	}
	if events&eddy.Failed != 0 {
		s.end(s.io.Err())
		return
	}
	s.stepping = true
	defer s.finishStep() // also if a callback panics
	if s.iteration != s.Loop().Iterations() {
		s.resetBudget()
	}
	if events&eddy.Write != 0 {
		s.blocked = false
	}
	s.deliverHeld()
	s.send()
	for more := events&eddy.Read != 0; more && s.reading() && s.undelivered.len() == 0 && s.reads > 0; {
		more = s.receive()
		s.send()
	}
	s.reportDrained()
	if s.closing {
		s.continueClose()
	}
}

func (s *Socket) resetBudget() {
	s.iteration, s.reads, s.writes = s.Loop().Iterations(), s.config.MaxRead, s.config.MaxWrite
}

// finishStep updates the interest in the descriptor, and schedules another step if work remains.
func (s *Socket) finishStep() {
	s.stepping = false
	if s.ended {
		return
	}
	s.shared.reclaim(&s.output)
	s.shared.reclaim(&s.undelivered)
	var interest eddy.Events
	if s.reading() {
		interest |= eddy.Read
	}
	if s.output != nil {
		interest |= eddy.Write
	}
	s.io.Modify(interest)
	if s.undelivered != nil && s.reading() || s.drained || s.closing && s.closeTimer == nil {
		s.schedule()
	}
}

// Close sends what is queued, closes the socket, and calls Closed. It returns at once, and from then
// on only Closed runs. It gives up after [Config.CloseTimeout] in which no output moved. Closing
// again does nothing.
//
// Closing the loop closes its sockets too, the oldest first. Each sends what it can without
// waiting, and then its Closed runs.
func (s *Socket) Close() {
	s.assertOwner("Socket.Close")
	s.closing = true
	s.schedule()
}

func (s *Socket) continueClose() {
	switch {
	case s.output.len() == 0:
		s.end(nil)
	case s.closeTimer == nil:
		s.closeTimer = s.Loop().After(s.config.CloseTimeout, s.closeTimedOut)
	}
}

// closeTimedOut tries to send once more, since the loop may not have seen that there is room.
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
	wasClosing := s.closing
	s.closing, s.blocked, s.writes = true, false, math.MaxInt
	s.send()
	if wasClosing && s.output.len() == 0 {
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
	closeErr := s.shared.calls.Close(s.udp.FD)
	s.err = cmp.Or(s.err, cause, closeErr)
	if lost := s.unsent + s.output.len(); lost > 0 {
		s.err = &UnsentError{lost, s.err}
	}
	s.shared.reclaim(&s.output)
	s.output, s.undelivered = nil, nil
	s.reportClosed()
}

func (s *Socket) reportClosed() {
	s.shared.sockets.Delete(s)
	closed := s.handler.Closed
	s.handler = &noHandler
	if closed != nil {
		s.reported = true
		eddy.Attribute(s.Loop(), closed)
		closed(s, s.err)
	}
}

var (
	// ErrFull means that a write would exceed [Config.MaxOutput]. The socket stays open, and
	// Drained runs when there is room.
	ErrFull = errors.New("packet: unsent output has reached Config.MaxOutput")

	// ErrCloseTimeout matches [os.ErrDeadlineExceeded].
	ErrCloseTimeout = fmt.Errorf("packet: no output moved within Config.CloseTimeout: %w", os.ErrDeadlineExceeded)
)

var (
	errClosed    = fmt.Errorf("packet: %w", net.ErrClosed)
	errNoAddress = errors.New("the peer needs an address and a port")
	errNotLocal  = errors.New("the socket is bound to another address than Peer.Local")
	errVersion   = errors.New("the peer's IP version is not that of the local address")
)

// A SendError says that one datagram was not sent. It has no effect on the others.
type SendError struct {
	To    Peer
	Bytes int // its length
	Err   error
}

func (e *SendError) Error() string {
	return fmt.Sprintf("packet: send %d bytes to %v: %v", e.Bytes, e.To.Addr, e.Err)
}

// Unwrap returns why the datagram was not sent.
func (e *SendError) Unwrap() error { return e.Err }

// An UnsentError says that a socket ended without having sent all that was written to it.
type UnsentError struct {
	// Datagrams is how many were still queued, or had failed with no Error callback to report it to.
	Datagrams int
	Err       error
}

func (e *UnsentError) Error() string {
	return fmt.Sprintf("%v (%d datagrams unsent)", e.Err, e.Datagrams)
}

// Unwrap returns the first thing that went wrong.
func (e *UnsentError) Unwrap() error { return e.Err }
