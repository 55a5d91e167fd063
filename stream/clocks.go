package stream

import (
	"math"
	"os"
	"time"

	"example.com/eddy"
)

const never = eddy.Instant(math.MaxInt64)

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

// clocks times a stream's timeouts. Progress only notes the time. The one timer is
// left to fire at the old deadline, and is then set to the real one.
type clocks struct {
	s     *Stream
	timer eddy.Timer
	dueAt eddy.Instant // of the timer
	rang  bool

	read, write, idle countdown
	inherited         bool // from the stream beneath, and so counting during the handshake
}

type countdown struct {
	limit    time.Duration
	deadline eddy.Instant // never while it is not counting
}

// now reads the clock that the stream's deadlines are on, which leaves out the loop's suspensions.
func (s *Stream) now() eddy.Instant { return s.Loop().Clock() - eddy.Instant(s.Loop().Postponed()) }

func (c *countdown) run(counting bool, s *Stream) {
	if !counting || c.limit <= 0 {
		c.deadline = never
	} else if c.deadline == never {
		c.deadline = s.now().Add(c.limit)
	}
}

func (c *countdown) restart(now eddy.Instant) {
	if c.deadline != never {
		c.deadline = now.Add(c.limit)
	}
}

// SetTimeouts replaces the stream's timeouts, and restarts them.
func (s *Stream) SetTimeouts(t Timeouts) {
	s.assertOwner("Stream.SetTimeouts")
	if s.is(closing|ended) || t == (Timeouts{}) && (s.rare == nil || s.rare.clocks == nil) {
		return
	}
	c := s.needClocks()
	c.read, c.write, c.idle = countdown{t.Read, never}, countdown{t.Write, never}, countdown{t.Idle, never}
	c.inherited = false
	s.touch()
	s.bottom().touch() // a write timeout replaces its stall limit
}

func (s *Stream) timeouts() Timeouts {
	if s.rare == nil || s.rare.clocks == nil {
		return Timeouts{}
	}
	c := s.rare.clocks
	return Timeouts{c.read.limit, c.write.limit, c.idle.limit}
}

// inheritTimeouts takes over those of the stream beneath, as far as they have run.
func (s *Stream) inheritTimeouts(lower *Stream) {
	if old := lower.rare.clocks; old != nil {
		old.stop()
		lower.rare.clocks = nil
		c := s.needClocks()
		c.read, c.write, c.idle, c.inherited = old.read, old.write, old.idle, true
	}
}

func (s *Stream) needClocks() *clocks {
	if s.needRare().clocks == nil {
		c := &clocks{s: s, dueAt: never}
		c.timer.Init(s.Loop(), c.ring)
		s.rare.clocks = c
	}
	return s.rare.clocks
}

func (c *clocks) stop() {
	if c != nil {
		c.timer.Stop()
	}
}

func (c *clocks) ringBy(deadline eddy.Instant) {
	if deadline < c.dueAt {
		c.dueAt = deadline
		c.timer.ResetAt(deadline.Add(c.s.Loop().Postponed()))
	}
}

// ring leaves the verdict to a step, so that bytes that can still move do so first. The kernel may
// have room for some long before it reports a socket writable.
func (c *clocks) ring() {
	c.dueAt, c.rang = never, true
	if r := c.s.relay(); r != nil {
		r.other(c.s).prod()
	}
	c.s.prod()
}

// prod has the stream try both directions, after the streams beneath it.
func (s *Stream) prod() {
	if lower := s.lower(); lower != nil {
		lower.prod()
	}
	s.wake(s.io.Clear() | eddy.Read | eddy.Write)
}

// progress notes that n bytes moved. It is progress for the streams stacked on this one too.
func (s *Stream) progress(d Direction, n int) {
	s.rare.rates.spend(d, n)
	if c := s.rare.clocks; c != nil {
		now := s.now()
		c.idle.restart(now)
		if d == Reading {
			c.read.restart(now)
		} else {
			c.write.restart(now)
		}
	}
	if r := s.rare.relay; r != nil && d == Writing {
		r.sent(s)
	}
	if above := s.rare.above; above != nil && !above.is(ended) {
		above.progress(d, 0)
		if d == Writing {
			above.outputMoved()
			above.set(justSent)
			above.touch()
		}
	}
}

// runClocks starts and stops the countdowns to match the state of the stream, and of those stacked
// on it.
func (s *Stream) runClocks() {
	for ; s != nil && s.rare != nil; s = s.rare.above {
		if c := s.rare.clocks; c != nil && !s.is(closing|ended) {
			at := s // the stream that is doing the work
			for c.inherited && at.is(connecting) && at.lower() != nil {
				at = at.lower()
			}
			c.read.run(at.wantsRead() && !s.is(readPaused) && !s.awaitsRefill(Reading), s)
			c.write.run(at.mayWrite() && !s.is(writePaused) && at.sendable() > 0 && !s.awaitsRefill(Writing), s)
			c.idle.run(!at.is(connecting), s)
			if !c.rang { // ringing again would put off the step that is to judge
				c.ringBy(min(c.read.deadline, c.write.deadline, c.idle.deadline))
			}
		}
	}
}

func (s *Stream) checkClocks() {
	if s.rare == nil || s.rare.clocks == nil || !s.rare.clocks.rang || s.is(ended) {
		return
	}
	c := s.rare.clocks
	c.rang = false
	if s.is(closing) {
		return
	}
	s.runClocks()
	var d Direction
	switch now := s.Loop().Now() - eddy.Instant(s.Loop().Postponed()); {
	case c.idle.deadline <= now:
		d, c.idle.deadline = Reading|Writing, never
	case c.write.deadline <= now:
		d = Writing
	case c.read.deadline <= now:
		d = Reading
	default:
		return
	}
	switch {
	case s.handler.Timeout != nil:
		s.Pause(d)
		s.runClocks()
		eddy.Attribute(s.Loop(), s.handler.Timeout)
		s.handler.Timeout(s, d)
	case s.is(connecting), d&Writing != 0 && s.sendable() > 0:
		s.abort(os.ErrDeadlineExceeded) // a close would only wait for the same peer again
	case s.relay() != nil:
		s.relay().cut(os.ErrDeadlineExceeded)
	default:
		s.CloseWithError(os.ErrDeadlineExceeded)
	}
}
