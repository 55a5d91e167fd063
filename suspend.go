package eddy

import "time"

// Suspend notes the time for [Loop.Resume], and does nothing else. Call it before the process
// stops, as on SIGTSTP, if that pause should not count against timeouts. If the loop is suspended
// already it does nothing.
func (l *Loop) Suspend() {
	l.AssertOwner("Loop.Suspend")
	if !l.suspended {
		l.suspended, l.suspendedAt = true, l.Clock()
	}
}

// Resume postpones each active [Timer] and each timeout of an [IO] by the time since
// [Loop.Suspend]. A repeating [Periodic] skips the occurrences in between. The clock itself goes on
// as before, so an [Instant] that the program has kept does not move; see [Loop.Postponed].
//
// It takes time in proportion to the number of timers, and does not reach an embedded loop. If the
// loop is not suspended it does nothing.
func (l *Loop) Resume() {
	l.AssertOwner("Loop.Resume")
	if !l.suspended {
		return
	}
	l.suspended = false
	pause := l.Refresh().Sub(l.suspendedAt)
	l.postponed += pause
	l.timers.Postpone(int64(pause))
	l.calendar.invalidate()
	l.queuePeriodics()
}

// Postponed returns the total by which [Loop.Resume] has postponed the timers. A layer that keeps
// deadlines of its own follows a suspension if it counts them in the loop's time less this.
func (l *Loop) Postponed() time.Duration { return l.postponed }
