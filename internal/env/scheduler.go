package env

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A Scheduler runs a simulation's loops, and what they start with [Env.Go], one at a time. So it must be
// told whenever one of them waits for another.
type Scheduler interface {
	// Visit reports whether the caller is the test, which may use a loop that another goroutine is running, since
	// that one is suspended. It calls wake unless the test is only looking.
	Visit(wake func()) bool

	// These serve the methods of [Env].
	Await(ready func() bool)
	AfterDone(ctx context.Context, fn func()) (stop func() bool)
	After(delay time.Duration, fn func()) (stop func() bool)
}

// Simulated reports whether the loop is part of a simulation.
func (e *Env) Simulated() bool { return e.Scheduler != nil }

// Await must come before an operation that blocks, and ready must report whether that would return at once.
// A simulation runs everything else until it does. Otherwise Await does nothing.
func (e *Env) Await(ready func() bool) {
	if e.Simulated() {
		e.Scheduler.Await(ready)
	}
}

// AwaitUnlocked is the Await before taking a lock whose holder may be waiting.
func (e *Env) AwaitUnlocked(mu *sync.Mutex) {
	if !e.Simulated() {
		return
	}
	e.Await(func() bool {
		unlocked := mu.TryLock()
		if unlocked {
			mu.Unlock()
		}
		return unlocked
	})
}

// AfterDone is [context.AfterFunc], and After is [time.AfterFunc]. In a simulation fn must not block.
func (e *Env) AfterDone(ctx context.Context, fn func()) (stop func() bool) {
	if e.Simulated() {
		return e.Scheduler.AfterDone(ctx, fn)
	}
	return context.AfterFunc(ctx, fn)
}

// After is described at [Env.AfterDone].
func (e *Env) After(delay time.Duration, fn func()) (stop func() bool) {
	if e.Simulated() {
		return e.Scheduler.After(delay, fn)
	}
	return time.AfterFunc(delay, fn).Stop
}

// A Cond is a [sync.Cond] whose waits a simulation can see. Its lock must be held for Broadcast too.
type Cond struct {
	sync.Cond
	broadcasts uint32
}

// Broadcast wakes all that wait.
func (c *Cond) Broadcast() {
	c.broadcasts++
	c.Cond.Broadcast()
}

// Wait waits for a Broadcast, on behalf of a loop in e.
func (c *Cond) Wait(e *Env) {
	if !e.Simulated() {
		c.Cond.Wait()
		return
	}
	before := c.broadcasts
	c.L.Unlock()
	defer c.L.Lock()
	e.Await(func() bool { return c.broadcasts != before })
}

// RequireReal returns an error in a simulation, and otherwise nil. It is for what would reach the real system,
// or run beside the scheduler.
func (e *Env) RequireReal(what string) error {
	if e.Simulated() {
		return NotSimulated(what)
	}
	return nil
}

// NotSimulated returns the error for something that a simulation lacks.
func NotSimulated(what string) error {
	return fmt.Errorf("%s cannot be simulated: %w", what, errors.ErrUnsupported)
}

// IsClosed reports whether c, on which nothing is sent, has been closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
