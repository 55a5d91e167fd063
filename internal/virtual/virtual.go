// Package virtual is the seam through which package eddytest gives a loop a clock of its own,
// without a setting that programs could see.
package virtual

import (
	"io"
	"math"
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

// AdvanceTo lets time pass on both clocks until the monotonic one reads at least t.
func (c *Clock) AdvanceTo(t int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pass(max(t, c.now) - c.now)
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
}
