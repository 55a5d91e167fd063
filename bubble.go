package eddy

import (
	"errors"
	"fmt"

	"example.com/eddy/internal/poller"
)

var errForeignBubble = fmt.Errorf("eddy: a loop that runs in a testing/synctest bubble must be made there: %w", errors.ErrUnsupported)

// A bubbleBackend keeps the system's backend in reserve, in case the loop is put on virtual time. Virtual
// time does not depend on the bubble's, and so allows descriptors.
type bubbleBackend struct {
	poller.Backend
	system       poller.Backend
	systemDriver poller.Driver
}

func (b bubbleBackend) Close() error { return b.system.Close() }

// enterBubble puts a new loop on the time of the testing/synctest bubble that it is made in.
func (l *Loop) enterBubble() {
	l.backend = bubbleBackend{poller.NewBubble(), l.backend, l.driver}
	l.driver, l.epoch = poller.Bubble, poller.BubbleEpoch
	l.config.Spin = 0 // a spin would wait for a clock that stands still
}

// leaveBubble undoes enterBubble, if the loop has not been used.
func (l *Loop) leaveBubble() {
	if b, ok := l.backend.(bubbleBackend); ok {
		l.backend, l.driver, l.epoch = b.system, b.systemDriver, poller.Epoch
	}
}

// refuseInBubble is for the watchers whose events come from a goroutine outside any bubble. Inside a
// bubble, the runtime would end the process at the first such event.
func refuseInBubble() error {
	if poller.InBubble() {
		return poller.ErrBubble
	}
	return nil
}
