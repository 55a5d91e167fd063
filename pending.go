package eddy

import (
	"iter"
	"math/bits"
	"time"

	"example.com/eddy/internal/guard"
)

const (
	hookPriority = MaxPriority + 1 // of fork, prepare and check watchers in their phases
	priorities   = int(hookPriority-MinPriority) + 1

	firstRing = 64
	keptRing  = 1 << 16 // a larger ring is dropped once it is empty
)

// pendingQueue holds the watchers whose callbacks are due: one first-in, first-out lane for each
// priority, the most urgent first.
type pendingQueue struct {
	count int
	busy  uint8 // a bit for each lane that holds watchers
	spent uint8 // a bit for each lane that waits for the next iteration
	lanes [priorities]lane
}

// A lane is a ring. Places count up for ever, so a watcher can remember its own. A cancelled
// callback leaves a hole.
type lane struct {
	ring       []queued // its length is a power of two
	head, tail uint32
	count      int // without the holes
	fedLeft    int // how many more fed watchers may run in this iteration
}

type queued struct {
	*watcher
	self firer
	fed  bool
}

func laneOf(p Priority) int { return int(hookPriority - p) }

func (w *watcher) lane() int {
	if w.state&ahead != 0 {
		return laneOf(hookPriority)
	}
	return laneOf(w.priority)
}

func (n *lane) at(place uint32) *queued { return &n.ring[place&uint32(len(n.ring)-1)] }

// push queues w, or adds to its events if it is queued already.
func (q *pendingQueue) push(w *watcher, self firer, events Events, fed bool) {
	w.events |= events
	if w.Pending() {
		return
	}
	i := w.lane()
	n := &q.lanes[i]
	if int(n.tail-n.head) == len(n.ring) {
		n.makeRoom()
	}
	*n.at(n.tail) = queued{w, self, fed}
	w.place = n.tail
	w.state |= pending
	n.tail++
	n.count++
	q.count++
	q.busy |= 1 << i
}

// pushAhead queues w before all ordinary callbacks, even if it is among those.
func (q *pendingQueue) pushAhead(w *watcher, self firer) {
	if w.state&ahead == 0 {
		w.cancel()
		w.state |= ahead
		q.push(w, self, 0, false)
	}
}

// makeRoom closes the holes, and doubles the ring if that would leave it over half full.
func (n *lane) makeRoom() {
	old := *n
	if n.count >= len(n.ring)/2 {
		n.ring = make([]queued, max(2*len(n.ring), firstRing))
	}
	n.tail = n.head
	for place := old.head; place != old.tail; place++ {
		if e := *old.at(place); e.watcher != nil {
			*old.at(place) = queued{}
			if *n.at(n.tail) = e; n.tail != place { // or the watcher need not be fetched
				e.place = n.tail
			}
			n.tail++
		}
	}
}

func (q *pendingQueue) remove(w *watcher) {
	q.vacate(w.lane(), w.place)
	w.state, w.events = w.state&^(pending|ahead), 0
}

func (q *pendingQueue) vacate(lane int, place uint32) {
	n := &q.lanes[lane]
	*n.at(place) = queued{}
	if place == n.head {
		n.head++
	}
	q.count--
	if n.count--; n.count == 0 {
		q.busy &^= 1 << lane
		n.head = n.tail
		if len(n.ring) > keptRing {
			n.ring = nil
		}
	}
}

// allow begins an iteration in which each lane may run so many fed watchers. The allowance is for
// each lane so that a watcher that feeds itself cannot starve those of lower priority.
func (q *pendingQueue) allow(fed int) {
	q.spent = 0
	for i := range q.lanes {
		q.lanes[i].fedLeft = fed
	}
}

// ready reports whether a lane of at least the given priority may still run in this iteration.
func (q *pendingQueue) ready(floor Priority) bool {
	return bits.TrailingZeros8(q.busy&^q.spent) <= laneOf(floor)
}

// holds reports whether a watcher of at least the given priority is queued, hooks aside.
func (q *pendingQueue) holds(floor Priority) bool {
	return bits.TrailingZeros8(q.busy&^(1<<laneOf(hookPriority))) <= laneOf(floor)
}

// postpone makes the lanes up to the given priority wait for the next iteration.
func (q *pendingQueue) postpone(upTo Priority) { q.spent |= ^uint8(0) << laneOf(upTo) }

func (q *pendingQueue) postponed(p Priority) bool { return q.spent&(1<<laneOf(p)) != 0 }

// top returns the priority of the lane that pop would take from.
func (q *pendingQueue) top() Priority {
	return hookPriority - Priority(bits.TrailingZeros8(q.busy&^q.spent))
}

// pop takes the next watcher of the most urgent lane that is ready. If that one was fed and the
// lane's allowance is used up, it returns nil, and the lane is ready no more.
func (q *pendingQueue) pop() (firer, Events) {
	i := bits.TrailingZeros8(q.busy &^ q.spent)
	n := &q.lanes[i]
	for n.at(n.head).watcher == nil {
		n.head++
	}
	e := *n.at(n.head)
	if e.fed {
		if n.fedLeft == 0 {
			q.spent |= 1 << i
			return nil, 0
		}
		n.fedLeft--
	}
	events := e.events
	q.vacate(i, n.head)
	e.state, e.events = e.state&^(pending|ahead), 0
	return e.self, events
}

// all yields what is queued, in no particular order. The one just yielded may be removed.
func (q *pendingQueue) all() iter.Seq[queued] {
	return func(yield func(queued) bool) {
		for i := range q.lanes {
			for _, e := range q.lanes[i].ring {
				if e.watcher != nil && !yield(e) {
					return
				}
			}
		}
	}
}

func (q *pendingQueue) clear() {
	for e := range q.all() {
		q.remove(e.watcher)
	}
}

// dispatch runs the pending callbacks.
func (l *Loop) dispatch() {
	l.pending.allow(l.config.MaxBatch)
	l.spent = spending{since: l.now}
	l.protect(func() { l.runPending(MinPriority) })
}

// runPending runs the callbacks whose priority is at least floor.
func (l *Loop) runPending(floor Priority) {
	if l.accounted {
		l.runAccounted(floor)
		return
	}
	for l.pending.ready(floor) && !l.remote.breaking() {
		if next, events := l.pending.pop(); next != nil {
			l.callbacks++
			next.fire(events)
		}
	}
}

// protect calls work, and calls it again after each panic that Config.OnPanic is there to hear of.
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

func (b Budget) limits() bool { return b.Callbacks > 0 || b.Time > 0 }

// spending is what one iteration has used of the budget.
type spending struct {
	since     Instant
	callbacks int
}

// runAccounted is runPending for a loop with a budget or a meter.
func (l *Loop) runAccounted(floor Priority) {
	for l.pending.ready(floor) && !l.remote.breaking() {
		priority := l.pending.top()
		next, events := l.pending.pop()
		if next == nil {
			continue
		}
		l.callbacks++
		if next == firer(&l.posts) {
			next.fire(events) // it accounts for each function
		} else {
			l.account(priority, next.target(), func() { next.fire(events) })
		}
	}
}

// account runs a callback, and charges for it even if it panics.
func (l *Loop) account(priority Priority, target code, callback func()) {
	defer l.charge(priority)
	if l.meter != nil {
		defer l.meter.endCallback(l.meter.beginCallback(target))
	}
	callback()
}

func (l *Loop) charge(priority Priority) {
	b := &l.config.Budget
	if priority > b.UpTo {
		return
	}
	l.spent.callbacks++
	if l.spent.callbacks == b.Callbacks || b.Time > 0 && l.Clock().Sub(l.spent.since) >= b.Time {
		l.pending.postpone(b.UpTo)
	}
}
