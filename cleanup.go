package eddy

import "slices"

// A Cleanup calls back once, in [Loop.Close]: after the last posted function, and while the
// loop's watchers, streams and [Local] values are still usable. It is inactive in its callback.
//
// Cleanup watchers run by priority, and then in start order. They do not keep the loop alive unless
// SetKeepLoopAlive says so after Init.
type Cleanup struct {
	hook
	callback func()
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Cleanup) Init(l *Loop, callback func()) {
	w.init("Cleanup.Init", l, callback != nil)
	w.setState(excused, true)
	w.callback = callback
}

// Start makes the watcher active. It panics once the loop has come to its cleanup watchers.
func (w *Cleanup) Start() {
	w.assertUsable("Cleanup.Start")
	if w.loop.hooks.cleaning && !w.Active() {
		misuse("Cleanup.Start", "the loop is being cleaned up")
	}
	w.join(&w.loop.hooks.cleanup, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Cleanup) Stop() {
	if w.delist("Cleanup.Stop") {
		w.leave(&w.loop.hooks.cleanup)
	}
}

// Feed queues the callback.
func (w *Cleanup) Feed() { w.feed("Cleanup.Feed", w, 0) }

func (w *Cleanup) fire(Events)      { w.callback() }
func (w *Cleanup) describe() string { return "cleanup" }
func (w *Cleanup) target() code     { return codeOf(w.callback) }

// runCleanups goes on where it left off, if it is called again after a panic.
func (l *Loop) runCleanups() {
	s := &l.hooks
	if !s.cleaning {
		s.cleaning, s.cleanupsLeft = true, slices.Collect(s.cleanup.byPriority())
	}
	for len(s.cleanupsLeft) > 0 {
		h := s.cleanupsLeft[0]
		s.cleanupsLeft = s.cleanupsLeft[1:]
		if h.Active() { // an earlier one may have stopped it
			h.self.Stop()
			l.callbacks++
			h.self.fire(0)
		}
	}
	s.cleanupsLeft = nil
}
