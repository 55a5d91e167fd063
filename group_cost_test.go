//go:build !race

// The race detector makes system calls allocate.

package eddy_test

import (
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/testing/assert"
)

// A burstSpy holds its loop just before it sleeps, until a whole burst has been posted.
type burstSpy struct {
	poller.Backend
	armed        atomic.Bool
	wakes        atomic.Int64
	asleep, sent chan struct{}
}

func (s *burstSpy) Wait(deadline int64) ([]poller.Event, error) {
	if deadline == poller.NoWait {
		return s.Backend.Wait(deadline)
	}
	if s.armed.Swap(false) {
		s.asleep <- struct{}{}
		<-s.sent
	}
	return s.Backend.Wait(deadline)
}

func (s *burstSpy) Wake() {
	s.wakes.Add(1)
	s.Backend.Wake()
}

func TestBurstFromAnotherGoroutineCostsOneWakeUpAndNoAllocation(t *testing.T) {
	const burst, runs = 1000, 20
	loop := newFastLoop(t, eddy.Config{})
	backend := &burstSpy{asleep: make(chan struct{}, 1), sent: make(chan struct{})}
	eddy.WrapBackend(loop, func(b poller.Backend) poller.Backend {
		backend.Backend = b
		return backend
	})
	backend.armed.Store(true)
	background(t, loop)
	defer close(backend.sent)
	ran := 0
	count := func() {
		ran++
		backend.armed.Store(ran%burst == 0)
	}
	postBurst := func() {
		for range burst {
			assert.OK(t, loop.Remote().Post(count))
		}
		backend.sent <- struct{}{}
		<-backend.asleep
	}
	<-backend.asleep
	postBurst() // the loop has two lists to grow, and AllocsPerRun warms up one
	assert.Equal(t, "allocations for a burst", testing.AllocsPerRun(runs, postBurst), 0)
	assert.Equal(t, "posts that ran", ran, (runs+2)*burst)
	assert.Equal(t, "wake-ups", backend.wakes.Load(), runs+2)
}
