package packet

import (
	"cmp"
	"net/netip"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A Socket sends and receives datagrams. It keeps its loop alive until it has closed.
type Socket struct {
	// A socket is open, then closing while it sends what is queued, and then ended. The program's
	// calls only change these fields and ask for a step. Steps make the system calls and run the
	// callbacks, and settle derives from the fields what to wait for.

	io            eddy.IO // active until the socket has ended
	hub           *hub
	older, newer  *Socket // in the hub's list
	handler       *Handler
	config        Config
	udp           sock.UDP
	local, remote netip.AddrPort

	output *queue
	held   *queue // the rest of a batch that was interrupted, as by Pause

	iteration     uint64 // the one that the allowance is for
	reads, writes int    // how many more datagrams may move in it

	closeTimer *eddy.Timer // while closing waits for room
	unsent     int         // failures that Error could not be told of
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
// If the socket has ended and no Closed has run, that of h does, unless the loop has begun to close.
func (s *Socket) SetHandler(h *Handler) {
	s.assertOwner("Socket.SetHandler")
	s.handler = cmp.Or(h, &noHandler)
	s.touch()
	if s.ended && !s.reported && !s.hub.closed && !s.io.Pending() {
		s.hub.add(s)
		s.io.Feed(0)
	}
}

// Pause stops reading until Resume, from the very next datagram. Those that arrive meanwhile wait
// in the system's buffer, or are dropped once that is full. Sending goes on.
func (s *Socket) Pause() {
	s.assertOwner("Socket.Pause")
	s.paused = true
	s.touch()
}

// Resume undoes Pause.
func (s *Socket) Resume() {
	s.assertOwner("Socket.Resume")
	s.paused = false
	s.touch()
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
func (s *Socket) LocalAddr() netip.AddrPort { return s.local }

// RemoteAddr returns the peer of a connected socket, and otherwise the zero value. Any goroutine
// may call it.
func (s *Socket) RemoteAddr() netip.AddrPort { return s.remote }

// Loop returns the socket's loop. Any goroutine may call it.
func (s *Socket) Loop() *eddy.Loop { return s.io.Loop() }

func (s *Socket) assertOwner(call string) { s.Loop().AssertOwner(call) }

// touch asks for a step, which comes before the loop next waits.
func (s *Socket) touch() {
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
	defer s.settle() // also if a callback panics
	if s.iteration != s.Loop().Iterations() {
		s.renewAllowance()
	}
	if events&eddy.Write != 0 {
		s.blocked = false
	}
	s.deliverHeld()
	s.send()
	for more := events&eddy.Read != 0; more && s.reading() && s.held.len() == 0 && s.reads > 0; {
		more = s.receive()
		s.send()
	}
	s.reportDrained()
	if s.closing {
		s.carryOnClosing()
	}
}

func (s *Socket) renewAllowance() {
	s.iteration, s.reads, s.writes = s.Loop().Iterations(), s.config.MaxRead, s.config.MaxWrite
}

// settle ends a step, and arranges the next.
func (s *Socket) settle() {
	s.stepping = false
	if s.ended {
		return
	}
	s.hub.reclaim(&s.output)
	s.hub.reclaim(&s.held)
	var interest eddy.Events
	if s.reading() {
		interest |= eddy.Read
	}
	if s.output != nil {
		interest |= eddy.Write
	}
	s.io.Modify(interest)
	if s.held != nil && s.reading() || s.drained || s.closing && s.closeTimer == nil {
		s.touch()
	}
}
