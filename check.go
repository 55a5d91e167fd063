package eddy

// A Check calls back after each poll, whether or not anything became ready. What the poll found is
// pending by then, and none of it has run.
//
// Check watchers run by priority, and then in start order. Each round of [Prepare] watchers is
// followed by a round of these before the next, even if the run ends in between. They do not
// prevent the poll from blocking, do not end [Loop.RunOnce], and do not keep the loop alive unless
// SetKeepLoopAlive says so after Init.
type Check struct {
	hook
	callback func()
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Check) Init(l *Loop, callback func()) {
	w.init("Check.Init", l, callback != nil)
	w.setState(excused, true)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Check) Start() {
	w.assertUsable("Check.Start")
	w.join(&w.loop.hooks.check, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Check) Stop() {
	if w.delist("Check.Stop") {
		w.leave(&w.loop.hooks.check)
	}
}

// Feed queues the callback among the ordinary ones.
func (w *Check) Feed() { w.feed("Check.Feed", w, 0) }

func (w *Check) fire(Events)      { w.callback() }
func (w *Check) describe() string { return "check" }
func (w *Check) target() code     { return codeOf(w.callback) }

func (l *Loop) runChecks() {
	l.hooks.unpaired = false
	if !l.hooks.check.empty() {
		l.runHooks(&l.hooks.check)
	}
}
