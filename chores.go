package eddy

import "sync"

// A chore is work that the loop does on behalf of its watchers. It runs none of the program's code,
// and only queues callbacks.

// chore returns fn as a callback that is not the program's, and so does not end [Loop.RunOnce].
func (l *Loop) chore(fn func()) func() {
	return func() {
		l.callbacks--
		fn()
	}
}

// forChores sets up a watcher whose callback is a chore. It runs before all others, so that the
// priority of the program's watcher alone decides when that one is told.
func (w *watcher) forChores() {
	w.SetPriority(MaxPriority)
	w.SetKeepLoopAlive(false)
}

// A choreQueue brings chores from other goroutines to the loop, in order. As posts they would wait
// behind the program's own, and use up its room.
type choreQueue struct {
	bell Async

	mu    sync.Mutex
	inbox []func()
}

var choreQueues = NewLocal(func(l *Loop) *choreQueue {
	q := new(choreQueue)
	q.bell.Init(l, l.chore(q.run))
	q.bell.forChores()
	q.bell.Start()
	return q
}, nil)

// post runs fn on the loop, unless that closes first. Any goroutine may call it.
func (q *choreQueue) post(fn func()) {
	q.mu.Lock()
	q.inbox = append(q.inbox, fn)
	q.mu.Unlock()
	q.bell.Sender().Send()
}

func (q *choreQueue) run() {
	q.mu.Lock()
	batch := q.inbox
	q.inbox = nil
	q.mu.Unlock()
	for _, fn := range batch {
		fn()
	}
}
