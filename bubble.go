package eddy

import (
	"errors"
	"fmt"

	"example.com/eddy/internal/poller"
)

var errForeignBubble = fmt.Errorf("eddy: a loop that runs in a testing/synctest bubble must be made there: %w", errors.ErrUnsupported)

// enterBubble puts a new loop on the time of the testing/synctest bubble that it is made in.
func (l *Loop) enterBubble() error {
	if l.config.Backend != "" || l.config.Require != 0 {
		return fmt.Errorf("no backend meets Config.Backend and Require: %w", poller.ErrBubble)
	}
	l.driver, l.epoch = poller.Bubble, poller.BubbleEpoch
	l.config.Spin = 0 // a spin would wait for a clock that stands still
	return nil
}

// refuseInBubble guards the watchers whose events come from outside any bubble. The runtime would
// end the process when one came.
func (l *Loop) refuseInBubble() error {
	if l.driver.Name == poller.Bubble.Name {
		return poller.ErrBubble
	}
	return nil
}
