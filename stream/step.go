package stream

import (
	"example.com/eddy"
	"example.com/eddy/internal/guard"
)

// A stream's methods never run its handler's callbacks: they change its state or its buffers, and schedule
// a step. That is why any method is safe in any callback.

// schedule has step run before the loop next waits.
func (s *Stream) schedule() {
	if l := s.loopState(); l.current == s {
		l.stepAgain = true
	} else {
		s.wake(0)
	}
}

// wake has step run with the given readiness.
func (s *Stream) wake(ready eddy.Events) {
	if s.phase != reported {
		s.io.Feed(ready)
	}
}

// retryIO has the stream try both directions, after the streams beneath it. The kernel may have room
// for some bytes long before it reports a socket writable.
func (s *Stream) retryIO() {
	if lower := s.lower(); lower != nil {
		lower.retryIO()
	}
	ready := s.io.Clear()
	s.wake(ready | eddy.Read | eddy.Write)
}

// step does whatever is due. The outer conditions only skip calls that would do nothing.
func (s *Stream) step(ready eddy.Events) {
	l, returned := s.loopState(), false
	l.current = s
	defer guard.Catch(&returned, s.stepPanicked)

	if ready&^eddy.Read != 0 {
		s.noteReadiness(ready)
	}
	if s.due != 0 || s.ext != nil {
		s.reportConnectedAndShutdown()
		s.onStep()
		s.deliver()
	}
	if (ready&eddy.Read != 0 || s.readsAtOnce()) && s.wantsRead() {
		if s.hasReadAhead() {
			s.takeReadAhead()
		} else {
			s.read(s.readRoom(), nil)
		}
		s.deliver()
		l.reclaimInput()
	} else if ready&eddy.Read != 0 && s.readAheadRoom() > 0 {
		s.read(s.readAheadRoom(), &s.buffers.ahead)
	}
	l.stepAgain = false // the rest of the step, or else hasWork, sees whatever has changed so far
	if !s.needsOnlyFlush() {
		s.send()
		s.reportDrained()
		s.reportEOF()
		s.onIOTried()
		s.checkStall()
		s.advanceClose()
		s.reportClosed()
	}
	returned = true
	s.endStep()
}

func (s *Stream) noteReadiness(ready eddy.Events) {
	if ready&eddy.Failed != 0 {
		s.abort(s.io.Err())
	}
	if ready&eddy.HangUp != 0 {
		s.setHungUp()
		s.checkPeer()
	}
	if ready&eddy.Write != 0 {
		s.removeWait(Writing, waitTransport|waitKernel)
	}
}

// needsOnlyFlush reports whether the stream has nothing left to do in this step, and none of its
// callbacks waits for the result of sending. Its output, if any, can then go with the loop's batch.
func (s *Stream) needsOnlyFlush() bool {
	if s.staged == 0 {
		return s.isSteady() && s.buffers == nil
	}
	return s.isSteady() && s.handler.Drained == nil
}

func (s *Stream) stepPanicked(p *guard.Panic) {
	defer s.endStep()
	s.schedule()
	s.callbackPanicked(p)
}

// endStep releases what the callbacks had borrowed, and derives from the state what the stream waits
// for: another step, timers, and readiness.
func (s *Stream) endStep() {
	l := s.loopState()
	l.reclaimInput()
	l.pins.Release()
	if l.reserved.s != nil {
		l.endReservation()
	}
	again := l.stepAgain
	l.current, l.replying, l.consumer, l.notifying = nil, nil, nil, noEvent
	if len(l.batch) > 0 || l.featuresNeedFlush() {
		l.flushOrPostpone()
	}
	if s.buffers != nil {
		s.trimBuffers()
	}
	if again || s.hasWork() {
		s.wake(0)
	}
	if !s.isEnded() {
		s.onStepEnd()
		if s.buffers != nil || s.ext != nil {
			s.updateStallTimers()
		}
		s.updateInterest()
	}
	s.checkInvariants()
}

// hasWork reports whether another step would get somewhere without readiness.
func (s *Stream) hasWork() bool {
	return s.isDue(dueConnected|dueShutdown) && s.phase != connecting ||
		s.mayDeliver() || s.readsAtOnce() && s.wantsRead() || s.ext != nil && s.featureHasWork()
}

// interest returns the readiness that the stream waits for.
func (s *Stream) interest() (events eddy.Events) {
	if s.wantsRead() || s.readAheadRoom() > 0 {
		events |= eddy.Read
	}
	if s.waits(Writing, waitTransport) && s.mayWrite() && s.queued() > 0 {
		events |= eddy.Write
	}
	return events
}

func (s *Stream) updateInterest() {
	interest := s.interest()
	if t := s.transport(); t != nil {
		t.watch(interest)
	} else if s.io.Active() {
		if interest&eddy.Read == 0 && s.needsPeerWatch(interest) {
			hangUp := s.watchPeer()
			interest |= hangUp
		}
		s.io.Modify(interest)
	}
}
