package eddy

import (
	"iter"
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
