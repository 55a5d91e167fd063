package eddy

// An Idle calls back once in each iteration in which nothing of its priority or higher is pending.
// Of the active ones, only those with the highest priority run. While any is active the poll does
// not block, so stop it when its work is done.
type Idle struct {
	hook
	callback func()
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Idle) Init(l *Loop, callback func()) {
	w.init("Idle.Init", l, callback != nil)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Idle) Start() {
	w.assertUsable("Idle.Start")
	w.join(&w.loop.hooks.idle, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Idle) Stop() {
	if w.delist("Idle.Stop") {
		w.leave(&w.loop.hooks.idle)
	}
}

// Feed queues the callback.
func (w *Idle) Feed() { w.feed("Idle.Feed", w, 0) }

func (w *Idle) fire(Events)      { w.callback() }
func (w *Idle) describe() string { return "idle" }
func (w *Idle) target() code     { return codeOf(w.callback) }

func (l *Loop) queueIdlers() {
	top := MinPriority
	for h := l.hooks.idle.first; h != nil; h = h.next {
		top = max(top, h.priority)
	}
	if l.pending.holds(top) {
		return
	}
	for h := l.hooks.idle.first; h != nil; h = h.next {
		if h.priority == top {
			h.queue(h.self, 0)
		}
	}
}
