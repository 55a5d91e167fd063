package stream

import "example.com/eddy"

// A bucket meters one direction. It is refilled when it is looked at, and its timer runs only
// while a stream waits.
type bucket struct {
	Rate
	direction Direction
	balance   int  // below zero is debt
	dry       bool // from when the balance runs out until it holds MinShare again
	tickedAt  eddy.Instant

	timer eddy.Timer
	line  place // heads a ring of the streams that wait, in the order they came
}

// A place is where a stream waits for a bucket.
type place struct {
	s             *Stream
	bucket        *bucket // nil while the stream does not wait
	ahead, behind *place
}

func newBucket(loop *eddy.Loop, d Direction, r Rate) *bucket {
	b := &bucket{Rate: r, direction: d, balance: r.Bytes, tickedAt: loop.Clock()}
	b.timer.Init(loop, b.tick)
	b.line.ahead, b.line.behind = &b.line, &b.line
	return b
}

func (b *bucket) change(r Rate) {
	b.refill()
	if r.Tick != b.Tick {
		b.tickedAt = b.timer.Loop().Clock() // or the part of a long tick would count as many short ones
	}
	b.Rate, b.balance = r, min(b.balance, r.Burst)
	if b.awaited() {
		b.tick()
	}
}

func (b *bucket) refill() {
	elapsed := b.timer.Loop().Clock().Sub(b.tickedAt)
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

func (b *bucket) spend(n int) {
	if b != nil {
		b.balance -= n
		b.dry = b.dry || b.balance <= 0
	}
}

func (b *bucket) awaited() bool { return b.line.behind != &b.line }

func (b *bucket) enlist(s *Stream) {
	if !b.awaited() {
		b.timer.StartAt(b.tickedAt.Add(b.Tick))
	}
	p := &s.rare.rates.places[b.direction.index()]
	*p = place{s: s, bucket: b, ahead: b.line.ahead, behind: &b.line}
	p.ahead.behind, p.behind.ahead = p, p
}

func (p *place) leave() {
	p.ahead.behind, p.behind.ahead = p.behind, p.ahead
	if !p.bucket.awaited() {
		p.bucket.timer.Stop()
	}
	*p = place{}
}

func (b *bucket) tick() {
	if b.refill(); b.dry {
		b.timer.ResetAt(b.tickedAt.Add(b.Tick))
	} else {
		b.wakeAll()
	}
}

// wakeAll lets the waiting streams try in turn. Those that find the bucket dry again queue up ahead
// of those that were served, so none starves.
func (b *bucket) wakeAll() {
	for b.awaited() {
		s := b.line.behind.s
		b.line.behind.leave()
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
}
