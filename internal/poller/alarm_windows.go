package poller

import (
	"sync"
	"time"

	"golang.org/x/sys/windows"
)

// alarmKey marks the completions of an alarm.
const alarmKey = 1

// An alarm posts to a completion port at a deadline. The port's own timeout is rounded to the
// system's tick, usually 15.6 ms, whereas the runtime's timers rest on a high-resolution one.
type alarm struct {
	at    int64 // Never once the completion has been taken
	timer *time.Timer

	mu   sync.Mutex
	port windows.Handle // zero once it is closing
}

// advance moves the alarm closer. It is never moved away: one early wake-up is cheaper than a call
// for each postponed timeout.
func (a *alarm) advance(deadline int64) {
	if deadline >= a.at {
		return
	}
	a.at = deadline
	if a.timer == nil {
		a.timer = time.AfterFunc(Never, a.post)
	}
	a.timer.Reset(time.Duration(deadline - Now()))
}

// post runs on a goroutine of the timer's.
func (a *alarm) post() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.port != 0 {
		_ = windows.PostQueuedCompletionStatus(a.port, 0, alarmKey, nil) // the port's timeout remains
	}
}

func (a *alarm) close() {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.port = 0
}
