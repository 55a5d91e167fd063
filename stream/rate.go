package stream

import (
	"cmp"
	"errors"
	"time"

	"example.com/eddy"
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
	loop    *eddy.Loop
	members int
	buckets [2]*bucket // reading, writing; nil for no limit
	totals  [2]int64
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
	for i, b := range g.buckets {
		switch {
		case d&directions[i] == 0:
		case b == nil:
			g.buckets[i] = newBucket(g, directions[i], r)
		default:
			b.change(r)
		}
	}
	return nil
}

// RemoveRate lifts a limit at once.
func (g *RateGroup) RemoveRate(d Direction) {
	g.loop.AssertOwner("RateGroup.RemoveRate")
	for i, b := range g.buckets {
		if b != nil && d&directions[i] != 0 {
			g.buckets[i] = nil
			b.wakeAll()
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
	places [2]place // reading, writing
}

func (s *Stream) needRates() *rates {
	if s.needRare().rates == nil {
		s.rare.rates = &rates{own: RateGroup{loop: s.Loop(), members: 1}}
	}
	return s.rare.rates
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
	if s.rateLimited(Reading) || s.rateLimited(Writing) {
		s.rare.rates.own.RemoveRate(d)
	}
}

// SetRateGroup makes the stream a member of g, or with nil of no group. It leaves the group that it
// was in, as it does when it closes.
func (s *Stream) SetRateGroup(g *RateGroup) {
	s.assertOwner("Stream.SetRateGroup")
	if g != nil && g.loop != s.Loop() {
		misuse("Stream.SetRateGroup", "the group must be on the stream's loop")
	}
	s.leaveRates()
	if g != nil && !s.is(ended) {
		s.needRates().shared = g
		g.members++
	}
	s.touch()
}

func (s *Stream) leaveRates() {
	s.stopWaiting(Reading)
	s.stopWaiting(Writing)
	if s.rare != nil && s.rare.rates != nil && s.rare.rates.shared != nil {
		s.rare.rates.shared.members--
		s.rare.rates.shared = nil
	}
}

func (r *rates) waiting(d Direction) bool { return r != nil && r.places[d.index()].bucket != nil }

// awaitsRefill reports whether the stream, or one beneath it, waits for a rate limit.
func (s *Stream) awaitsRefill(d Direction) bool {
	for ; s != nil; s = s.lower() {
		if s.rare != nil && s.rare.rates.waiting(d) {
			return true
		}
	}
	return false
}

func (s *Stream) stopWaiting(d Direction) {
	if s.rare != nil && s.rare.rates.waiting(d) {
		s.rare.rates.places[d.index()].leave()
	}
}

func (s *Stream) rateLimited(d Direction) bool {
	if s.rare == nil || s.rare.rates == nil {
		return false
	}
	r := s.rare.rates
	return r.own.buckets[d.index()] != nil || r.shared != nil && r.shared.buckets[d.index()] != nil
}

// allowance returns how many of n bytes may move now. With zero, the stream waits for a refill.
func (s *Stream) allowance(d Direction, n int) int {
	if !s.rateLimited(d) || d == Reading && s.is(closing) {
		return n
	}
	for _, g := range [...]*RateGroup{&s.rare.rates.own, s.rare.rates.shared} {
		if g == nil || g.buckets[d.index()] == nil {
			continue
		}
		b := g.buckets[d.index()]
		// A newcomer must not take the refill from those who wait.
		if b.refill(); b.dry || b.awaited() && s.rare.rates.places[d.index()].turn != b {
			b.enlist(s)
			return 0
		}
		n = min(n, b.share(b.balance))
	}
	return n
}

func (r *rates) spend(d Direction, n int) {
	if r == nil {
		return
	}
	if n > 0 {
		r.places[d.index()].turn = nil
	}
	for _, g := range [...]*RateGroup{&r.own, r.shared} {
		if g != nil {
			g.totals[d.index()] += int64(n)
			g.buckets[d.index()].spend(n)
		}
	}
}
