package packet

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A Socket sends and receives datagrams. It keeps its loop alive until it has closed.
type Socket struct {
	// A socket is open, then closing while it sends what is queued, and then ended. The program's
	// calls only change these fields and ask for a step. Steps run the callbacks and, but for flush and
	// stopCoalescing, move the datagrams. finishStep derives from the fields what to wait for.

	io      eddy.IO // active until the socket has ended
	shared  *loopState
	handler *Handler
	config  Config
	conn    sock.DatagramSocket
	file    *sock.SocketFile // to remove on closing
	remote  *Remote

	output      *datagramQueue
	batch       []sock.Datagram // while Data runs, the rest of what was just received
	undelivered *datagramQueue  // the rest of a batch that was interrupted, as by Pause or the budget
	failures    []error         // those inside the program's calls, where Error may not run

	iteration     uint64 // the loop iteration that the budget is for
	reads, writes int    // the budget: how many more datagrams may move

	retryTimer *eddy.Timer // for a step that no readiness will bring
	closeTimer *eddy.Timer // while closing waits for room
	unsent     int         // failed sends that could not be reported to Error
	err        error       // the first thing that went wrong, for Closed

	stepping bool
	flushing bool // sending inside one of the program's calls
	paused   bool
	blocked  bool // the system has no room for output
	peerFull bool // and will not say when it has
	drained  bool // Drained is due
	exported bool // File has given the socket to another holder
	closeDue bool // Close has been called, and begins once Data has seen what was already received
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

// SetKeepLoopAlive sets whether the open socket keeps [eddy.Loop.Run] from returning, as it does by
// default. One that does not still works for as long as the loop runs. A Close that has output to send
// keeps the loop alive either way.
func (s *Socket) SetKeepLoopAlive(keep bool) {
	s.assertOwner("Socket.SetKeepLoopAlive")
	s.io.SetKeepLoopAlive(keep)
}

// LocalAddr returns the address that a UDP socket is bound to. Any goroutine may call it.
func (s *Socket) LocalAddr() netip.AddrPort { return s.conn.Local }

// RemoteAddr returns the peer of a connected UDP socket, and otherwise the zero value. Any
// goroutine may call it.
func (s *Socket) RemoteAddr() netip.AddrPort { return s.conn.Remote }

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
	for more := events&eddy.Read != 0; more && s.mayDeliver() && s.undelivered.len() == 0 && !s.closeDue; {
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
	if s.closeDue && !s.hasInputToDeliver() {
		s.beginClose()
	}
	s.shared.reclaim(&s.output)
	s.shared.reclaim(&s.undelivered)
	var interest eddy.Events
	if s.reading() {
		interest |= eddy.Read
	}
	if s.output != nil && !s.waitsForPeer() {
		interest |= eddy.Write
	}
	s.io.Modify(interest)
	s.remote.publish()
	switch held := s.hasInputToDeliver(); {
	case held && s.reads > 0, s.drained, len(s.failures) > 0, s.closing && s.closeTimer == nil:
		s.schedule()
	case held:
		s.retryAfter(0)
	case s.waitsForPeer():
		s.retryAfter(peerFullDelay)
	}
}

// peerFullDelay is how often a connected Unix socket tries a peer whose queue is full, on a system that
// has no event for room there.
const peerFullDelay = 5 * time.Millisecond

func (s *Socket) waitsForPeer() bool { return s.blocked && s.peerFull }

// retryAfter asks for a step within the delay, but not in this iteration.
func (s *Socket) retryAfter(delay time.Duration) {
	if s.retryTimer == nil {
		s.retryTimer = new(eddy.Timer)
		s.retryTimer.Init(s.Loop(), func() { s.io.Feed(eddy.Write) })
		s.retryTimer.SetPriority(eddy.MaxPriority) // so that only the socket's own priority counts
		s.retryTimer.SetKeepLoopAlive(false)
	}
	if !s.retryTimer.Active() || s.retryTimer.Remaining() > delay {
		s.retryTimer.Reset(delay)
	}
}

// Close sends what is queued, closes the socket, and calls Closed. It returns at once, and from then
// on only Closed runs. It gives up after [Config.CloseTimeout] in which no output moved. Closing
// again does nothing. After [Socket.File], Data first gets what the socket has already received.
//
// Closing the loop closes its sockets too, the oldest first. Each sends what it can without
// waiting, and then its Closed runs.
func (s *Socket) Close() {
	s.assertOwner("Socket.Close")
	if s.closeDue || s.exported && s.hasInputToDeliver() {
		s.closeDue = true
		s.io.SetKeepLoopAlive(true)
	} else {
		s.beginClose()
	}
	s.schedule()
}

func (s *Socket) beginClose() {
	s.closing, s.closeDue = true, false
	s.remote.seal()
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
	s.beginClose()
	s.flush()
	if wasClosing && s.output.len() == 0 {
		s.end(nil)
	} else {
		s.end(eddy.ErrClosed)
	}
}

// end releases all that the socket holds, and calls Closed.
func (s *Socket) end(cause error) {
	s.beginClose()
	s.ended = true
	s.io.Stop()
	for _, timer := range [...]*eddy.Timer{s.closeTimer, s.retryTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	closeErr := s.closeDescriptor()
	s.reportFailures()
	s.err = cmp.Or(s.err, cause, closeErr)
	if dropped := s.undelivered.len(); s.exported && dropped > 0 && s.err == nil {
		s.err = fmt.Errorf("packet: closed with %d received datagrams that no holder of the socket will get", dropped)
	}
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
		eddy.MeterAs(s.Loop(), closed)
		closed(s, s.err)
	}
}
