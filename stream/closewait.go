package stream

import (
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A closer times a close: first the wait for the peer to take the output, and then the linger.
type closer struct {
	stallTimer
	inputAt eddy.Instant // when input was last discarded
}

// awaitPeer times a close that cannot end yet. Each step calls it.
func (s *Stream) awaitPeer() {
	c := s.needRare().closer
	switch {
	case c == nil:
		c = new(closer)
		c.timer.Init(s.Loop(), func() { c.fire(s) })
		c.start(s.now())
		s.rare.closer = c
	case !c.due && !c.moved:
		return
	case !c.due && s.queued() > 0:
		return // the timer is set, and the end is not near
	}
	c.due = false
	if s.is(eofSeen) {
		s.checkPeer()
	}
	if !s.is(ended) {
		s.checkClose(c)
	}
}

func (s *Stream) checkClose(c *closer) {
	now := s.now()
	inKernel, known := s.unacknowledged()
	c.observe(now, s.Buffered()+inKernel)
	if s.awaitsRefill(Writing) {
		c.restart(now)
	}
	unsent := s.Buffered() > 0 || s.hasReplies()
	limit, byDefault := s.closeLimit()
	patient := byDefault && (s.bottom().link() == nil || s.hasReplies())
	switch {
	case !unsent && inKernel == 0:
		s.linger(c, known, limit)
	case !c.passed(now, limit):
		still := now.Sub(c.movedAt)
		delay := max(min(s.settings.Linger, limit), still) / 8
		if s.is(resetting) && !unsent {
			delay = min(delay, still) // the peer is kept waiting, so begin by checking often
		}
		c.checkIn(s, max(delay, time.Millisecond), limit, patient)
	case unsent || s.is(resetting):
		s.abort(ErrCloseTimeout)
	default: // the kernel has every byte, and goes on trying
		s.noteError(ErrCloseTimeout)
		s.rare.unsent += inKernel
		s.discardArrived()
		s.end(endInOrder)
	}
}

// linger waits a while for the peer's end of file. Where it is not known that the peer has every byte,
// input shows that it may still be at work, and restarts the wait until limit has passed.
func (s *Stream) linger(c *closer, delivered bool, limit time.Duration) {
	now, until := s.now(), c.movedAt.Add(s.settings.Linger)
	if !delivered && c.inputAt > c.movedAt {
		until = c.inputAt.Add(s.settings.Linger)
		if now < until && now.Sub(c.movedAt) >= max(limit, s.settings.Linger) {
			s.noteError(ErrCloseTimeout)
			until = now
		}
	}
	switch {
	case now < until:
		c.checkIn(s, until.Sub(now), forever, false)
	case s.is(resetting):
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
	limit = s.shortestTimeout()
	if top := s.top(); top.relay() != nil {
		limit = min(limit, top.relay().other(top).bottom().shortestTimeout())
	}
	if stall := s.stallLimit(); stall < limit {
		return stall, true
	}
	return limit, false
}

// shortestTimeout returns the least of the timeouts of s and the streams stacked on it.
func (s *Stream) shortestTimeout() time.Duration {
	shortest := forever
	for ; s != nil; s = s.above() {
		t := s.timeouts()
		for _, d := range [...]time.Duration{t.Read, t.Write, t.Idle} {
			if d > 0 {
				shortest = min(shortest, d)
			}
		}
	}
	return shortest
}

// unacknowledged returns how many bytes the kernel holds that the peer may not have, and whether it
// can tell.
func (s *Stream) unacknowledged() (n int, known bool) {
	if s = s.bottom(); s.kind != sock.TCP || !s.io.Active() {
		return 0, true
	}
	n, known = sock.Undelivered(s.io.FD())
	if sock.CountsFIN && s.is(finSent) {
		n--
	}
	return max(n, 0), known
}

// mayReset reports whether a reset would now destroy none of what the stream has sent. Where the
// system cannot tell, the reset follows the linger.
func (s *Stream) mayReset() bool {
	if s.link() != nil || !s.is(hasSent) {
		return true
	}
	n, known := s.unacknowledged()
	return known && n == 0
}
