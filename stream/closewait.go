package stream

import (
	"time"

	"example.com/eddy/internal/sock"
)

// awaitPeer times a close that cannot end yet: first the wait for the peer to take the output, and then
// the linger. Each step calls it.
func (s *Stream) awaitPeer() {
	b := s.needBuffers()
	t := &b.stall
	switch {
	case !t.forClose:
		t.stop()
		t.restart()
		t.forClose, t.inputAt, b.stalled = true, 0, false
	case !s.isDue(dueStallCheck) && (!t.moved || s.queued() > 0):
		return // the timer is set, and the end is no nearer
	}
	s.clearDue(dueStallCheck)
	if s.atEOF() {
		s.checkPeer()
	}
	if !s.isEnded() {
		s.checkClose(t)
	}
}

func (s *Stream) checkClose(t *stallTimer) {
	inKernel, known := s.unacknowledged()
	t.observe(s.Buffered() + inKernel)
	if s.waitsForRate(Writing) {
		t.restart()
	}
	unsent, resets := s.Buffered() > 0 || s.holdsOutput(), s.close == closeWithReset
	limit, byDefault := s.closeLimit()
	switch {
	case !unsent && inKernel == 0:
		s.linger(t, known, limit)
	case !t.passed(limit):
		delay := max(min(s.settings.Linger, limit), t.still()) / 8
		if resets && !unsent {
			delay = min(delay, t.still()) // the peer is kept waiting, so begin by checking often
		}
		t.checkAfter(max(delay, time.Millisecond), limit, byDefault && (s.bottom().transport() == nil || s.holdsOutput()))
	case unsent || resets:
		s.abort(ErrCloseTimeout)
	default: // the kernel has every byte, and goes on trying
		s.noteError(ErrCloseTimeout)
		s.ext.unsent += inKernel
		s.discardArrived()
		s.end(endInOrder)
	}
}

// linger waits a while for the peer's end of file. Where it is not known that the peer has every byte,
// input shows that it may still be at work, and restarts the wait until limit has passed.
func (s *Stream) linger(t *stallTimer, delivered bool, limit time.Duration) {
	left := s.settings.Linger - t.still()
	if !delivered && t.inputAt > t.movedAt {
		left = t.inputAt.Add(s.settings.Linger).Sub(now(s.Loop()))
		if left > 0 && t.still() >= max(limit, s.settings.Linger) {
			s.noteError(ErrCloseTimeout)
			left = 0
		}
	}
	switch {
	case left > 0:
		t.checkAfter(left, forever, false)
	case s.close == closeWithReset:
		s.end(endInReset)
	default:
		s.end(endInOrder)
	}
}

// closeLimit returns how long a close waits while no output moves, and whether that is the stall limit.
func (s *Stream) closeLimit() (limit time.Duration, byDefault bool) {
	if s.settings.CloseTimeout > 0 {
		return s.settings.CloseTimeout, false
	}
	bound, stall := s.closeBound(), s.stallLimit()
	return min(bound, stall), stall < bound
}

// unacknowledged returns how many bytes the kernel holds that the peer may not have, and whether it
// can tell.
func (s *Stream) unacknowledged() (n int, known bool) {
	bottom := s.bottom()
	if bottom.kind != sock.TCP || !bottom.io.Active() {
		return 0, true
	}
	n, known = s.calls().Unacknowledged(bottom.io.FD())
	if sock.CountsFIN && bottom.output == finSent {
		n--
	}
	return max(n, 0), known
}

// mayReset reports whether a reset would now destroy none of what the stream has sent. Where the
// system cannot tell, the reset follows the linger.
func (s *Stream) mayReset() bool {
	if s.transport() != nil || !s.hasSent {
		return true
	}
	n, known := s.unacknowledged()
	return known && n == 0
}
