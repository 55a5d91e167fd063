// Package bucket is the arithmetic of a token bucket. Times are nanoseconds on the caller's clock.
package bucket

import "time"

// A Rate says how a bucket fills.
type Rate struct {
	Tokens, Burst int // gained at each tick, and the most that can be saved up
	Tick          time.Duration
	Restart       int // the balance at which a bucket that has run out is usable again
}

// A Bucket gains its tokens when Refill is called, and so needs no timer.
type Bucket struct {
	rate      Rate
	balance   int // below zero is debt
	exhausted bool
	tickedAt  int64
}

// New returns a bucket that holds one tick's tokens.
func New(r Rate, now int64) Bucket { return Bucket{rate: r, balance: r.Tokens, tickedAt: now} }

// SetRate clips the balance to the new burst, and grants nothing.
func (b *Bucket) SetRate(r Rate, now int64) {
	b.Refill(now)
	if r.Tick != b.rate.Tick {
		b.tickedAt = now // or the part of a long tick would count as many short ones
	}
	b.rate, b.balance = r, min(b.balance, r.Burst)
}

// Refill adds the tokens of the ticks that have passed, and returns how many may be spent. A clock that
// has gone back earns none.
func (b *Bucket) Refill(now int64) int {
	b.tickedAt = min(b.tickedAt, now)
	ticks := (now - b.tickedAt) / int64(b.rate.Tick)
	b.tickedAt += ticks * int64(b.rate.Tick)
	if room := uint(b.rate.Burst - b.balance); uint64(ticks) > uint64(room/uint(b.rate.Tokens)) {
		b.balance = b.rate.Burst
	} else {
		b.balance += int(ticks) * b.rate.Tokens
	}
	b.exhausted = b.exhausted && b.balance < b.rate.Restart
	if b.exhausted {
		return 0
	}
	return b.balance
}

// Spend takes n tokens, even if that overdraws the bucket.
func (b *Bucket) Spend(n int) {
	b.balance -= n
	b.exhausted = b.exhausted || b.balance <= 0
}

// LastTick returns when the bucket last gained tokens.
func (b *Bucket) LastTick() int64 { return b.tickedAt }
