package stream

import (
	"math"
	"os"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

const never = eddy.Instant(math.MaxInt64)

// Timeouts are how long a stream may go without moving a byte. Zero or less means for ever. They
// begin once the stream is connected, and end when it is closed. [Handler.Timeout] is told of them.
//
// A byte has moved when the kernel hands it over or takes it, even if it is only a part of what a
// filter needs. A pause, a watermark or a rate limit stops the Read and Write clocks, which start
// afresh after it.
type Timeouts struct {
	Read  time.Duration // counts while the stream is trying to read
	Write time.Duration // counts while it is trying to send output
	Idle  time.Duration // covers both directions together, and counts during a pause too
}

// clocks times a stream's timeouts and its close. Progress only notes the time. The one timer is
// left to fire at the old deadline, and is then set to the real one.
type clocks struct {
	s     *Stream
	timer eddy.Timer
	dueAt eddy.Instant // of the timer
	rang  bool

	read, write, idle countdown

	closing bool
	backlog int          // what the peer lacked when the close last looked
	movedAt eddy.Instant // when that last changed
}

type countdown struct {
	limit    time.Duration
	deadline eddy.Instant // never while it is not counting
}

func (c *countdown) run(counting bool, loop *eddy.Loop) {
	if !counting || c.limit <= 0 {
		c.deadline = never
	} else if c.deadline == never {
		c.deadline = loop.Clock().Add(c.limit)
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
	s.touch()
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
		c.timer.ResetAt(deadline)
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
		now := s.Loop().Clock()
		c.idle.restart(now)
		if d == Reading {
			c.read.restart(now)
		} else {
			c.write.restart(now)
			c.movedAt = now
		}
	}
	if r := s.rare.relay; r != nil && d == Writing {
		r.sent(s)
	}
	if above := s.rare.above; above != nil && !above.is(ended) {
		if above.progress(d, 0); d == Writing {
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
			c.read.run(s.wantsRead() && !s.awaitsRefill(Reading), s.Loop())
			c.write.run(s.mayWrite() && s.Buffered() > 0 && !s.awaitsRefill(Writing), s.Loop())
			c.idle.run(!s.is(connecting), s.Loop())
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
		if c.closing {
			c.checkClose()
		}
		return
	}
	s.runClocks()
	var d Direction
	switch now := s.Loop().Now(); {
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
		s.handler.Timeout(s, d)
	case d&Writing != 0 && s.Buffered() > 0:
		s.abort(os.ErrDeadlineExceeded) // a close would only wait for the same peer again
	case s.relay() != nil:
		s.relay().cut(os.ErrDeadlineExceeded)
	default:
		s.CloseWithError(os.ErrDeadlineExceeded)
	}
}

func (c *clocks) beginClose() {
	if !c.closing {
		c.closing, c.backlog, c.movedAt = true, -1, c.s.Loop().Clock()
		c.checkClose()
	} else if c.s.is(resetting) && c.s.queued() == 0 {
		c.lookAgain()
	}
}

// checkClose looks whether the peer is still taking bytes. No event tells of an acknowledgement.
func (c *clocks) checkClose() {
	s, now := c.s, c.s.Loop().Clock()
	backlog := s.Buffered() + s.unacknowledged()
	if backlog != c.backlog || s.awaitsRefill(Writing) {
		c.backlog, c.movedAt = backlog, now
	}
	switch still, err := now.Sub(c.movedAt), s.unnoticedError(); {
	case err != nil:
		s.abort(err)
	case backlog > 0 && still >= s.settings.CloseTimeout:
		s.abort(ErrCloseTimeout)
	case backlog > 0 || still < s.settings.Linger:
		c.lookAgain()
	case s.is(resetting):
		s.end(endInReset)
	default:
		s.end(endInOrder)
	}
}

// unnoticedError returns the failure of a socket that is neither read nor written any more.
func (s *Stream) unnoticedError() error {
	if s.kind != sock.TCP || !s.io.Active() || !s.is(eofSeen) || s.queued() > 0 {
		return nil
	}
	return os.NewSyscallError("write", sock.PendingError(s.io.FD()))
}

// mayReset reports whether a reset would now destroy none of what the stream has sent. Where the
// system cannot tell, checkClose resets once the linger time has passed.
func (s *Stream) mayReset() bool {
	if s.link() != nil || s.kind != sock.TCP || !s.is(hasSent) {
		return true
	}
	return sock.CountsUnacknowledged && s.unacknowledged() == 0
}

func (c *clocks) lookAgain() {
	s, now := c.s, c.s.Loop().Clock()
	if c.backlog == 0 {
		c.ringBy(c.movedAt.Add(s.settings.Linger))
		return
	}
	delay := min(s.settings.Linger, s.settings.CloseTimeout) / 8
	if s.is(resetting) && s.queued() == 0 {
		delay = min(delay, now.Sub(c.movedAt)) // the peer is kept waiting, so begin by looking often
	}
	c.ringBy(now.Add(max(delay, time.Millisecond)))
}
