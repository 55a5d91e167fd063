package eddy

import (
	"time"

	"example.com/eddy/internal/poller"
)

// planWait returns the time until which the poll may block.
func (l *Loop) planWait(mode runMode) Instant {
	if mode == noWait {
		return poller.NoWait
	}
	deadline := l.nextWork()
	if l.config.CollectTimers > 0 && deadline != poller.NoWait {
		return max(deadline, l.Clock().Add(l.config.CollectTimers))
	}
	return deadline
}

// nextWork returns when the loop will have something to do, even if the poll finds nothing.
func (l *Loop) nextWork() Instant {
	if l.pending.count > 0 || l.posts.left() > 0 || l.files.alwaysReady.Len() > 0 ||
		!l.hooks.idle.empty() || l.hooks.forksDue > 0 {
		return poller.NoWait
	}
	deadline := max(Instant(l.timers.Next()), poller.NoWait)
	if !l.calendar.empty() {
		deadline = min(deadline, l.nextPeriodic())
	}
	for w := range l.embeds() {
		deadline = min(deadline, w.deadline())
	}
	return deadline
}

func (l *Loop) poll(deadline Instant) ([]poller.Event, error) {
	l.mark(waiting)
	if deadline <= l.now {
		return l.backend.Wait(poller.NoWait)
	}
	if l.config.CollectIO > 0 || l.restUntil > l.now {
		if err := l.rest(min(deadline, max(l.now.Add(l.config.CollectIO), l.restUntil))); err != nil {
			return nil, err
		}
	}
	if l.virtual != nil && deadline != never {
		return l.skipTo(deadline)
	}
	if l.config.Spin > 0 {
		until := min(deadline, l.Clock().Add(l.config.Spin))
		for !l.remote.rung.Load() && l.Clock() < until {
			if events, err := l.backend.Wait(poller.NoWait); len(events) > 0 || err != nil {
				return events, err
			}
		}
	}
	return l.block(deadline)
}

// block waits for descriptors and other goroutines, until a deadline on the real clock.
func (l *Loop) block(deadline Instant) ([]poller.Event, error) {
	if !l.remote.fallAsleep() {
		deadline = poller.NoWait
	}
	events, err := l.backend.Wait(int64(deadline))
	l.remote.wakeUp()
	return events, err
}

// rest lets time pass, deaf to descriptors and other goroutines.
func (l *Loop) rest(until Instant) (err error) {
	for err == nil && l.Clock() < until && l.remote.stop.Load() == 0 {
		switch {
		case l.virtual != nil:
			l.jumpTo(until) // if the clock is held, the poll does the waiting
			return nil
		case l.couch != nil:
			_, err = l.couch.Wait(int64(until))
		default:
			time.Sleep(until.Sub(l.Clock()))
		}
	}
	return err
}

// openCouch gives a loop that collects I/O an empty backend to rest on. The runtime's sleep would
// make timers up to a millisecond late.
func (l *Loop) openCouch() (err error) {
	if l.config.CollectIO > 0 {
		l.couch, err = l.driver.Open()
	}
	return err
}
