package stream

import (
	"cmp"
	"errors"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/bucket"
	"example.com/eddy/internal/queue"
)

// A Rate is a token bucket. It starts with Bytes, and gains as much at each tick. While it is empty
// its direction pauses, so a short tick makes for an even flow. The time between
// [eddy.Loop.Suspend] and [eddy.Loop.Resume] earns nothing.
type Rate struct {
	Bytes int           // for each tick; must be positive
	Burst int           // the most that can be saved up; the default and the least is Bytes
	Tick  time.Duration // the default is 1 s, and the least 1 ms

	// MaxTransfer is the most that one read or write moves. The default is 16 KiB.
	MaxTransfer int

	// MinShare is the least that a member of a RateGroup moves at once, even if that overdraws the
	// group. The default is 64, or Bytes if that is less.
	MinShare int
}

func (r Rate) withDefaults() (Rate, error) {
	r.Burst = cmp.Or(r.Burst, r.Bytes)
	r.Tick = cmp.Or(r.Tick, time.Second)
	r.MaxTransfer = cmp.Or(r.MaxTransfer, 16<<10)
	r.MinShare = min(cmp.Or(r.MinShare, 64), r.Bytes)
	switch {
	case r.Bytes <= 0:
		return r, errors.New("stream: Rate.Bytes must be positive")
	case r.Burst < r.Bytes:
		return r, errors.New("stream: Rate.Burst must be at least Rate.Bytes")
	case r.Tick < time.Millisecond:
		return r, errors.New("stream: Rate.Tick must be at least 1 ms")
	case r.MaxTransfer < 0 || r.MinShare < 0:
		return r, errors.New("stream: Rate.MaxTransfer and MinShare must not be negative")
	}
	return r, nil
}

// A RateGroup limits streams of one loop together, and belongs to that loop's goroutine. Each
// member moves its share of the balance at a time, and members take turns when it runs out.
type RateGroup struct {
	loop     *eddy.Loop
	members  int
	limiters [2]*limiter // reading, writing; nil for no limit
	totals   [2]int64
}

// NewRateGroup returns a group with no members and no limits. It needs no closing.
func NewRateGroup(loop *eddy.Loop) *RateGroup { return &RateGroup{loop: loop} }

// SetRate limits reading, writing, or each of the two. Changing a limit clips the balance to the
// new burst, and grants nothing.
func (g *RateGroup) SetRate(d Direction, r Rate) error {
	g.loop.AssertOwner("RateGroup.SetRate")
	r, err := r.withDefaults()
	if err != nil {
		return err
	}
	if d&(Reading|Writing) == 0 {
		return errors.New("stream: a rate needs a direction")
	}
	for i, l := range g.limiters {
		switch {
		case d&directions[i] == 0:
		case l == nil:
			g.limiters[i] = newLimiter(g, directions[i], r)
		default:
			l.setRate(r)
		}
	}
	return nil
}

// RemoveRate lifts a limit at once.
func (g *RateGroup) RemoveRate(d Direction) {
	g.loop.AssertOwner("RateGroup.RemoveRate")
	for i, l := range g.limiters {
		if l != nil && d&directions[i] != 0 {
			g.limiters[i] = nil
			for l.waiting.Len() > 0 {
				l.wakeFirst()
			}
		}
	}
}

// Totals returns how many bytes streams have moved as members, since the last ResetTotals.
func (g *RateGroup) Totals() (read, written int64) {
	g.loop.AssertOwner("RateGroup.Totals")
	return g.totals[0], g.totals[1]
}

// ResetTotals sets the totals to zero.
func (g *RateGroup) ResetTotals() {
	g.loop.AssertOwner("RateGroup.ResetTotals")
	g.totals = [2]int64{}
}

var directions = [2]Direction{Reading, Writing}

func (d Direction) index() int { return int(d - Reading) }

// rates is a stream's part in rate limits. Its own limits are a group of one.
type rates struct {
	own    RateGroup
	shared *RateGroup

	// For reading and for writing.
	waitsFor [2]*limiter
	turn     [2]*limiter // the one that woke the stream, until it has moved some bytes
}

func (s *Stream) needRates() *rates {
	if s.needExtension().rates == nil {
		s.ext.rates = &rates{own: RateGroup{loop: s.Loop(), members: 1}}
	}
	return s.ext.rates
}

// SetRate limits the stream's reading, writing, or each of the two, as [RateGroup.SetRate] does.
// A filter may overshoot by one step, which is then paid back.
func (s *Stream) SetRate(d Direction, r Rate) error {
	s.assertOwner("Stream.SetRate")
	r.MinShare = 1
	return s.needRates().own.SetRate(d, r)
}

// RemoveRate lifts the stream's own limit at once.
func (s *Stream) RemoveRate(d Direction) {
	s.assertOwner("Stream.RemoveRate")
	if r := s.extension().rates; r != nil {
		r.own.RemoveRate(d)
	}
}

// SetRateGroup makes the stream a member of g, or with nil of no group. It leaves the group that it
// was in, as it does when it closes.
func (s *Stream) SetRateGroup(g *RateGroup) {
	s.assertOwner("Stream.SetRateGroup")
	if g != nil && g.loop != s.Loop() {
		misuse("Stream.SetRateGroup", "the group must be on the stream's loop")
	}
	s.leaveRateGroup()
	if g != nil && !s.isEnded() {
		s.needRates().shared = g
		g.members++
	}
	s.schedule()
}

func (s *Stream) leaveRateGroup() {
	s.leaveRateQueue(Reading)
	s.leaveRateQueue(Writing)
	if r := s.extension().rates; r != nil && r.shared != nil {
		r.shared.members--
		r.shared = nil
	}
}

// limiters returns the stream's own for a direction, and that of its group. Either may be nil.
func (s *Stream) limiters(d Direction) (both [2]*limiter) {
	if r := s.extension().rates; r != nil {
		both[0] = r.own.limiters[d.index()]
		if r.shared != nil {
			both[1] = r.shared.limiters[d.index()]
		}
	}
	return both
}

func (s *Stream) isRateLimited(d Direction) bool { return s.limiters(d) != [2]*limiter{} }

// rateAllowance does not limit the input that a close discards.
func (s *Stream) rateAllowance(d Direction, n int) int {
	for _, l := range s.limiters(d) {
		if l != nil && n > 0 && (d == Writing || !s.isClosing()) {
			n = min(n, l.allow(s))
		}
	}
	return n
}

func (r *rates) spend(d Direction, n int) {
	if n > 0 {
		r.turn[d.index()] = nil
	}
	for _, g := range [...]*RateGroup{&r.own, r.shared} {
		if g == nil {
			continue
		}
		g.totals[d.index()] += int64(n)
		if l := g.limiters[d.index()]; l != nil {
			l.bucket.Spend(n)
		}
	}
}

// A limiter shares one direction of a [RateGroup] among its members. Its timer runs only while some wait.
type limiter struct {
	rate      Rate
	bucket    bucket.Bucket
	group     *RateGroup
	direction Direction
	waiting   queue.Set[*Stream]
	timer     eddy.Timer
}

func (r Rate) forBucket() bucket.Rate {
	return bucket.Rate{Tokens: r.Bytes, Burst: r.Burst, Tick: r.Tick, Restart: r.MinShare}
}

func newLimiter(g *RateGroup, d Direction, r Rate) *limiter {
	l := &limiter{rate: r, bucket: bucket.New(r.forBucket(), int64(now(g.loop))), group: g, direction: d}
	initTimer(&l.timer, g.loop, l.serve)
	return l
}

func (l *limiter) setRate(r Rate) {
	l.rate = r
	l.bucket.SetRate(r.forBucket(), int64(now(l.group.loop)))
	if l.waiting.Len() > 0 {
		l.serve()
	}
}

func (l *limiter) refill() int { return l.bucket.Refill(int64(now(l.group.loop))) }

// nextTick is on the loop's clock.
func (l *limiter) nextTick() eddy.Instant {
	return eddy.Instant(l.bucket.LastTick()).Add(l.rate.Tick).Add(l.group.loop.Postponed())
}

// share returns how much one member may move at once out of balance.
func (l *limiter) share(balance int) int {
	return min(l.rate.MaxTransfer, max(balance/l.group.members, l.rate.MinShare))
}

// allow returns how much s may move now. With zero it has made s wait: last, or first if others have
// used up its turn. A newcomer must not take the refill from those who wait.
func (l *limiter) allow(s *Stream) int {
	balance := l.refill()
	r, i := s.ext.rates, l.direction.index()
	hasTurn := r.turn[i] == l
	switch {
	case balance > 0 && (hasTurn || l.waiting.Len() == 0):
		return l.share(balance)
	case r.waitsFor[i] != nil:
		return 0
	}
	if l.waiting.Len() == 0 {
		l.timer.StartAt(l.nextTick())
	}
	if hasTurn {
		l.waiting.AddFirst(s)
	} else {
		l.waiting.Add(s)
	}
	r.waitsFor[i], r.turn[i] = l, nil
	s.addWait(l.direction, waitRate)
	return 0
}

// serve wakes as many of the waiting streams as the balance has shares for. They may use less, so
// it looks again in the next iteration.
func (l *limiter) serve() {
	balance := l.refill()
	if balance <= 0 {
		l.timer.ResetAt(l.nextTick())
		return
	}
	for ; balance > 0 && l.waiting.Len() > 0; balance -= l.share(balance) {
		l.wakeFirst()
	}
	if l.waiting.Len() > 0 {
		l.timer.Reset(0)
	}
}

func (l *limiter) wakeFirst() {
	s, _ := l.waiting.First()
	s.leaveRateQueue(l.direction)
	s.ext.rates.turn[l.direction.index()] = l
	switch pair, inPair := s.transport().(*pairTransport); {
	case l.direction == Writing:
		s.wake(eddy.Write)
	case inPair: // the sender moves the bytes, so it has the turn
		pair.other.s.wake(eddy.Write)
		s.schedule()
	default:
		s.wake(eddy.Read)
	}
}

func (s *Stream) leaveRateQueue(d Direction) {
	if !s.waits(d, waitRate) {
		return
	}
	l := s.ext.rates.waitsFor[d.index()]
	s.ext.rates.waitsFor[d.index()] = nil
	s.removeWait(d, waitRate)
	l.waiting.Delete(s)
	if l.waiting.Len() == 0 {
		l.timer.Stop()
	}
}
