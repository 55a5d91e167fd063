package poller

import (
	"errors"
	"fmt"
	"time"
)

// Bubble is the driver for a bubble of testing/synctest. The time there passes only while every
// goroutine waits for another of the bubble, so this backend waits on a channel, and cannot
// watch descriptors. Its deadlines count from [BubbleEpoch].
var Bubble = Driver{Name: "synctest", Open: func() (Backend, error) { return NewBubble(), nil }}

// NewBubble returns a backend of [Bubble], which needs no closing.
func NewBubble() Backend { return make(bubble, 1) }

// BubbleEpoch is a second before every bubble's time begins.
var BubbleEpoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(-time.Second)

// ErrBubble is the error for anything that would have to wake a loop from outside its bubble.
var ErrBubble = fmt.Errorf("in a testing/synctest bubble a loop cannot wait for the system, "+
	"because the bubble's time would stand still; see eddytest.NewVirtualLoop: %w", errors.ErrUnsupported)

// InBubble reports whether the calling goroutine is in a bubble. Only there does the time have no
// monotonic reading.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore that reading
}

type bubble chan struct{}

func (bubble) Add(int, uint32, Events) error    { return ErrBubble }
func (bubble) Modify(int, uint32, Events) error { return ErrBubble }
func (bubble) Remove(int)                       {}
func (bubble) Close() error                     { return nil }

func (b bubble) Wake() {
	select {
	case b <- struct{}{}:
	default:
	}
}

func (b bubble) Wait(deadline int64) ([]Event, error) {
	if deadline == NoWait {
		return nil, nil
	}
	var due <-chan time.Time
	if deadline != Never {
		due = time.After(time.Duration(deadline) - time.Since(BubbleEpoch))
	}
	select {
	case <-b:
	case <-due:
	}
	return nil, nil
}
