// Package virtual is the seam through which package eddytest gives a loop a clock of its own,
// without a setting that programs could see.
package virtual

import (
	"io"
	"math"
	"slices"
	"sync"
	"time"
)

// Attach puts loop, an *eddy.Loop that has not been used yet, on c. Package eddy sets it.
var Attach func(loop io.Closer, c *Clock)

// A Clock is a monotonic clock and a wall clock that move only when told to. Any goroutine may use
// it.
type Clock struct {
	mu   sync.Mutex
	now  int64
	wall time.Time

	holds   holds
	waiters []Waiter // whose jumps were refused since the last change
}

// last is where time ends: just short of the deadline that never comes.
const last = math.MaxInt64 - 1

// New returns a clock with the given readings.
func New(now int64, wall time.Time) *Clock { return &Clock{now: now, wall: wall} }

// Now reads the monotonic clock, in nanoseconds.
func (c *Clock) Now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Wall reads the wall clock.
func (c *Clock) Wall() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wall
}

// Advance lets d pass on both clocks.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pass(int64(d))
}

// JumpTo lets time pass on both clocks until the monotonic one reads at least t, and returns zero.
// If a hold is in the way, no time passes. It then returns for how much real time that hold lasts,
// and wakes w if there is reason to try again sooner.
func (c *Clock) JumpTo(t int64, w Waiter) (held time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t <= c.now {
		return 0
	}
	if held = c.holds.timeLeft(t); held == 0 {
		c.pass(t - c.now)
	} else if !slices.Contains(c.waiters, w) {
		c.waiters = append(c.waiters, w)
	}
	return held
}

// StepWall moves the wall clock alone.
func (c *Clock) StepWall(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall = c.wall.Add(d)
}

func (c *Clock) pass(nanos int64) {
	nanos = min(nanos, last-c.now)
	c.now += nanos
	c.wall = c.wall.Add(time.Duration(nanos))
	c.wakeWaiters()
}
