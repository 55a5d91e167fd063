package stream

import (
	"net"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// The life of a stream:
//
//	connecting ──▶ open ──▶ closing ──▶ ended ──▶ reported
//	                 │                    ▲
//	                 └────▶ broken ───────┘      (an abort goes to ended from anywhere)
//
// While it is open each direction winds down by itself: the input through eofSeen and eofReported,
// the output through writeClosed and finSent. A closing stream discards its input and sends its
// output. A broken one has failed to write, and only delivers what the peer sent before that. An
// ended one has let go of its descriptor and buffers, and waits to run Closed.
//
// Methods only change this state and call touch. All input, output and callbacks happen in step,
// which the loop runs, and which ends by deriving the stream's interest from the state.
type state uint32

const (
	connecting state = 1 << iota
	closing
	broken
	ended
	reported

	eofSeen
	eofReported
	writeClosed
	finSent
	eofAhead    // it follows the bytes that were read ahead
	closedAtEOF // by default, and not by the program
	closedTold  // a handler has had its Closed callback
	hungUp      // the backend has reported a hang-up, and would do so for ever
	resetting   // closing, but with a reset in place of the FIN

	readPaused  // by the program
	writePaused // by the program
	throttled   // reading waits for replies to be sent
	heldUp      // reading waits for room in a relay's other stream
	busy        // reading waits for jobs and deferred replies
	blocked     // writing waits for the transport

	justConnected // Connected is due
	shutdownDue   // Shutdown is due
	offered       // Data is due
	offerAtEOF    // Data is due once more at end of file
	justSent      // Drained is due, if the output is low enough
	touched       // something changed during step, which must run again

	inBulk   // the last read was a large one
	hasSent  // any byte, ever
	accepted // by a Server
	ownsSettings
	wasBlocking // before Adopt opened it again; Detach restores that
)

// A Stream is a buffered two-way connection. It keeps its loop alive until it has closed.
//
// Closing the loop ends it with [eddy.ErrClosed], after sending what the transport takes at once.
// The peer is reset if that is not all, or if a [Relay], an [Offload], a [Reply] or a ReadFrom had more
// to come. The filters of an open stream are flushed and not finished, so a TLS peer sees truncation.
type Stream struct {
	io        eddy.IO // a stream without a descriptor only feeds it
	state     state
	kind      sock.Kind
	forwarded uint8 // its place in the arena's batch, from one; zero for none
	settings  *settings
	handler   *Handler
	held      *holdings // nil while both buffers are empty
	rare      *rare
	peer      sock.Addr

	older, newer *Stream // on the same loop
}

// rare is what most streams never need.
type rare struct {
	link     link    // in place of a descriptor
	above    *Stream // the filter stacked on this stream
	clocks   *clocks
	rates    *rates
	relay    *relay
	deferred *deferred
	closer   *closer
	remote   *Remote
	err      error // the first
	unsent   int

	writeRetry *eddy.Timer // after ENOBUFS
}

// A Direction is one or both halves of a stream.
type Direction uint8

// The directions.
const (
	Reading Direction = 1 << iota
	Writing
)

func newStream(set *settings) *Stream {
	s := &Stream{settings: set, handler: &noHandler}
	s.io.Init(set.hub.loop, s.step)
	set.hub.add(s)
	s.touch()
	return s
}

// newDescriptorStream takes over fd only if it succeeds.
func newDescriptorStream(set *settings, fd int, kind sock.Kind, peer sock.Addr) (*Stream, error) {
	s := newStream(set)
	s.kind, s.peer = kind, peer
	if err := s.io.Start(fd, eddy.Read); err != nil {
		s.io.Stop()
		set.hub.remove(s)
		return nil, err
	}
	return s, nil
}

func (s *Stream) is(flags state) bool { return s.state&flags != 0 }
func (s *Stream) set(flags state)     { s.state |= flags }
func (s *Stream) unset(flags state)   { s.state &^= flags }

// take clears a flag, and reports whether it was set.
func (s *Stream) take(flag state) bool {
	was := s.is(flag)
	s.unset(flag)
	return was
}

func (s *Stream) hub() *hub { return s.settings.hub }

func (s *Stream) assertOwner(call string) { s.io.Loop().AssertOwner(call) }

func (s *Stream) needRare() *rare {
	if s.rare == nil {
		s.rare = new(rare)
	}
	return s.rare
}

// touch makes step run before the loop next waits.
func (s *Stream) touch() {
	if s.hub().current == s {
		s.set(touched)
	} else {
		s.wake(0)
	}
}

// wake makes step run with the given readiness.
func (s *Stream) wake(ready eddy.Events) {
	if !s.is(reported) {
		s.io.Feed(ready)
	}
}

// step does whatever is due. The two outer conditions only spare a plain stream some calls.
func (s *Stream) step(ready eddy.Events) {
	completed := false
	s.hub().current = s
	defer s.leave(&completed)

	if ready&eddy.Failed != 0 {
		s.abort(s.io.Err())
	}
	if ready&eddy.HangUp != 0 {
		s.set(hungUp)
		s.checkPeer()
	}
	if ready&eddy.Write != 0 {
		s.unset(blocked)
	}
	if s.forwarded != 0 {
		s.sendForwarded()
	}
	if s.is(justConnected|shutdownDue|offered) || s.rare != nil {
		s.announce(justConnected, s.handler.Connected)
		s.announce(shutdownDue, s.handler.Shutdown)
		s.answerJobs()
		s.deliver()
	}
	if (ready&eddy.Read != 0 || s.readsAtOnce()) && s.wantsRead() {
		s.receive()
		s.deliver()
		s.hub().reclaim()
	} else if ready&eddy.Read != 0 {
		s.readAhead()
	}
	s.unset(touched) // the rest sees whatever has changed so far
	if s.is(justSent|eofSeen|writeClosed|ended) || s.held != nil || s.rare != nil {
		s.send()
		s.reportDrained()
		s.reportEOF()
		s.checkClocks()
		s.checkStall()
		s.windDown()
		s.reportClosed()
	}
	completed = true
}

// announce runs a callback that is due.
func (s *Stream) announce(due state, callback func(*Stream)) {
	if !s.is(due) || s.is(connecting) {
		return
	}
	s.unset(due)
	if !s.is(closing|ended) && callback != nil {
		s.tell(due, callback)
	}
}

// leave ends a step, also one that a callback's panic cut short. It must be deferred.
func (s *Stream) leave(completed *bool) {
	if *completed {
		s.endStep()
	} else {
		s.leaveByPanic(recover())
	}
}

func (s *Stream) endStep() {
	h := s.hub()
	h.reclaim()
	h.pins.Release()
	h.current, h.replying = nil, nil
	s.releaseHoldings()
	if s.take(touched) || s.is(justConnected|shutdownDue) && !s.is(connecting) ||
		s.mayDeliver() || s.mayAnswer() || s.readsAtOnce() && s.wantsRead() {
		s.wake(0)
	}
	if s.is(ended) {
		return
	}
	if s.held != nil || s.rare != nil {
		s.runClocks()
		s.timeStalls()
		s.publishQueued()
	}
	interest := s.interest()
	if link := s.link(); link != nil {
		link.watch(interest)
	} else if s.io.Active() {
		if s.needsPeerWatch(interest) {
			interest |= s.watchPeer()
		}
		s.io.Modify(interest)
	}
}

// interest derives what the stream waits for.
func (s *Stream) interest() (events eddy.Events) {
	if s.wantsRead() || s.readAheadRoom() > 0 {
		events |= eddy.Read
	}
	if s.is(blocked) && s.wantsWrite() && !s.awaitsWriteRetry() {
		events |= eddy.Write
	}
	return events
}

// Pause stops reading, writing or both, until Resume. The peer is held up once the kernel's buffers
// are full. Closing overrides a pause. A reset ends a paused stream at once, unless Data has yet to see
// input that came before it.
func (s *Stream) Pause(d Direction) {
	s.assertOwner("Stream.Pause")
	s.set(pausesOf(d))
	s.runClocks() // now, so that even a Resume in the same callback restarts them
	s.touch()
}

// Resume undoes Pause, and offers buffered input again. Other reasons to wait, such as a watermark
// or a rate limit, still hold.
func (s *Stream) Resume(d Direction) {
	s.assertOwner("Stream.Resume")
	if d&Reading != 0 && s.is(readPaused) {
		s.offerAgain()
	}
	s.unset(pausesOf(d))
	s.touch()
}

func pausesOf(d Direction) (pauses state) {
	if d&Reading != 0 {
		pauses |= readPaused
	}
	if d&Writing != 0 {
		pauses |= writePaused
	}
	return pauses
}

// Paused reports whether the stream wants no more input handled for now: reading is paused, replies
// have passed the write high mark, too many jobs or deferred replies are outstanding, or it is closing.
// A Data callback that handles many messages should return when this is true. It is shown the rest as
// soon as the stream goes on.
func (s *Stream) Paused() bool {
	s.assertOwner("Stream.Paused")
	return s.paused()
}

func (s *Stream) paused() bool { return s.is(readPaused | throttled | heldUp | busy | closing | ended) }

// Loop returns the stream's loop. Any goroutine may call it.
func (s *Stream) Loop() *eddy.Loop { return s.io.Loop() }

// SetPriority changes the priority of the stream's callbacks, and of the streams beneath it.
func (s *Stream) SetPriority(p eddy.Priority) {
	s.assertOwner("Stream.SetPriority")
	ready := s.io.Clear()
	defer s.wake(ready)
	s.io.SetPriority(p)
	if lower := s.lower(); lower != nil {
		lower.SetPriority(p)
	}
}

// RemoteAddr returns the peer's address, or nil if there is none. That of a TCP peer is a
// [*net.TCPAddr], and is still known after the stream has closed.
func (s *Stream) RemoteAddr() net.Addr {
	s.assertOwner("Stream.RemoteAddr")
	switch s = s.bottom(); {
	case s.peer.IsValid():
		return net.TCPAddrFromAddrPort(s.peer.AddrPort())
	case s.io.Active():
		return sock.RemoteAddr(s.io.FD())
	}
	return nil
}

// IsFile reports whether the stream is over a pipe, a terminal or a file, and not over a connection.
func (s *Stream) IsFile() bool {
	s.assertOwner("Stream.IsFile")
	return !s.bottom().kind.IsSocket()
}

// LocalAddr returns the stream's own address, or nil if it has none or has closed.
func (s *Stream) LocalAddr() net.Addr {
	s.assertOwner("Stream.LocalAddr")
	if s = s.bottom(); s.io.Active() {
		return sock.LocalAddr(s.io.FD())
	}
	return nil
}
