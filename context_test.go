package eddy_test

import (
	"context"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
)

func TestWithTimeoutExpiresOnTheLoopsClock(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	ctx, cancel := loop.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	child, cancelChild := context.WithCancel(ctx)
	defer cancelChild()
	deadline, _ := ctx.Deadline()
	assert.Equal(t, "the deadline", deadline, clock.Wall().Add(time.Hour))

	assert.OK(t, loop.Run(t.Context()))
	assert.Equal(t, "the time for which it keeps the loop alive", clock.Elapsed(), 0)
	loop.After(time.Hour-1, func() { assert.OK(t, ctx.Err()) })
	loop.After(time.Hour+1, func() {})
	assert.OK(t, loop.Run(t.Context()))
	assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
	assert.ErrorIs(t, child.Err(), context.DeadlineExceeded)
}

func TestWithTimeoutEndsEarly(t *testing.T) {
	loop, _ := eddytest.NewVirtualLoop(t, eddy.Config{})
	expired, cancel := loop.WithTimeout(t.Context(), 0)
	defer cancel()
	assert.ErrorIs(t, expired.Err(), context.DeadlineExceeded)

	cancelled, cancel := loop.WithTimeout(t.Context(), time.Hour)
	cancel()
	assert.ErrorIs(t, cancelled.Err(), context.Canceled)
	assert.OK(t, loop.RunNoWait())
	assert.Equal(t, "the watchers that are left", len(loop.Watchers()), 0)

	parent, cancelParent := context.WithCancel(t.Context())
	child, cancel := loop.WithTimeout(parent, time.Hour)
	defer cancel()
	cancelParent()
	<-child.Done()
	assert.ErrorIs(t, child.Err(), context.Canceled)

	before, cancel := loop.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	assert.OK(t, loop.Close())
	after, cancel := loop.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	assert.ErrorIs(t, before.Err(), context.Canceled)
	assert.ErrorIs(t, after.Err(), context.Canceled)
}
