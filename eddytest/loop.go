// Package eddytest helps to test programs that run on an event loop. It has loops and groups that
// check how they are used, a virtual clock, and a check for leaked descriptors and goroutines.
package eddytest

import (
	"context"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
)

// NewLoop returns a loop with [eddy.Config.Debug] set. When the test ends, the loop is closed and
// [CheckLeaks] applies.
func NewLoop(t testing.TB, config eddy.Config) *eddy.Loop {
	t.Helper()
	CheckLeaks(t)
	config.Debug = true
	loop, err := eddy.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := loop.Close(); err != nil {
			t.Error(err)
		}
	})
	return loop
}

// NewVirtualLoop is like [NewLoop], but the loop's time is virtual. It stands still while there is
// work, and where the loop would sleep until a deadline it jumps there, so an hour of timers runs
// in milliseconds and each fires exactly on time. [eddy.Config.Spin] has no effect.
//
// Descriptors and posts are real, and with no deadline ahead the loop blocks until one of them has
// something. With a deadline ahead it does not wait for them: a timeout fires before any reply that
// another goroutine or process has yet to send. Only the default stall and close timeouts of streams
// first wait up to three real seconds for the peer.
//
// In a bubble of [testing/synctest] it keeps its own time, not the bubble's, and can still watch
// descriptors.
func NewVirtualLoop(t testing.TB, config eddy.Config) (*eddy.Loop, *Clock) {
	t.Helper()
	clock := &Clock{env.NewVirtualClock(start, time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC))}
	return clock.NewLoop(t, config), clock
}

// start is not zero because a real loop's time never is, and programs use zero for "not set".
const start = int64(time.Second)

// A Clock is the time of a loop from [NewVirtualLoop]. Any goroutine may use it.
type Clock struct{ time *env.VirtualClock }

// NewLoop returns one more loop on this clock, such as the inner loop of an [eddy.Embed]. Whichever
// loop would sleep moves the time for all.
func (c *Clock) NewLoop(t testing.TB, config eddy.Config) *eddy.Loop {
	t.Helper()
	loop := NewLoop(t, config)
	if err := env.Attach(loop, c.time.Env()); err != nil {
		t.Fatal(err)
	}
	return loop
}

// Elapsed returns how much time has passed since the loop was made.
func (c *Clock) Elapsed() time.Duration { return time.Duration(c.time.Now() - start) }

// Advance lets d pass, which must not be negative. It runs no callbacks: timers that fall due fire
// in the loop's next iteration. Inside a callback it stands for slow work.
func (c *Clock) Advance(d time.Duration) {
	if d < 0 {
		panic("eddytest: Clock.Advance: the duration must not be negative")
	}
	c.time.Advance(d)
}

// Wall reads the wall clock, which starts at midnight UTC on 1 January 2000 and moves as time
// passes.
func (c *Clock) Wall() time.Time { return c.time.Wall() }

// StepWall sets the wall clock forward or back by d, as an administrator might. No time passes.
func (c *Clock) StepWall(d time.Duration) { c.time.StepWall(d) }

// StartGroup returns a running group of n loops with [eddy.Config.Debug] set. When the test ends,
// the group is stopped and closed, and [CheckLeaks] applies. The test fails if the run does.
func StartGroup(t testing.TB, n int, config eddy.Config) *eddy.Group {
	t.Helper()
	CheckLeaks(t)
	config.Debug = true
	group, err := eddy.NewGroup(n, config)
	if err != nil {
		t.Fatal(err)
	}
	result := make(chan error)
	go func() { result <- group.Run(context.Background()) }()
	t.Cleanup(func() {
		group.Stop()
		switch err := (<-result).(type) { //nolint:errorlint // Run does not wrap it
		case nil:
		case *eddy.PanicError:
			t.Errorf("%v\n\n%s", err, err.Stack)
		default:
			t.Error(err)
		}
		if err := group.Close(); err != nil {
			t.Error(err)
		}
	})
	for _, loop := range group.Loops() {
		if err := loop.Remote().Call(t.Context(), func() {}); err != nil { // from now on it has an owner
			t.Fatal(err)
		}
	}
	return group
}
