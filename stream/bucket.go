package stream

import "example.com/eddy"

// A bucket meters one direction. It is refilled when it is looked at, and its timer runs only
// while a stream waits.
type bucket struct {
	Rate
	group     *RateGroup
	direction Direction
	balance   int          // below zero is debt
	dry       bool         // from when the balance runs out until it holds MinShare again
	tickedAt  eddy.Instant // on the clock of now

	timer eddy.Timer
	line  place // heads a ring of the streams that wait, in the order they came
}

// A place is where a stream waits for a bucket.
type place struct {
	s             *Stream
	bucket        *bucket // nil while the stream does not wait
	turn          *bucket // the one that woke the stream, until it has moved some bytes
	ahead, behind *place
}

func newBucket(g *RateGroup, d Direction, r Rate) *bucket {
	b := &bucket{Rate: r, group: g, direction: d, balance: r.Bytes}
	b.tickedAt = b.now()
	b.timer.Init(g.loop, b.serve)
	b.line.ahead, b.line.behind = &b.line, &b.line
	return b
}

// now reads a clock that leaves out the loop's suspensions.
func (b *bucket) now() eddy.Instant { return b.group.loop.Clock().Add(-b.group.loop.Postponed()) }

// nextTick is on the loop's clock.
func (b *bucket) nextTick() eddy.Instant { return b.tickedAt.Add(b.Tick).Add(b.group.loop.Postponed()) }

func (b *bucket) change(r Rate) {
	b.refill()
	if r.Tick != b.Tick {
		b.tickedAt = b.now() // or the part of a long tick would count as many short ones
	}
	b.Rate, b.balance = r, min(b.balance, r.Burst)
	if b.awaited() {
		b.serve()
	}
}

func (b *bucket) refill() {
	now := b.now()
	b.tickedAt = min(b.tickedAt, now) // Resume sets that clock back, if it was read while suspended
	elapsed := now.Sub(b.tickedAt)
	if ticks := uint64(elapsed / b.Tick); ticks > 0 {
		b.tickedAt = b.tickedAt.Add(elapsed - elapsed%b.Tick)
		if room := uint(b.Burst - b.balance); ticks > uint64(room/uint(b.Bytes)) {
			b.balance = b.Burst
		} else {
			b.balance += int(ticks) * b.Bytes
		}
	}
	b.dry = b.dry && b.balance < b.MinShare
}

// share returns how much one member may move at once out of balance.
func (b *bucket) share(balance int) int {
	return min(b.MaxTransfer, max(balance/b.group.members, b.MinShare))
}

func (b *bucket) spend(n int) {
	if b != nil {
		b.balance -= n
		b.dry = b.dry || b.balance <= 0
	}
}

func (b *bucket) awaited() bool { return b.line.behind != &b.line }

// enlist makes s wait: last in line, or first if others have used up its turn.
func (b *bucket) enlist(s *Stream) {
	p := &s.rare.rates.places[b.direction.index()]
	if p.bucket != nil {
		return
	}
	if !b.awaited() {
		b.timer.StartAt(b.nextTick())
	}
	ahead := b.line.ahead
	if p.turn == b {
		ahead = &b.line
	}
	*p = place{s: s, bucket: b, ahead: ahead, behind: ahead.behind}
	p.ahead.behind, p.behind.ahead = p, p
}

func (p *place) leave() {
	p.ahead.behind, p.behind.ahead = p.behind, p.ahead
	if !p.bucket.awaited() {
		p.bucket.timer.Stop()
	}
	*p = place{}
}

// serve wakes as many of the waiting streams as the balance has shares for. They may use less, so
// it looks again in the next iteration.
func (b *bucket) serve() {
	if b.refill(); b.dry {
		b.timer.ResetAt(b.nextTick())
		return
	}
	for left := b.balance; left > 0 && b.awaited(); left -= b.share(left) {
		b.wakeFirst()
	}
	if b.awaited() {
		b.timer.Reset(0)
	}
}

func (b *bucket) wakeAll() {
	for b.awaited() {
		b.wakeFirst()
	}
}

func (b *bucket) wakeFirst() {
	p := b.line.behind
	s := p.s
	p.leave()
	p.turn = b
	switch pair, inPair := s.link().(*pairLink); {
	case b.direction == Writing:
		s.wake(eddy.Write)
	case inPair: // the sender moves the bytes, so it has the turn
		pair.other.s.wake(eddy.Write)
		s.touch()
	default:
		s.wake(eddy.Read)
	}
}
