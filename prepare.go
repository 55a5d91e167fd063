package eddy

import (
	"math"
	"time"
)

// A Prepare calls back before each poll: the place to flush what the callbacks have gathered, or
// to start the watchers that a foreign library asks for. The poll honours whatever it starts, stops
// or feeds, and Stop and Break.
//
// Prepare watchers run by priority, and then in start order. They do not prevent the poll from
// blocking, do not end [Loop.RunOnce], and do not keep the loop alive unless SetKeepLoopAlive says
// so after Init. [Check] is their counterpart.
type Prepare struct {
	hook
	callback func(time.Duration)
}

// Init binds the watcher, which must be stopped, to a loop and a callback. The callback is told
// for how long at most the poll would block as things stood before the first of them ran: zero for
// not at all, and the largest Duration for no limit.
func (w *Prepare) Init(l *Loop, callback func(wait time.Duration)) {
	w.init("Prepare.Init", l, callback != nil)
	w.setState(excused, true)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Prepare) Start() {
	w.assertUsable("Prepare.Start")
	if host := w.loop.host; host != nil && !w.Active() {
		host.again = true
	}
	w.join(&w.loop.hooks.prepare, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Prepare) Stop() {
	if w.delist("Prepare.Stop") {
		w.leave(&w.loop.hooks.prepare)
	}
}

// Feed queues the callback among the ordinary ones. It is told a wait of zero.
func (w *Prepare) Feed() { w.feed("Prepare.Feed", w, 0) }

func (w *Prepare) fire(Events)      { w.callback(w.loop.hooks.planned) }
func (w *Prepare) describe() string { return "prepare" }
func (w *Prepare) target() code     { return codeOf(w.callback) }

func (l *Loop) runPrepares(mode runMode) {
	if l.hooks.prepare.empty() {
		return
	}
	defer func() { l.hooks.planned = 0 }()
	switch deadline := l.planWait(mode); {
	case l.remote.rung.Load():
	case deadline == never:
		l.hooks.planned = math.MaxInt64
	case deadline > l.now:
		l.hooks.planned = max(deadline.Sub(l.Clock()), 0)
	}
	l.hooks.unpaired = true
	l.runHooks(&l.hooks.prepare)
}
