package stream

import (
	"time"

	"example.com/eddy"
)

// passed is a write deadline that has passed with no output waiting. It needs no timer any more.
const passed = never - 1

// SetDeadline calls both [Stream.SetReadDeadline] and [Stream.SetWriteDeadline].
func (s *Stream) SetDeadline(t time.Time) { s.setDeadline("Stream.SetDeadline", Reading|Writing, t) }

// SetReadDeadline makes reading time out at t, unless the input has ended or the stream is closing by then.
// Unlike with [Timeouts], neither arriving bytes nor a pause put it off, so it cuts off a peer that trickles.
// The zero time removes the deadline: do that, or move it, once the awaited message is in.
//
// The effect is that of a timeout, described at [Handler.Timeout], and comes once. A close that it begins waits
// for [Config.Linger] at most while no output moves. All the layers of a stream share
// its deadlines, which also bound a dial or a handshake. The time is one on [eddy.Loop.WallClock], but
// setting that clock afterwards does not move the deadline.
func (s *Stream) SetReadDeadline(t time.Time) { s.setDeadline("Stream.SetReadDeadline", Reading, t) }

// SetWriteDeadline is like [Stream.SetReadDeadline]. Writing times out if output is waiting at t, or has
// to wait at any time after it. A stream that is closing is then aborted.
func (s *Stream) SetWriteDeadline(t time.Time) { s.setDeadline("Stream.SetWriteDeadline", Writing, t) }

func (s *Stream) setDeadline(call string, d Direction, t time.Time) {
	s.assertOwner(call)
	bottom, at := s.bottom(), never
	if bottom.isEnded() {
		return
	}
	page, i := s.loopState().streams.locate(bottom)
	if !t.IsZero() {
		left := max(t.Sub(s.Loop().WallClock()), 0)
		at = min(now(s.Loop()).Add(left), passed-1)
		if page.deadlines == nil {
			page.deadlines = newTimerPage(s.Loop(), &page.streams, (*Stream).deadlineReached)
		}
	}
	if page.deadlines == nil {
		return
	}
	for _, one := range directions {
		if d&one != 0 {
			page.deadlines.due[i][one.index()] = at
		}
	}
	page.deadlines.fireBy(at)
}

// absoluteDeadlines returns nil if the stream is sure to have none. They are in its lowest layer's slot.
func (s *Stream) absoluteDeadlines() (*timerPage, *deadlines) {
	bottom := s.bottom()
	if page, i := s.loopState().streams.locate(bottom); page.deadlines != nil && !bottom.isEnded() {
		return page.deadlines, &page.deadlines.due[i]
	}
	return nil, nil
}

// dropAbsoluteDeadlines leaves the slot of a stream that has ended clean for the next.
func (s *Stream) dropAbsoluteDeadlines() {
	if page, i := s.loopState().streams.locate(s); page.deadlines != nil {
		page.deadlines.due[i] = notCounting
	}
}

func (s *Stream) deadlineReached() {
	s.top().markDue(dueTimeout)
	s.top().retryIO()
}

// noticeLateOutput has a write deadline that has passed checked again, now that output may be waiting.
func (s *Stream) noticeLateOutput() {
	if page, d := s.absoluteDeadlines(); d != nil && d[Writing.index()] == passed && s.top().sendable() > 0 {
		d[Writing.index()] = 0
		page.fireBy(0)
	}
}

// checkDeadlines acts on those that have passed, after a last attempt to read and write.
func (s *Stream) checkDeadlines(reached eddy.Instant) {
	page, d := s.absoluteDeadlines()
	if d == nil {
		return
	}
	if s.above() != nil { // it has just been stacked on
		page.fireBy(d.earliest())
		return
	}
	var late Direction
	if read := &d[Reading.index()]; *read <= reached {
		*read = never
		if !s.atEOF() && !s.isClosingOrEnded() {
			late |= Reading
		}
	}
	if write := &d[Writing.index()]; *write <= reached {
		*write = passed
		if s.sendable() > 0 {
			*write, late = never, late|Writing
		}
	}
	page.fireBy(d.earliest())
	if late != 0 && s.handler.Timeout == nil {
		s.bottom().needExtension().cutOff = true
	}
	if late != 0 {
		s.timeOut(late)
	}
}

// isPastDeadline reports whether a deadline has closed the stream, or that for writing has passed.
func (s *Stream) isPastDeadline() bool {
	_, d := s.absoluteDeadlines()
	return s.bottom().extension().cutOff || d != nil && d[Writing.index()] == passed
}
