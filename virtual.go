package eddy

import (
	"io"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/virtual"
)

func init() {
	virtual.Attach = func(loop io.Closer, c *virtual.Clock) {
		l := loop.(*Loop)
		l.leaveBubble()
		l.virtual, l.now = c, Instant(c.Now())
		l.config.Spin = 0 // a spin would wait for a clock that stands still
	}
	virtual.Hold = func(loop io.Closer, instant int64, lasts time.Duration) func() {
		if c := loop.(*Loop).virtual; c != nil && !poller.InBubble() {
			return c.Hold(instant, lasts)
		}
		return nil
	}
}

// skipTo is the wait of a loop on a virtual clock: if nothing is ready, the clock jumps to the deadline.
// While the clock is held, the loop waits in real time.
func (l *Loop) skipTo(deadline Instant) ([]poller.Event, error) {
	events, err := l.backend.Wait(poller.NoWait)
	if len(events) > 0 || err != nil || l.remote.notified.Load() {
		return events, err
	}
	if held := l.jumpTo(deadline); held > 0 {
		return l.block(l.realClock().Add(held))
	}
	return nil, nil
}

func (l *Loop) jumpTo(t Instant) (held time.Duration) {
	return l.virtual.JumpTo(int64(t), clockWaiter{&l.remote})
}

type clockWaiter struct{ remote *Remote }

func (w clockWaiter) Wake() { w.remote.notify() }
