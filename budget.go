package eddy

import "time"

// A Budget makes the loop poll again before it has run all that is pending, so that urgent events
// need not wait behind a long queue. The rest stay queued in order. Each posted function counts as
// a callback, and at least one callback runs.
//
// The price is that low priorities wait for as long as higher ones use the budget up.
type Budget struct {
	// Callbacks is how many may run between polls. Zero means no limit.
	Callbacks int

	// Time is how long after a poll a callback may still begin. Zero means no limit. It costs a
	// clock read for each callback.
	Time time.Duration

	// UpTo is the highest priority that the budget applies to. Callbacks above it, and fork, prepare
	// and check watchers, always run and are not counted, though the time they take is.
	UpTo Priority
}

func (b Budget) limits() bool { return b.Callbacks > 0 || b.Time > 0 }

// spending is what one iteration has used of the budget.
type spending struct {
	since     Instant
	callbacks int
}

// runAccounted is runPending for a loop with a budget or a meter.
func (l *Loop) runAccounted(floor Priority) {
	for l.pending.ready(floor) && !l.remote.breaking() {
		priority := l.pending.top()
		next, events := l.pending.pop()
		if next == nil {
			continue
		}
		l.callbacks++
		if next == firer(&l.posts) {
			next.fire(events) // it accounts for each function
		} else {
			l.account(priority, next.target(), func() { next.fire(events) })
		}
	}
}

// account runs a callback, and charges for it even if it panics.
func (l *Loop) account(priority Priority, target code, callback func()) {
	defer l.charge(priority)
	if l.meter != nil {
		defer l.meter.endCallback(l.meter.beginCallback(target))
	}
	callback()
}

func (l *Loop) charge(priority Priority) {
	b := &l.config.Budget
	if priority > b.UpTo {
		return
	}
	l.spent.callbacks++
	if l.spent.callbacks == b.Callbacks || b.Time > 0 && l.Clock().Sub(l.spent.since) >= b.Time {
		l.pending.postpone(b.UpTo)
	}
}
