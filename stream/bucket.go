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

	timer   eddy.Timer
	queue   []*Stream // in the order they came; some may have left
	waiting int
}

func newBucket(loop *eddy.Loop, d Direction, r Rate) *bucket {
	b := &bucket{Rate: r, direction: d, balance: r.Bytes, tickedAt: loop.Clock()}
	b.timer.Init(loop, b.tick)
	return b
}

func (b *bucket) change(r Rate) {
	b.refill()
	if r.Tick != b.Tick {
		b.tickedAt = b.timer.Loop().Clock() // or the part of a long tick would count as many short ones
	}
	b.Rate, b.balance = r, min(b.balance, r.Burst)
	if b.waiting > 0 {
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

func (b *bucket) enlist(s *Stream) {
	s.rare.rates.waitsFor[b.direction.index()] = b
	b.queue = append(b.queue, s)
	b.waiting++
	b.timer.StartAt(b.tickedAt.Add(b.Tick))
}

func (b *bucket) excuse(s *Stream) {
	s.rare.rates.waitsFor[b.direction.index()] = nil
	if b.waiting--; b.waiting == 0 {
		b.queue = nil
		b.timer.Stop()
	}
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
	ready := eddy.Read
	if b.direction == Writing {
		ready = eddy.Write
	}
	for _, s := range b.queue {
		if s.rare.rates.waitsFor[b.direction.index()] == b {
			b.excuse(s)
			s.wake(ready)
		}
	}
}
