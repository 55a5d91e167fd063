package eddy

import "runtime"

// holds counts the holds that are not released.
type holds struct {
	count    int
	byCaller map[uintptr]int
}

// Hold keeps the loop alive, as an active watcher does, until release is called on the loop. It is
// for work on another goroutine whose result will be posted. Calling release again does nothing.
func (l *Loop) Hold() (release func()) {
	l.AssertOwner("Loop.Hold")
	var stack [1]uintptr
	runtime.Callers(2, stack[:])
	caller, held := stack[0], true
	l.countHold(caller, 1)
	return func() {
		l.AssertOwner("release of Loop.Hold")
		if held {
			held = false
			l.countHold(caller, -1)
		}
	}
}

func (l *Loop) countHold(caller uintptr, n int) {
	if l.holds.byCaller == nil {
		l.holds.byCaller = make(map[uintptr]int)
	}
	l.holds.byCaller[caller] += n
	l.holds.count += n
	l.alive += n
}
