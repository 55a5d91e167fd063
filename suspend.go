package eddy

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
// as before, so an [Instant] that the program has kept does not move.
//
// It takes time in proportion to the number of timers, and does not reach an embedded loop. If the
// loop is not suspended it does nothing.
func (l *Loop) Resume() {
	l.AssertOwner("Loop.Resume")
	if !l.suspended {
		return
	}
	l.suspended = false
	l.timers.Postpone(int64(l.Refresh().Sub(l.suspendedAt)))
	l.calendar.invalidate()
	l.queuePeriodics()
}
