package stream

import (
	"fmt"
	"math"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
)

const (
	forever = time.Duration(math.MaxInt64)

	// readAheadAfter is how long output must stand still before a stream reads ahead.
	readAheadAfter = time.Second

	// realWait is how long a loop on virtual time really waits before a default limit ends a stream.
	// The peer may be a goroutine or a process, which that clock would leave no time at all.
	realWait = 3 * time.Second
)

var errNoReply = fmt.Errorf("a deferred reply or a ReadFrom was not finished: %w", ErrStalled)

// A stallTimer measures for how long a stream's output has not moved: for the stall limit while the
// stream is open, and then for its close. No event tells of a peer that takes a few bytes, so the timer
// has the stream check now and then.
type stallTimer struct {
	timer    eddy.Timer
	running  bool
	forClose bool
	moved    bool // since the timer was set
	movedAt  eddy.Instant
	inputAt  eddy.Instant // when the close last discarded input
	backlog  int          // at the last check; negative if bytes were sent since

	// Only on virtual time.
	release   func()    // lets the clock jump to the timer's deadline
	realSince time.Time // of the last movement
}

func (s *Stream) stallTimerFired() {
	s.markDue(dueStallCheck)
	s.retryIO()
}

// restart starts the measurement afresh.
func (t *stallTimer) restart() {
	t.running, t.moved, t.movedAt, t.backlog = true, true, now(t.timer.Loop()), -1
}

func (t *stallTimer) stop() {
	if t.running {
		t.running, t.forClose = false, false
		t.timer.Stop()
		t.releaseClock()
	}
}

func (t *stallTimer) releaseClock() {
	if t.release != nil {
		t.release()
		t.release = nil
	}
}

// observe counts a change in the bytes that the peer lacks as movement.
func (t *stallTimer) observe(backlog int) {
	if t.backlog >= 0 && backlog != t.backlog {
		t.restart()
	}
	t.backlog = backlog
}

// sinceProgress returns for how long nothing has moved.
func (t *stallTimer) sinceProgress() time.Duration { return now(t.timer.Loop()).Sub(t.movedAt) }

// passed reports whether nothing has moved for limit.
func (t *stallTimer) passed(limit time.Duration) bool {
	return t.sinceProgress() >= limit && (t.release == nil || !t.moved && time.Since(t.realSince) >= min(limit, realWait))
}

// checkAfter sets the timer for delay, or for when limit will have passed if that is sooner. With
// realPeer, a virtual clock really waits for it.
func (t *stallTimer) checkAfter(delay, limit time.Duration, realPeer bool) {
	if left := limit - t.sinceProgress(); left > 0 {
		delay = min(delay, left)
	} else {
		delay = min(delay, realWait/8) // only real time is still to pass
	}
	loop := t.timer.Loop()
	deadline := loop.Clock().Add(delay)
	t.timer.ResetAt(deadline)
	t.releaseClock()
	if clock := env.Of(loop).Clock; realPeer && clock != nil {
		if t.moved {
			t.realSince = time.Now()
		}
		t.release = clock.Hold(int64(deadline), min(delay, realWait-time.Since(t.realSince)))
	}
	t.moved = false
}

// restartStallTimer follows progress on a stream that has buffers.
func (s *Stream) restartStallTimer() {
	b := s.buffers
	if b.stall.running {
		b.stall.restart()
	}
	if b.stalled {
		b.stalled = false
		b.stall.timer.Stop() // it was set for a long wait
	}
}

// stallLimit returns how long the output of s may stand still by default.
func (s *Stream) stallLimit() time.Duration {
	if s.replacesStallLimit() {
		return forever
	}
	return s.settings.stallTimeout()
}

// isPausedOrLimited reports whether a direction waits for the program, or in any layer for a rate limit. That
// time counts against no timeout.
func (s *Stream) isPausedOrLimited(d Direction) bool {
	return s.waits(d, waitProgram) || s.waitsForRate(d)
}

func (s *Stream) waitsForRate(d Direction) bool {
	return s != nil && (s.waits(d, waitRate) || s.lower().waitsForRate(d))
}

// awaitsLastOutput reports whether output from elsewhere is all that keeps the stream from closing at
// end of file.
func (s *Stream) awaitsLastOutput() bool {
	return s.owesOutput() && s.atEOF() && (s.output != outputOpen || s.input != eofReported) && s.sendable() == 0
}

// stallLimitAndError returns how long an open stream with buffers may wait for what it is waiting for, and the
// error after that. With a nil error there is nothing to time.
func (s *Stream) stallLimitAndError() (limit time.Duration, err error) {
	for layer := s; layer != nil; layer = layer.above() {
		if layer.isClosingOrEnded() {
			return 0, nil // the close is timed instead
		}
	}
	top := s.top()
	switch {
	case s.buffers.producerFailed, s.failed && s.readRoom() <= 0 && !s.isPaused():
		return s.settings.stallTimeout(), ErrStalled
	case s.phase == connecting || s.isPausedOrLimited(Writing) || top.waits(Writing, waitProgram):
		return 0, nil
	case s.awaitsLastOutput():
		return s.settings.stallTimeout(), errNoReply
	case s.lower() != nil || !s.isBlocked() || s.queued() == 0:
		return 0, nil
	case s.transport() == nil && s.kind.IsSocket(),
		// The other end of a pair may pause as long as it likes, unless that holds this one up.
		s.kind.IsSocket() && (top.waits(Reading, waitReplies) || top.atEOF() && top.handler.EOF == nil):
		limit = s.stallLimit()
	default:
		limit = forever
	}
	if limit == forever && (!top.waits(Reading, waitReplies) || s.buffers.readsAhead || s.settings.NoReadAhead) {
		return 0, nil // nor is there a time at which to begin reading ahead
	}
	return limit, ErrStalled
}

// updateStallTimers starts and stops those of s and the streams beneath it, to match their state.
func (s *Stream) updateStallTimers() {
	for layer := s; layer != nil; layer = layer.lower() {
		if layer.buffers != nil && !layer.buffers.stall.forClose {
			layer.updateStallTimer()
		}
	}
}

func (s *Stream) updateStallTimer() {
	t := &s.buffers.stall
	limit, err := s.stallLimitAndError()
	if err == nil {
		t.stop()
		s.buffers.stalled = false
	} else if !t.running {
		t.restart()
	}
	s.updateReadAhead()
	if t.running && !s.isDue(dueStallCheck) && !t.timer.Active() && !t.timer.Pending() {
		still := t.sinceProgress()
		delay := max(readAheadAfter-still, still/2)
		if still >= readAheadAfter {
			delay = max(delay, readAheadAfter)
		}
		t.checkAfter(min(delay, max(limit/8, time.Millisecond)), limit, s.transport() == nil || s.owesOutput())
	}
}

// checkStall follows the attempt to send that the stall timer has prompted.
func (s *Stream) checkStall() {
	if !s.isDue(dueStallCheck) || s.buffers.stall.forClose {
		return
	}
	s.clearDue(dueStallCheck)
	limit, err := s.stallLimitAndError()
	t := &s.buffers.stall
	if err == nil || !t.running {
		return
	}
	inKernel, _ := s.unacknowledged()
	t.observe(inKernel)
	s.buffers.stalled = t.sinceProgress() >= readAheadAfter
	switch {
	case !t.passed(limit):
	case s.awaitsLastOutput():
		s.closeAndReset(err)
	default:
		s.abort(err)
	}
}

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
		delay := max(min(s.settings.Linger, limit), t.sinceProgress()) / 8
		if resets && !unsent {
			delay = min(delay, t.sinceProgress()) // the peer is kept waiting, so begin by checking often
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
	left := s.settings.Linger - t.sinceProgress()
	if !delivered && t.inputAt > t.movedAt {
		left = t.inputAt.Add(s.settings.Linger).Sub(now(s.Loop()))
		if left > 0 && t.sinceProgress() >= max(limit, s.settings.Linger) {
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
