package eddy

import (
	"iter"
	"math"
	"time"

	"example.com/eddy/internal/queue"
)

// A hook is a watcher that runs in a phase of the loop, and not on an event.
type hook struct {
	watcher
	callback func()
}

// initUnref is Init for the kinds that do not keep the loop alive by default.
func (h *hook) initUnref(call string, l *Loop, callback func()) {
	h.init(call, l, callback != nil)
	h.setState(unref, true)
	h.callback = callback
}

func (h *hook) fire(Events)        { h.callback() }
func (h *hook) callbackPC() funcPC { return pcOf(h.callback) }

type hookKind uint8

const (
	idleHook hookKind = iota
	prepareHook
	checkHook
	forkHook
	embedHook
	cleanupHook
	hookKinds
)

// hookState is a loop's state for its hooks.
type hookState struct {
	active [hookKinds]queue.Map[*watcher, activeWatcher] // in start order

	forksDue    int           // calls of Reinit for which the fork watchers have not run
	checksDue   bool          // the prepare watchers have been queued, and the check watchers not yet
	cleaning    bool          // the cleanup watchers have begun
	plannedWait time.Duration // the argument for the prepare watchers
	calls       uint64        // how many of the loop's callbacks were those of runHooks

	cleanupsLeft []*Cleanup // once they have begun
}

func (s *hookState) has(kind hookKind) bool { return s.active[kind].Len() > 0 }

// byPriority yields the highest priority first, and equals in start order. None of them may be
// started or stopped meanwhile.
func (s *hookState) byPriority(kind hookKind) iter.Seq2[*watcher, activeWatcher] {
	return func(yield func(*watcher, activeWatcher) bool) {
		for p := MaxPriority; p >= MinPriority; p-- {
			for w, self := range s.active[kind].All() {
				if w.priority == p && !yield(w, self) {
					return
				}
			}
		}
	}
}

func (w *watcher) startHook(call string, kind hookKind, self activeWatcher) {
	w.assertUsable(call)
	if !w.Active() {
		w.activate(self)
		w.loop.hooks.active[kind].Put(w, self)
	}
}

// stopHook reports whether the watcher was active.
func (w *watcher) stopHook(call string, kind hookKind) bool {
	wasActive := w.deactivate(call)
	if wasActive {
		w.loop.hooks.active[kind].Delete(w)
	}
	return wasActive
}

// runHooks runs the callbacks of one kind ahead of all others. They go through the pending queue, so that
// Stop, Clear, Break and panics affect them as they do any watcher.
func (l *Loop) runHooks(kind hookKind) {
	for w, self := range l.hooks.byPriority(kind) {
		l.pending.pushHook(w, self)
	}
	l.finishHooks()
}

func (l *Loop) finishHooks() {
	defer func(before uint64) { l.hooks.calls += l.callbacks - before }(l.callbacks)
	l.protect(func() { l.runPending(hookPriority) })
}

// dueBeforePoll reports whether beforePoll has anything to do.
func (l *Loop) dueBeforePoll() bool {
	return l.hooks.has(prepareHook) || l.hooks.forksDue > 0 || l.hooks.checksDue || l.pending.ready(hookPriority)
}

// beforePoll runs the fork and prepare watchers. It reports false if a break came before the
// prepare watchers' turn, and there is to be no poll.
func (l *Loop) beforePoll(mode runMode) bool {
	// A break, a panic or a failed poll may have interrupted the last iteration's hooks.
	l.finishHooks()
	if l.hooks.checksDue {
		l.runChecks()
	}
	l.runForks()
	if l.remote.breaking() {
		return false
	}
	l.runPrepares(mode)
	return true
}

// An Idle calls back once in each iteration in which nothing of its priority or higher is pending.
// Of the active ones, only those with the highest priority run. While any is active the poll does
// not block, so stop it when its work is done.
type Idle struct{ hook }

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Idle) Init(l *Loop, callback func()) {
	w.init("Idle.Init", l, callback != nil)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Idle) Start() { w.startHook("Idle.Start", idleHook, w) }

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Idle) Stop() { w.stopHook("Idle.Stop", idleHook) }

// Feed queues the callback.
func (w *Idle) Feed() { w.feed("Idle.Feed", w, 0) }

func (l *Loop) queueIdle() {
	top := MinPriority
	for w := range l.hooks.active[idleHook].All() {
		top = max(top, w.priority)
	}
	if l.pending.hasAtLeast(top) {
		return
	}
	for w, self := range l.hooks.active[idleHook].All() {
		if w.priority == top {
			w.queue(self, 0)
		}
	}
}

// A Prepare calls back before each poll. Use it to flush what other callbacks have buffered, or to start
// the watchers that a foreign library asks for. The poll takes account of whatever it starts, stops or
// feeds, and of Stop and Break.
//
// Prepare watchers run by priority, and then in start order. They do not prevent the poll from
// blocking, do not end [Loop.RunOnce], and do not keep the loop alive unless SetKeepLoopAlive says
// so after Init. [Check] is their counterpart.
type Prepare struct {
	watcher
	callback func(time.Duration)
}

// Init binds the watcher, which must be stopped, to a loop and a callback. The callback receives
// the longest time that the poll would block, as computed before the first prepare watcher ran: zero
// for not at all, and the largest Duration for no limit.
func (w *Prepare) Init(l *Loop, callback func(wait time.Duration)) {
	w.init("Prepare.Init", l, callback != nil)
	w.setState(unref, true)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Prepare) Start() {
	w.assertUsable("Prepare.Start")
	if embedder := w.loop.embedder; embedder != nil && !w.Active() {
		embedder.again = true
	}
	w.startHook("Prepare.Start", prepareHook, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Prepare) Stop() { w.stopHook("Prepare.Stop", prepareHook) }

// Feed queues the callback among the ordinary ones. It receives a wait of zero.
func (w *Prepare) Feed() { w.feed("Prepare.Feed", w, 0) }

func (w *Prepare) fire(Events)        { w.callback(w.loop.hooks.plannedWait) }
func (w *Prepare) callbackPC() funcPC { return pcOf(w.callback) }

func (l *Loop) runPrepares(mode runMode) {
	if !l.hooks.has(prepareHook) {
		return
	}
	defer func() { l.hooks.plannedWait = 0 }()
	switch deadline := l.planWait(mode); {
	case l.remote.notified.Load():
	case deadline == never:
		l.hooks.plannedWait = math.MaxInt64
	case deadline > l.now:
		l.hooks.plannedWait = max(deadline.Sub(l.Clock()), 0)
	}
	l.hooks.checksDue = true
	l.runHooks(prepareHook)
}

// A Check calls back after each poll, whether or not anything became ready. What the poll found is
// pending by then, and none of it has run.
//
// Check watchers run by priority, and then in start order. After [Prepare] watchers have run, check
// watchers always run before those run again, even if the run ends in between. They do not prevent the
// poll from blocking, do not end [Loop.RunOnce], and do not keep the loop alive unless SetKeepLoopAlive
// says so after Init.
type Check struct{ hook }

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Check) Init(l *Loop, callback func()) { w.initUnref("Check.Init", l, callback) }

// Start makes the watcher active.
func (w *Check) Start() { w.startHook("Check.Start", checkHook, w) }

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Check) Stop() { w.stopHook("Check.Stop", checkHook) }

// Feed queues the callback among the ordinary ones.
func (w *Check) Feed() { w.feed("Check.Feed", w, 0) }

func (l *Loop) runChecks() {
	l.hooks.checksDue = false
	if l.hooks.has(checkHook) {
		l.runHooks(checkHook)
	}
}

// A Fork calls back once for each [Loop.Reinit], at the start of the next iteration and before the
// [Prepare] watchers. A library can recreate its own kernel objects there.
//
// Fork watchers run by priority, and then in start order. They do not end [Loop.RunOnce], and do
// not keep the loop alive unless SetKeepLoopAlive says so after Init.
type Fork struct{ hook }

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Fork) Init(l *Loop, callback func()) { w.initUnref("Fork.Init", l, callback) }

// Start makes the watcher active.
func (w *Fork) Start() { w.startHook("Fork.Start", forkHook, w) }

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Fork) Stop() { w.stopHook("Fork.Stop", forkHook) }

// Feed queues the callback among the ordinary ones.
func (w *Fork) Feed() { w.feed("Fork.Feed", w, 0) }

func (l *Loop) runForks() {
	for n := l.hooks.forksDue; n > 0 && !l.remote.breaking(); n-- {
		l.hooks.forksDue--
		l.runHooks(forkHook)
	}
}

// A Cleanup calls back once, in [Loop.Close]: after the last posted function, and while the
// loop's watchers, streams and [Local] values are still usable. It is inactive in its callback.
//
// Cleanup watchers run by priority, and then in start order. They do not keep the loop alive unless
// SetKeepLoopAlive says so after Init.
type Cleanup struct{ hook }

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Cleanup) Init(l *Loop, callback func()) { w.initUnref("Cleanup.Init", l, callback) }

// Start makes the watcher active. It panics once the cleanup watchers have begun to run.
func (w *Cleanup) Start() {
	w.assertUsable("Cleanup.Start")
	if w.loop.hooks.cleaning && !w.Active() {
		misuse("Cleanup.Start", "the loop is being cleaned up")
	}
	w.startHook("Cleanup.Start", cleanupHook, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Cleanup) Stop() { w.stopHook("Cleanup.Stop", cleanupHook) }

// Feed queues the callback.
func (w *Cleanup) Feed() { w.feed("Cleanup.Feed", w, 0) }

// runCleanups resumes where it left off, if it is called again after a panic.
func (l *Loop) runCleanups() {
	s := &l.hooks
	if !s.cleaning {
		s.cleaning = true
		for _, self := range s.byPriority(cleanupHook) {
			s.cleanupsLeft = append(s.cleanupsLeft, self.(*Cleanup))
		}
	}
	for len(s.cleanupsLeft) > 0 {
		h := s.cleanupsLeft[0]
		s.cleanupsLeft = s.cleanupsLeft[1:]
		if h.Active() { // an earlier one may have stopped it
			h.Stop()
			l.callbacks++
			h.callback()
		}
	}
	s.cleanupsLeft = nil
}
