package stream

import (
	"fmt"
	"math"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/virtual"
)

const (
	forever = time.Duration(math.MaxInt64)

	// readAheadAfter is how long output must stand still before a stream reads ahead.
	readAheadAfter = time.Second

	// realPatience is how long a loop on virtual time really waits before a default limit ends a
	// stream. The peer may be a goroutine or a process, which that clock would leave no time at all.
	realPatience = 3 * time.Second
)

var errNoReply = fmt.Errorf("a deferred reply or a ReadFrom was not finished: %w", ErrStalled)

// A stallTimer measures for how long a stream's output has not moved. No event tells of a peer that
// takes a few bytes, so the timer has the stream check now and then.
type stallTimer struct {
	timer   eddy.Timer
	running bool
	due     bool         // the timer has fired, and the next step checks
	movedAt eddy.Instant // on the clock of Stream.now
	moved   bool         // since the timer was set
	backlog int          // at the last check; negative if bytes were sent since

	// Only on virtual time.
	release   func()    // lets the clock jump to the timer's deadline
	realSince time.Time // of the last movement
}

func (t *stallTimer) fire(s *Stream) {
	t.due = true
	s.prod()
}

func (t *stallTimer) start(now eddy.Instant) {
	t.running = true
	t.restart(now)
}

func (t *stallTimer) restart(now eddy.Instant) { t.movedAt, t.moved, t.backlog = now, true, -1 }

func (t *stallTimer) stop() {
	t.running, t.due = false, false
	t.timer.Stop()
	t.releaseClock()
}

func (t *stallTimer) releaseClock() {
	if t.release != nil {
		t.release()
		t.release = nil
	}
}

// observe takes a change in what the peer lacks for movement.
func (t *stallTimer) observe(now eddy.Instant, backlog int) {
	if t.backlog >= 0 && backlog != t.backlog {
		t.restart(now)
	}
	t.backlog = backlog
}

// passed reports whether nothing has moved for limit.
func (t *stallTimer) passed(now eddy.Instant, limit time.Duration) bool {
	return now.Sub(t.movedAt) >= limit &&
		(t.release == nil || !t.moved && time.Since(t.realSince) >= min(limit, realPatience))
}

// checkIn sets the timer for delay, or for when limit will have passed if that is sooner. With
// patient, a virtual clock really waits for it.
func (t *stallTimer) checkIn(s *Stream, delay, limit time.Duration, patient bool) {
	now := s.now()
	if left := limit - now.Sub(t.movedAt); left > 0 {
		delay = min(delay, left)
	} else {
		delay = min(delay, realPatience/8) // only real time is still to pass
	}
	deadline := now.Add(delay).Add(s.Loop().Postponed())
	t.timer.ResetAt(deadline)
	t.releaseClock()
	if patient {
		if t.moved {
			t.realSince = time.Now()
		}
		t.release = virtual.Hold(s.Loop(), int64(deadline), min(delay, realPatience-time.Since(t.realSince)))
	}
	t.moved = false
}

// stallLimit returns how long the output of s may stand still by default.
func (s *Stream) stallLimit() time.Duration {
	for layer := s; layer != nil; layer = layer.above() {
		if layer.timeouts().Write > 0 {
			return forever
		}
	}
	return s.settings.stallTimeout()
}

// stalling returns the error for what an open stream with buffers is waiting for, if that may never
// come, and for how long it waits. Otherwise it returns nil.
func (s *Stream) stalling() (limit time.Duration, err error) {
	top := s.top()
	for layer := s; layer != nil; layer = layer.above() {
		if layer.is(closing | ended) {
			return 0, nil // the close has its own timer
		}
	}
	switch {
	case s.held.producerFailed, s.is(broken) && s.room() <= 0 && !s.paused():
		return s.settings.stallTimeout(), ErrStalled
	case s.is(connecting|writePaused) || top.is(writePaused) || s.awaitsRefill(Writing):
		return 0, nil
	case s.awaitsLastReply():
		return s.settings.stallTimeout(), errNoReply
	case s.lower() != nil || !s.is(blocked) || s.queued() == 0:
		return 0, nil
	case s.link() == nil && s.kind.IsSocket(),
		// The other end of a pair may pause as long as it likes, unless that holds this one up.
		s.link() != nil && (top.is(throttled) || top.is(eofSeen) && top.handler.EOF == nil):
		limit = s.stallLimit()
	default:
		limit = forever
	}
	if limit == forever && (!top.is(throttled) || s.held.readsAhead || s.settings.NoReadAhead) {
		return 0, nil
	}
	return limit, ErrStalled
}

// timeStalls starts and stops the stall timers of s and the streams beneath it, to match their state.
func (s *Stream) timeStalls() {
	for ; s != nil; s = s.lower() {
		if s.held != nil {
			s.timeStall()
		}
	}
}

func (s *Stream) timeStall() {
	t := &s.held.stall
	limit, err := s.stalling()
	if err == nil {
		if t.running {
			t.stop()
		}
		s.held.stalled = false
	} else if !t.running {
		t.start(s.now())
	}
	s.updateReadAhead()
	if t.running && !t.due && !t.timer.Active() && !t.timer.Pending() {
		still := s.now().Sub(t.movedAt)
		delay := max(readAheadAfter-still, still/2)
		if still >= readAheadAfter {
			delay = max(delay, readAheadAfter)
		}
		t.checkIn(s, min(delay, max(limit/8, time.Millisecond)), limit, s.link() == nil || s.owesOutput())
	}
}

// outputMoved restarts the stream's stall timers.
func (s *Stream) outputMoved() {
	if held := s.held; held != nil && held.stall.running {
		held.stall.restart(s.now())
		if held.stalled {
			held.stalled = false
			held.stall.timer.Stop() // it was set for a long wait
		}
	}
	if s.rare != nil && s.rare.closer != nil {
		s.rare.closer.restart(s.now())
	}
}

// checkStall follows the attempt to send that the stall timer has prompted.
func (s *Stream) checkStall() {
	if s.held == nil || !s.held.stall.due {
		return
	}
	t, now := &s.held.stall, s.now()
	t.due = false
	limit, err := s.stalling()
	if err == nil {
		return
	}
	inKernel, _ := s.unacknowledged()
	t.observe(now, inKernel)
	s.held.stalled = now.Sub(t.movedAt) >= readAheadAfter
	switch {
	case !t.passed(now, limit):
	case s.awaitsLastReply():
		s.closeWithReset(err)
	default:
		s.abort(err)
	}
}
