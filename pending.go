package eddy

import (
	"iter"
	"math/bits"
	"time"
	"weak"

	"example.com/eddy/internal/guard"
)

const (
	hookPriority = MaxPriority + 1 // of fork, prepare and check watchers in their phases
	priorities   = int(hookPriority-MinPriority) + 1

	minRingSize  = 64
	keptRingSize = 1 << 16 // a larger ring buffer is left to the collector once it is empty
)

// pendingQueue holds the pending watchers, with one level for each priority, the highest first.
type pendingQueue struct {
	count    int
	nonEmpty uint8 // a bit for each level that holds watchers
	deferred uint8 // a bit for each level that must wait for the next iteration
	levels   [priorities]level
}

// A level is a first-in, first-out ring buffer. Positions only increase, so a watcher can store its own.
// A cancelled callback leaves a hole.
type level struct {
	ring       []queued // its length is a power of two
	head, tail uint32
	large      weak.Pointer[[]queued] // such a ring, for the next large burst if that comes first
	count      int                    // without the holes
	fedLeft    int                    // how many more fed watchers may run in this iteration
}

type queued struct {
	*watcher
	self anyWatcher
	fed  bool
}

func levelOf(p Priority) int { return int(hookPriority - p) }

func (w *watcher) level() int {
	if w.state&asHook != 0 {
		return levelOf(hookPriority)
	}
	return levelOf(w.priority)
}

func (n *level) at(pos uint32) *queued { return &n.ring[pos&uint32(len(n.ring)-1)] }

// push queues w, or adds to its events if it is queued already.
func (q *pendingQueue) push(w *watcher, self anyWatcher, events Events, fed bool) {
	w.events |= events
	if w.Pending() {
		return
	}
	i := w.level()
	n := &q.levels[i]
	if int(n.tail-n.head) == len(n.ring) {
		n.makeRoom()
	}
	*n.at(n.tail) = queued{w, self, fed}
	w.pos = n.tail
	w.state |= pending
	n.tail++
	n.count++
	q.count++
	q.nonEmpty |= 1 << i
}

// pushHook queues w before all ordinary callbacks, even if it is queued as one already.
func (q *pendingQueue) pushHook(w *watcher, self anyWatcher) {
	if w.state&asHook == 0 {
		w.cancel()
		w.state |= asHook
		q.push(w, self, 0, false)
	}
}

// makeRoom removes the holes, and doubles the ring if that would leave it over half full.
func (n *level) makeRoom() {
	old := *n
	if n.count >= len(n.ring)/2 {
		n.ring = n.largerRing()
	}
	n.tail = n.head
	for pos := old.head; pos != old.tail; pos++ {
		if e := *old.at(pos); e.watcher != nil {
			*old.at(pos) = queued{}
			*n.at(n.tail) = e
			if n.tail != pos { // saves a cache miss if it has not moved
				e.pos = n.tail
			}
			n.tail++
		}
	}
}

func (n *level) largerRing() []queued {
	if large := n.large.Value(); large != nil && len(n.ring) >= keptRingSize/16 {
		n.large = weak.Pointer[[]queued]{}
		return *large
	}
	return make([]queued, max(2*len(n.ring), minRingSize))
}

func (q *pendingQueue) remove(w *watcher) {
	q.clearSlot(w.level(), w.pos)
	w.state, w.events = w.state&^(pending|asHook), 0
}

func (q *pendingQueue) clearSlot(level int, pos uint32) {
	n := &q.levels[level]
	*n.at(pos) = queued{}
	if pos == n.head {
		n.head++
	}
	q.count--
	n.count--
	if n.count == 0 {
		q.nonEmpty &^= 1 << level
		n.head = n.tail
		if len(n.ring) > keptRingSize {
			ring := n.ring
			n.ring, n.large = nil, weak.Make(&ring)
		}
	}
}

// resetLimits begins an iteration in which each level may run that many fed watchers. The limit is per
// level so that a watcher that feeds itself cannot starve those of lower priority.
func (q *pendingQueue) resetLimits(fed int) {
	q.deferred = 0
	for i := range q.levels {
		q.levels[i].fedLeft = fed
	}
}

// ready reports whether a level of at least the given priority may still run in this iteration.
func (q *pendingQueue) ready(lowest Priority) bool {
	return bits.TrailingZeros8(q.nonEmpty&^q.deferred) <= levelOf(lowest)
}

// hasAtLeast reports whether a watcher of at least that priority is queued, ignoring hookPriority.
func (q *pendingQueue) hasAtLeast(lowest Priority) bool {
	return bits.TrailingZeros8(q.nonEmpty&^(1<<levelOf(hookPriority))) <= levelOf(lowest)
}

// deferUpTo makes the levels up to the given priority wait for the next iteration.
func (q *pendingQueue) deferUpTo(p Priority) { q.deferred |= ^uint8(0) << levelOf(p) }

func (q *pendingQueue) isDeferred(p Priority) bool { return q.deferred&(1<<levelOf(p)) != 0 }

// top returns the priority of the level that pop would take from.
func (q *pendingQueue) top() Priority {
	return hookPriority - Priority(bits.TrailingZeros8(q.nonEmpty&^q.deferred))
}

// pop takes the next watcher of the highest level that is ready. If that watcher was fed and the level
// has reached its limit, pop defers the level and returns nil.
func (q *pendingQueue) pop() (anyWatcher, Events) {
	i := bits.TrailingZeros8(q.nonEmpty &^ q.deferred)
	n := &q.levels[i]
	for n.at(n.head).watcher == nil {
		n.head++
	}
	e := *n.at(n.head)
	if e.fed {
		if n.fedLeft == 0 {
			q.deferred |= 1 << i
			return nil, 0
		}
		n.fedLeft--
	}
	events := e.events
	q.clearSlot(i, n.head)
	e.state, e.events = e.state&^(pending|asHook), 0
	return e.self, events
}

// all yields what is queued, in no particular order. The one just yielded may be removed.
func (q *pendingQueue) all() iter.Seq[queued] {
	return func(yield func(queued) bool) {
		for i := range q.levels {
			for _, e := range q.levels[i].ring {
				if e.watcher != nil && !yield(e) {
					return
				}
			}
		}
	}
}

// dispatch runs the pending callbacks.
func (l *Loop) dispatch() {
	l.pending.resetLimits(l.config.MaxBatch)
	l.budgetUsed = budgetUse{since: l.now}
	l.protect(func() { l.runPending(MinPriority) })
}

// runPending runs the callbacks whose priority is at least lowest.
func (l *Loop) runPending(lowest Priority) {
	if l.accounted {
		l.runAccounted(lowest)
		return
	}
	for l.pending.ready(lowest) && !l.remote.breaking() {
		next, events := l.pending.pop()
		if next == nil {
			continue
		}
		l.callbacks++
		if w, ok := next.(*IO); ok && w.interest&Once == 0 && w.ext == nil {
			w.callback(events) // all that fire would do, without a frame whose return a system call leaves mispredicted
		} else {
			next.fire(events)
		}
	}
}

// protect calls work. If Config.OnPanic is set, it passes each panic to that, and calls work again.
func (l *Loop) protect(work func()) {
	if l.config.OnPanic == nil {
		work()
		return
	}
	for returned := false; !returned; {
		guard.Run(func() {
			work()
			returned = true
		}, l.reportPanic)
	}
}

func (l *Loop) reportPanic(p *guard.Panic) {
	if !p.IsGoexit() {
		l.config.OnPanic((*PanicError)(p))
	}
}

// A Budget makes the loop poll again before it has run all that is pending, so that urgent events
// need not wait behind a long queue. The rest stay queued in order. Each posted function counts as
// a callback, and at least one callback runs.
//
// The price is that low priorities wait for as long as higher ones use the budget up.
type Budget struct {
	// Callbacks is how many may run between polls. Zero means no limit.
	Callbacks int

	// Time is how long after a poll a callback may still begin. Zero means no limit. It costs a
	// clock read for each callback.
	Time time.Duration

	// UpTo is the highest priority that the budget applies to. Callbacks above it, and fork, prepare
	// and check watchers, always run and are not counted, though the time they take is.
	UpTo Priority
}

// budgetUse is what one iteration has used of the budget.
type budgetUse struct {
	since     Instant
	callbacks int
}

// runAccounted is runPending for a loop with a budget or a meter.
func (l *Loop) runAccounted(lowest Priority) {
	for l.pending.ready(lowest) && !l.remote.breaking() {
		priority := l.pending.top()
		next, events := l.pending.pop()
		if next == nil {
			continue
		}
		l.callbacks++
		if next == anyWatcher(&l.posts) {
			next.fire(events) // it accounts for each posted function itself
		} else {
			l.account(priority, next.callbackPC(), func() { next.fire(events) })
		}
	}
}

// account runs a callback, and charges it to the budget and the meter even if it panics.
func (l *Loop) account(priority Priority, fn funcPC, callback func()) {
	defer l.charge(priority)
	if l.meter != nil {
		defer l.meter.endCallback(l.meter.beginCallback(fn))
	}
	callback()
}

func (l *Loop) charge(priority Priority) {
	b := &l.config.Budget
	if priority > b.UpTo {
		return
	}
	l.budgetUsed.callbacks++
	if l.budgetUsed.callbacks == b.Callbacks || b.Time > 0 && l.Clock().Sub(l.budgetUsed.since) >= b.Time {
		l.pending.deferUpTo(b.UpTo)
	}
}
