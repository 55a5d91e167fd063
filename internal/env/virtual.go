package env

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
)

// A VirtualClock moves only when it is told to, or when one of its loops would sleep.
type VirtualClock struct {
	mu   sync.Mutex
	now  int64
	wall time.Time

	holds   queue.Heap[*hold]
	waiters queue.Set[*virtualBackend] // whose jumps were held since the last change
}

type hold struct {
	queue.Position
	instant int64
	expires time.Time // on the real clock
}

// NewVirtualClock returns a clock with the given readings.
func NewVirtualClock(now int64, wall time.Time) *VirtualClock {
	return &VirtualClock{now: now, wall: wall, holds: queue.Heap[*hold]{Less: func(a, b *hold) bool { return a.instant < b.instant }}}
}

// Env returns an environment that is real but for this clock.
func (c *VirtualClock) Env() *Env { return &Env{Clock: c, Poller: c.Poller} }

// Poller returns d with waits that make the clock jump to their deadline.
func (c *VirtualClock) Poller(d poller.Driver) poller.Driver {
	open := d.Open
	d.Open = func() (poller.Backend, error) {
		inner, err := open()
		return &virtualBackend{Backend: inner, clock: c}, err
	}
	return d
}

// Now reads the monotonic clock.
func (c *VirtualClock) Now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Wall reads the wall clock.
func (c *VirtualClock) Wall() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wall
}

// Advance lets d pass on both clocks, whatever the holds.
func (c *VirtualClock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pass(int64(d))
}

// StepWall moves the wall clock alone.
func (c *VirtualClock) StepWall(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall = c.wall.Add(d)
}

// SleepUntil jumps to instant, unless that is held.
func (c *VirtualClock) SleepUntil(instant int64) { c.jump(instant, nil) }

// Hold is as [Clock] describes, but does nothing in a bubble, where no real time can be measured.
func (c *VirtualClock) Hold(instant int64, lasts time.Duration) (release func()) {
	if InBubble() {
		return nil
	}
	h := &hold{instant: instant, expires: time.Now().Add(lasts)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds.Fix(h)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds.Remove(h)
		c.pass(0)
	}
}

// jump lets time pass until instant, and returns zero. If a hold is in the way no time passes. It then
// returns for how much real time that hold lasts, and wakes waiter if there is reason to try sooner.
func (c *VirtualClock) jump(instant int64, waiter *virtualBackend) (held time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if instant <= c.now {
		return 0
	}
	for len(c.holds.Items) > 0 && c.holds.Items[0].instant <= instant {
		h := c.holds.Items[0]
		if left := time.Until(h.expires); left > 0 {
			if waiter != nil {
				c.waiters.Add(waiter)
			}
			return left
		}
		c.holds.Remove(h)
	}
	c.pass(instant - c.now)
	return 0
}

// pass also has the waiters try again. Time ends just short of the deadline that never comes.
func (c *VirtualClock) pass(nanos int64) {
	nanos = min(nanos, poller.Never-1-c.now)
	c.now, c.wall = c.now+nanos, c.wall.Add(time.Duration(nanos))
	for waiter := range c.waiters.All() {
		c.waiters.Delete(waiter)
		waiter.Wake()
	}
}

type virtualBackend struct {
	poller.Backend
	clock *VirtualClock
	woken atomic.Bool
}

func (b *virtualBackend) Wait(deadline int64) ([]poller.Event, error) {
	if deadline == poller.NoWait || deadline == poller.Never {
		defer b.woken.Store(false)
		return b.Backend.Wait(deadline)
	}
	events, err := b.Backend.Wait(poller.NoWait)
	if woken := b.woken.Swap(false); woken || len(events) > 0 || err != nil {
		return events, err
	}
	if held := b.clock.jump(deadline, b); held > 0 {
		return b.Backend.Wait(poller.Now() + int64(held))
	}
	return nil, nil
}

func (b *virtualBackend) Wake() {
	b.woken.Store(true)
	b.Backend.Wake()
}

func (b *virtualBackend) Descriptor() int { return b.Backend.(poller.Pollable).Descriptor() }

func (b *virtualBackend) Close() error {
	b.clock.mu.Lock()
	defer b.clock.mu.Unlock()
	b.clock.waiters.Delete(b)
	return b.Backend.Close()
}
