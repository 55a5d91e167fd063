package eddy

import (
	"time"

	"example.com/eddy/internal/wheel"
)

// A Timer calls back after a delay, once or repeatedly. It follows the monotonic clock and never
// fires early. Timers of one priority that are due together run by deadline, and among equals in
// the order they were started. Starting, resetting and stopping take constant time.
//
// Any delay works. With one of zero or less the timer fires in the next iteration, after a poll.
type Timer struct {
	watcher
	node     wheel.Node[*Timer]
	callback func()
	repeat   time.Duration
}

func (l *Loop) queueTimers() { l.timers.Expire(int64(l.now), (*Timer).expire) }

// After starts and returns a timer that calls fn once, after delay.
func (l *Loop) After(delay time.Duration, fn func()) *Timer {
	return l.newTimer("Loop.After", delay, 0, fn)
}

// Every starts and returns a timer that calls fn at each interval, which must be positive.
func (l *Loop) Every(interval time.Duration, fn func()) *Timer {
	if interval <= 0 {
		misuse("Loop.Every", "the interval must be positive")
	}
	return l.newTimer("Loop.Every", interval, interval, fn)
}

func (l *Loop) newTimer(call string, delay, repeat time.Duration, fn func()) *Timer {
	t := &Timer{repeat: repeat}
	t.bind(call, l, fn)
	t.reset(call, delay)
	return t
}

// Init binds the timer, which must be stopped, to a loop and a callback.
func (t *Timer) Init(l *Loop, callback func()) { t.bind("Timer.Init", l, callback) }

func (t *Timer) bind(call string, l *Loop, callback func()) {
	t.init(call, l, callback != nil)
	t.callback, t.node.Owner = callback, t
}

// Start makes the timer fire when delay has passed from this call. If the timer is active it does
// nothing.
func (t *Timer) Start(delay time.Duration) {
	t.assertUsable("Timer.Start")
	if !t.Active() {
		t.schedule(t.loop.Clock().Add(delay))
	}
}

// StartAt is like Start with a deadline, such as loop.Now().Add(delay). It reads no clock, which
// makes it several times cheaper.
func (t *Timer) StartAt(deadline Instant) {
	t.assertUsable("Timer.StartAt")
	if !t.Active() {
		t.schedule(deadline)
	}
}

// Reset is like Start, but replaces an active timer's deadline, and cancels a queued callback.
func (t *Timer) Reset(delay time.Duration) { t.reset("Timer.Reset", delay) }

func (t *Timer) reset(call string, delay time.Duration) {
	t.assertUsable(call)
	t.cancel()
	t.schedule(t.loop.Clock().Add(delay))
}

// ResetAt is like Reset with a deadline, and reads no clock.
func (t *Timer) ResetAt(deadline Instant) {
	t.assertUsable("Timer.ResetAt")
	t.cancel()
	t.schedule(deadline)
}

// SetRepeat makes the timer repeat at the given interval, or not if that is zero or less. It takes
// effect at the next expiry or Again.
//
// Each deadline counts from the one before, so the timer does not drift. If that time has passed
// already, the timer waits a full interval instead of catching up.
func (t *Timer) SetRepeat(interval time.Duration) {
	t.assertOwner("Timer.SetRepeat")
	t.repeat = interval
}

// Again resets the timer to its repeat interval, or stops it if it has none.
func (t *Timer) Again() {
	t.assertOwner("Timer.Again")
	if t.repeat > 0 {
		t.reset("Timer.Again", t.repeat)
	} else {
		t.Stop()
	}
}

// Remaining returns how long it is from this call until the timer is due. That is zero if it is
// overdue or not active.
func (t *Timer) Remaining() time.Duration {
	t.assertOwner("Timer.Remaining")
	if !t.Active() {
		return 0
	}
	return max(Instant(t.node.Deadline()).Sub(t.loop.Clock()), 0)
}

// Stop makes the timer inactive and cancels a queued callback.
func (t *Timer) Stop() {
	t.assertOwner("Timer.Stop")
	if t.state == active { // the fast path: no other flag is set
		t.state = 0
		t.loop.alive--
	} else if !t.stop("Timer.Stop") {
		return
	}
	t.loop.timers.Remove(&t.node)
}

// Feed queues the callback, and leaves the deadline alone.
func (t *Timer) Feed() { t.feed("Timer.Feed", t, 0) }

func (t *Timer) schedule(deadline Instant) {
	if t.state == 0 {
		t.state = active
		t.loop.alive++
	} else if !t.Active() {
		t.setState(active, true)
	}
	t.loop.timers.Set(&t.node, int64(deadline))
}

func (t *Timer) expire() {
	if t.state&ioTimeout != 0 {
		t.callback() // which only queues its IO
		return
	}
	t.queue(t, 0)
	if t.repeat <= 0 {
		t.setState(active, false)
		return
	}
	next := Instant(t.node.Deadline()).Add(t.repeat)
	if next <= t.loop.now {
		next = t.loop.now.Add(t.repeat)
	}
	t.schedule(next)
}

func (t *Timer) fire(Events)        { t.callback() }
func (t *Timer) callbackPC() funcPC { return pcOf(t.callback) }

func (t *Timer) describe() string {
	what := "timer due in " + t.Remaining().String()
	if t.repeat > 0 {
		what += ", then every " + t.repeat.String()
	}
	return what
}
