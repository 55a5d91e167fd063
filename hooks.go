package eddy

import (
	"iter"
	"math"
	"slices"
	"time"
)

// A hook is a watcher that waits for a phase of the loop.
type hook struct {
	watcher
	prev, next *hook
	self       member
}

// A hookList holds the active hooks of one kind, in start order.
type hookList struct{ first, last *hook }

// hooks is what a loop knows of its hooks.
type hooks struct {
	idle, prepare, check, fork, embed, cleanup hookList

	forksDue int           // reinitialisations that the fork watchers have yet to hear of
	unpaired bool          // the prepare watchers have been queued, and the check watchers not yet
	cleaning bool          // the cleanup watchers have begun
	planned  time.Duration // what the prepare watchers are told
	calls    uint64        // how many of the loop's callbacks were those of runHooks

	cleanupsLeft []*hook // once they have begun
}

func (h *hook) join(list *hookList, self member) {
	if h.Active() {
		return
	}
	h.enlist(self)
	h.self, h.prev = self, list.last
	if list.last == nil {
		list.first = h
	} else {
		list.last.next = h
	}
	list.last = h
}

func (h *hook) leave(list *hookList) {
	if h.prev == nil {
		list.first = h.next
	} else {
		h.prev.next = h.next
	}
	if h.next == nil {
		list.last = h.prev
	} else {
		h.next.prev = h.prev
	}
	h.prev, h.next = nil, nil
}

func (list *hookList) empty() bool { return list.first == nil }

// byPriority yields the most urgent first, and equals in start order. The list must not change.
func (list *hookList) byPriority() iter.Seq[*hook] {
	return func(yield func(*hook) bool) {
		for p := MaxPriority; p >= MinPriority; p-- {
			for h := list.first; h != nil; h = h.next {
				if h.priority == p && !yield(h) {
					return
				}
			}
		}
	}
}

// runHooks runs a list's callbacks ahead of all others. They go through the pending queue, so that
// Stop, Clear, Break and panics mean for them what they mean for any watcher.
func (l *Loop) runHooks(list *hookList) {
	for h := range list.byPriority() {
		l.pending.pushAhead(&h.watcher, h.self)
	}
	l.finishHooks()
}

func (l *Loop) finishHooks() {
	defer func(before uint64) { l.hooks.calls += l.callbacks - before }(l.callbacks)
	l.protect(func() { l.runPending(hookPriority) })
}

// dueBeforePoll reports whether beforePoll has anything to do.
func (l *Loop) dueBeforePoll() bool {
	return !l.hooks.prepare.empty() || l.hooks.forksDue > 0 || l.hooks.unpaired || l.pending.ready(hookPriority)
}

// beforePoll runs the fork and prepare watchers. It reports false if a break came before the
// prepare watchers' turn, and there is to be no poll.
func (l *Loop) beforePoll(mode runMode) bool {
	// A break, a panic or a failed poll may have cut the last iteration's hooks short.
	if l.finishHooks(); l.hooks.unpaired {
		l.runChecks()
	}
	if l.runForks(); l.remote.breaking() {
		return false
	}
	l.runPrepares(mode)
	return true
}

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

// A Fork calls back once for each [Loop.Reinit], at the start of the next iteration and before the
// [Prepare] watchers. It is where a library renews kernel objects of its own.
//
// Fork watchers run by priority, and then in start order. They do not end [Loop.RunOnce], and do
// not keep the loop alive unless SetKeepLoopAlive says so after Init.
type Fork struct {
	hook
	callback func()
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Fork) Init(l *Loop, callback func()) {
	w.init("Fork.Init", l, callback != nil)
	w.setState(excused, true)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Fork) Start() {
	w.assertUsable("Fork.Start")
	w.join(&w.loop.hooks.fork, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Fork) Stop() {
	if w.delist("Fork.Stop") {
		w.leave(&w.loop.hooks.fork)
	}
}

// Feed queues the callback among the ordinary ones.
func (w *Fork) Feed() { w.feed("Fork.Feed", w, 0) }

func (w *Fork) fire(Events)      { w.callback() }
func (w *Fork) describe() string { return "fork" }
func (w *Fork) target() code     { return codeOf(w.callback) }

func (l *Loop) runForks() {
	for n := l.hooks.forksDue; n > 0 && !l.remote.breaking(); n-- {
		l.hooks.forksDue--
		l.runHooks(&l.hooks.fork)
	}
}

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
