package env

import (
	"errors"
	"fmt"
	"time"

	"example.com/eddy/internal/poller"
)

// Bubble is the environment in a bubble of testing/synctest. The time there passes only while every
// goroutine waits for another of the bubble, so its backend waits on a channel, and cannot watch
// descriptors.
var Bubble = &Env{Clock: bubbleClock{}, Poller: func(poller.Driver) poller.Driver {
	return poller.Driver{Name: "synctest", Open: func() (poller.Backend, error) { return make(bubbleBackend, 1), nil }}
}}

// ErrBubble is the error for anything that would have to wake a loop from outside its bubble.
var ErrBubble = fmt.Errorf("in a testing/synctest bubble a loop cannot wait for the system, "+
	"because the bubble's time would stand still; see eddytest.NewVirtualLoop: %w", errors.ErrUnsupported)

// InBubble reports whether the calling goroutine is in a bubble. Only there does the time have no
// monotonic reading.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore that reading
}

// bubbleEpoch is a second before every bubble's time begins.
var bubbleEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(-time.Second)

type bubbleClock struct{}

func (bubbleClock) Now() int64                       { return int64(time.Since(bubbleEpoch)) }
func (bubbleClock) Wall() time.Time                  { return time.Now() }
func (c bubbleClock) SleepUntil(instant int64)       { time.Sleep(time.Duration(instant - c.Now())) }
func (bubbleClock) Hold(int64, time.Duration) func() { return nil }

type bubbleBackend chan struct{}

func (bubbleBackend) Add(int, uint32, poller.Events) error    { return ErrBubble }
func (bubbleBackend) Modify(int, uint32, poller.Events) error { return ErrBubble }
func (bubbleBackend) Remove(int)                              {}
func (bubbleBackend) Close() error                            { return nil }

func (b bubbleBackend) Wake() {
	select {
	case b <- struct{}{}:
	default:
	}
}

func (b bubbleBackend) Wait(deadline int64) ([]poller.Event, error) {
	if deadline == poller.NoWait {
		return nil, nil
	}
	var due <-chan time.Time
	if deadline != poller.Never {
		due = time.After(time.Duration(deadline - bubbleClock{}.Now()))
	}
	select {
	case <-b:
	case <-due:
	}
	return nil, nil
}
