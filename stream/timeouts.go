package stream

import (
	"os"
	"time"
	"unique"

	"example.com/eddy"
)

const restarting = never - 1 // a deadline that counts from the next flush

// Timeouts are how long a stream may go without moving a byte. Zero or less means for ever. They
// begin once the stream is connected, and end when it is closed, though they then bound the close: see
// [Config.CloseTimeout]. [Handler.Timeout] is told of them. [Stack] moves them to the new stream.
//
// A byte has moved when the kernel hands it over or takes it, even if it is only a part of what a
// filter needs. A pause, a watermark or a rate limit stops the Read and Write clocks, which start
// afresh after it.
type Timeouts struct {
	Read  time.Duration // counts while the stream is trying to read
	Write time.Duration // counts while it is trying to send output
	Idle  time.Duration // covers both directions together, and counts during a pause too
}

// A timeoutSetting is shared by all the streams that have the same one.
type timeoutSetting struct {
	Timeouts
	inherited bool // from the stream beneath, and so counting during the handshake
}

func (t Timeouts) inOrder() [3]time.Duration { return [...]time.Duration{t.Read, t.Write, t.Idle} }

func (s *Stream) timeoutReached() {
	if s.isClosing() {
		return
	}
	s.markDue(dueTimeout)
	for r := range s.relays {
		r.other(s).retryIO()
	}
	s.retryIO()
}

func (s *Stream) hasTimeouts() bool { return s.timeouts != unique.Handle[timeoutSetting]{} }

func (s *Stream) timeoutLimits() Timeouts {
	if !s.hasTimeouts() {
		return Timeouts{}
	}
	return s.timeouts.Value().Timeouts
}

// deadlines is for a stream that has timeouts and has not ended.
func (s *Stream) deadlines() (*timerPage, *deadlines) {
	page, i := s.loopState().streams.locate(s)
	return page.timeouts, &page.timeouts.due[i]
}

// SetTimeouts replaces the stream's timeouts, and restarts them.
func (s *Stream) SetTimeouts(t Timeouts) {
	s.assertOwner("Stream.SetTimeouts")
	if !s.isClosingOrEnded() && (t != Timeouts{} || s.hasTimeouts()) {
		s.setTimeouts(timeoutSetting{Timeouts: t}, notCounting)
		s.schedule()
		s.bottom().schedule() // a write timeout replaces its stall limit
	}
}

func (s *Stream) setTimeouts(setting timeoutSetting, d deadlines) {
	page, i := s.loopState().streams.locate(s)
	if page.timeouts == nil {
		page.timeouts = newTimerPage(s.Loop(), &page.streams, (*Stream).timeoutReached)
	}
	s.timeouts, page.timeouts.due[i] = unique.Make(setting), d
}

// inheritTimeouts takes over those of the stream beneath, as far as they have run.
func (s *Stream) inheritTimeouts(lower *Stream) {
	if lower.hasTimeouts() {
		s.loopState().setRestartedDeadlines()
		_, d := lower.deadlines()
		s.setTimeouts(timeoutSetting{lower.timeoutLimits(), true}, *d)
		lower.dropDeadlines()
		lower.timeouts = unique.Handle[timeoutSetting]{}
	}
}

func (s *Stream) dropDeadlines() {
	if s.hasTimeouts() {
		_, d := s.deadlines()
		*d = notCounting
	}
}

// restartTimeouts restarts the deadlines for a direction and the idle one, or for both directions only
// the idle one. One reading of the clock serves the whole batch, and is no earlier than the progress.
func (s *Stream) restartTimeouts(moved Direction) {
	if !s.hasTimeouts() || s.isEnded() {
		return
	}
	_, d := s.deadlines()
	for _, i := range [...]int{moved.index(), (Reading | Writing).index()} {
		if d[i] < restarting {
			d[i], s.loopState().restarted = restarting, append(s.loopState().restarted, s)
		}
	}
}

func (l *loopState) setRestartedDeadlines() {
	if len(l.restarted) == 0 {
		return
	}
	at := now(l.loop)
	for _, s := range l.restarted {
		if s.hasTimeouts() && !s.isEnded() {
			page, d := s.deadlines()
			for i, limit := range s.timeoutLimits().inOrder() {
				if d[i] == restarting {
					d[i] = at.Add(limit)
					page.fireBy(d[i])
				}
			}
		}
	}
	clear(l.restarted)
	l.restarted = l.restarted[:0]
}

// updateTimeouts starts and stops the deadlines to match the state of s, and of the streams above it.
func (s *Stream) updateTimeouts() {
	for layer := s; layer != nil; layer = layer.above() {
		if layer.hasTimeouts() && !layer.isClosingOrEnded() {
			layer.updateDeadlines()
		}
	}
}

func (s *Stream) updateDeadlines() {
	page, d := s.deadlines()
	t, ioLayer := s.timeouts.Value(), s
	for t.inherited && ioLayer.phase == connecting && ioLayer.lower() != nil {
		ioLayer = ioLayer.lower() // which moves the bytes of the handshake
	}
	counting := [...]bool{
		t.Read > 0 && ioLayer.wantsRead() && !s.isPausedOrLimited(Reading),
		t.Write > 0 && ioLayer.staged == 0 && ioLayer.sendable() > 0 && ioLayer.mayWrite() && !s.isPausedOrLimited(Writing),
		t.Idle > 0 && ioLayer.phase != connecting,
	}
	for i := range d {
		if !counting[i] {
			d[i] = never
		} else if d[i] == never {
			d[i] = now(s.Loop()).Add(t.inOrder()[i])
		}
	}
	if !s.isDue(dueTimeout) {
		page.fireBy(d.earliest())
	}
}

// checkTimeouts acts on a deadline that a last attempt to read and write has not moved.
func (s *Stream) checkTimeouts() {
	if !s.isDue(dueTimeout) {
		return
	}
	s.updateTimeouts()
	s.clearDue(dueTimeout)
	reached := loopTime(s.Loop())
	s.checkDeadlines(reached)
	if !s.hasTimeouts() || s.isClosingOrEnded() {
		return
	}
	_, due := s.deadlines()
	for d := Reading | Writing; d > 0; d-- { // the idle timeout goes first, and then that for writing
		if due[d.index()] <= reached {
			due[d.index()] = never
			s.timeOut(d)
			return
		}
	}
}

func (s *Stream) timeOut(d Direction) {
	switch {
	case s.isClosingOrEnded():
		s.abort(os.ErrDeadlineExceeded)
	case s.handler.Timeout != nil:
		s.Pause(d)
		eddy.MeterAs(s.Loop(), s.handler.Timeout)
		s.handler.Timeout(s, d)
	case s.phase == connecting, d&Writing != 0 && s.sendable() > 0:
		s.abort(os.ErrDeadlineExceeded) // a close would only wait for the same peer again
	case s.outflow() != nil || s.inflow() != nil:
		for r := range s.relays {
			r.reset(s, os.ErrDeadlineExceeded)
		}
	default:
		s.CloseWithError(os.ErrDeadlineExceeded)
	}
}

// shortestTimeout returns the least of the timeouts of s and the streams above it.
func (s *Stream) shortestTimeout() time.Duration {
	shortest := forever
	for layer := s; layer != nil; layer = layer.above() {
		for _, d := range layer.timeoutLimits().inOrder() {
			if d > 0 {
				shortest = min(shortest, d)
			}
		}
	}
	return shortest
}
