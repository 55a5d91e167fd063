package eddy

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/eddy/internal/queue"
)

// A Remote is the part of a loop that any goroutine may use, also after the loop has closed.
//
// A posted function is either refused with an error or runs exactly once on the loop, at the
// latest in [Loop.Close]. Those from one goroutine run in order, and see what it wrote before.
type Remote struct {
	_    cacheLine
	loop *Loop

	// A sender sets rung and then reads asleep; the loop sets asleep and then reads rung. So at
	// least one of them sees the other, and a loop that is awake costs senders no system call.
	rung   atomic.Bool
	asleep atomic.Bool
	stop   atomic.Uint32

	_ cacheLine // the loop reads stop after every callback, while senders write what follows

	mu     sync.Mutex // also keeps a wake-up from meeting a backend that is closed or replaced
	closed bool       // only the loop's goroutine writes it, and so may read it without the lock
	inbox  queue.Batch[func()]
	taken  int // posts that the loop has taken from the inbox and not yet run

	waiting queue.Map[chan error, func()] // posts that wait for room, by the channel for their outcome

	senders []*Sender // whose marks were set since the loop last looked

	_ cacheLine
}

type cacheLine [64]byte

const (
	stopRequested = 1 << iota
	breakRequested
)

// Remote returns the loop's handle for other goroutines. Any goroutine may call it.
func (l *Loop) Remote() *Remote { return &l.remote }

// Post queues fn to run on the loop. It never blocks. It fails with [ErrFull] or [ErrClosed].
func (r *Remote) Post(fn func()) error {
	_, err := r.post("Remote.Post", fn, refuse)
	return err
}

// PostWait is like Post, but waits for room until ctx ends. Those that wait get their room in the
// order they came. The loop itself must not call it.
func (r *Remote) PostWait(ctx context.Context, fn func()) error {
	return r.postWait(ctx, "Remote.PostWait", fn)
}

func (r *Remote) postWait(ctx context.Context, call string, fn func()) error {
	r.loop.AssertNotOwner(call)
	if err := ctx.Err(); err != nil {
		return err
	}
	outcome, err := r.post(call, fn, wait)
	if outcome == nil {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
	}
	r.mu.Lock()
	withdrawn := r.waiting.Delete(outcome)
	r.mu.Unlock()
	if withdrawn {
		return ctx.Err()
	}
	return <-outcome
}

// Deliver is like Post, but is never refused for lack of room. It is for results that must not be
// lost, and whose number the caller bounds in some other way.
func (r *Remote) Deliver(fn func()) error {
	_, err := r.post("Remote.Deliver", fn, exceed)
	return err
}

// Call runs fn on the loop and waits for it. If fn panics, the loop deals with that as for any
// callback, and Call returns [ErrPanicked]. After any other error fn has not run and will not: ctx
// ended before fn began, or the loop is closed. The loop itself must not call it.
func (r *Remote) Call(ctx context.Context, fn func()) error {
	if fn == nil {
		misuse("Remote.Call", "the function must not be nil")
	}
	var decided atomic.Bool
	done, result := make(chan struct{}), ErrPanicked
	err := r.postWait(ctx, "Remote.Call", func() {
		defer close(done)
		if decided.CompareAndSwap(false, true) {
			Attribute(r.loop, fn)
			fn()
			result = nil
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
		if decided.CompareAndSwap(false, true) {
			return ctx.Err()
		}
		<-done
	}
	return result
}

// Stop makes the run return [ErrStopped] once this iteration's callbacks are done. It does not wait
// for that. If the loop is not running, the next run returns at once.
func (r *Remote) Stop() {
	r.stop.Or(stopRequested)
	r.ring()
}

// Break is like Stop, but the run returns [ErrBreak] as soon as the current callback does. The
// other callbacks stay queued for the next run.
func (r *Remote) Break() {
	r.stop.Or(breakRequested)
	r.ring()
}

type whenFull uint8

const (
	refuse whenFull = iota
	wait
	exceed
)

// hasRoom needs mu.
func (r *Remote) hasRoom() bool { return r.inbox.Len()+r.taken < r.loop.config.MaxPosts }

// post returns a channel for the outcome if fn has to wait for room.
func (r *Remote) post(call string, fn func(), policy whenFull) (outcome chan error, err error) {
	if fn == nil {
		misuse(call, "the function must not be nil")
	}
	r.mu.Lock()
	switch {
	case r.closed:
		err = ErrClosed
	case policy == exceed || r.hasRoom():
		r.inbox.Push(fn)
	case policy == wait:
		outcome, err = make(chan error, 1), ErrFull
		r.waiting.Put(outcome, fn)
	default:
		err = ErrFull
	}
	underWay := r.taken > 0 // the loop looks at the inbox when it is done with those
	r.mu.Unlock()
	if err == nil && !underWay {
		r.ring()
	}
	return outcome, err
}

// ring makes the loop look at what other goroutines left for it.
func (r *Remote) ring() {
	if r.rung.Load() || r.rung.Swap(true) || !r.asleep.Load() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.loop.backend.Wake()
	}
}

// backlog returns how many functions count against Config.MaxPosts.
func (r *Remote) backlog() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.inbox.Len() + r.taken
}

// The rest is the loop's side.

// fallAsleep reports whether the loop may block.
func (r *Remote) fallAsleep() bool {
	r.asleep.Store(true)
	return !r.rung.Load()
}

func (r *Remote) wakeUp() { r.asleep.Store(false) }

// answer reports whether someone has rung since the last call.
func (r *Remote) answer() bool { return r.rung.Load() && r.rung.Swap(false) }

func (r *Remote) breaking() bool { return r.stop.Load()&breakRequested != 0 }

func (r *Remote) takeStop() error {
	switch {
	case r.stop.Load() == 0:
		return nil
	case r.stop.Swap(0)&breakRequested != 0:
		return ErrBreak
	}
	return ErrStopped
}

func (r *Remote) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed, r.senders = true, nil
	for outcome := range r.waiting.All() {
		r.waiting.Delete(outcome)
		outcome <- ErrClosed
	}
}

// admitWaiting posts as many of the waiting functions as there is room for. The caller holds mu.
func (r *Remote) admitWaiting() {
	for r.waiting.Len() > 0 && r.hasRoom() {
		outcome, fn := r.waiting.First()
		r.waiting.Delete(outcome)
		r.inbox.Push(fn)
		outcome <- nil
	}
}

// postRunner is the watcher that runs posted functions. It swaps its list for the remote's inbox,
// so it takes the lock for a batch, not for each function.
type postRunner struct {
	watcher
	batch queue.Batch[func()]
}

func (p *postRunner) left() int { return p.batch.Len() }

// postsLeft returns how many posted functions have not begun.
func (l *Loop) postsLeft() int {
	l.remote.mu.Lock()
	defer l.remote.mu.Unlock()
	return l.posts.left() + l.remote.inbox.Len()
}

// queueRemote queues what other goroutines have sent and posted.
func (l *Loop) queueRemote() {
	p := &l.posts
	if l.remote.answer() {
		l.queueSends()
		if p.left() == 0 {
			p.refill()
		}
	}
	if p.left() > 0 {
		p.queue(p, 0)
	}
}

// refill tells the remote how many functions are left, and takes the inbox if none is.
func (p *postRunner) refill() {
	r := &p.loop.remote
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken = p.left()
	r.admitWaiting()
	if p.left() == 0 {
		p.batch, r.inbox = r.inbox, p.batch
		p.batch.Rewind()
		r.inbox.Rewind()
		r.taken = p.left()
	}
}

func (p *postRunner) fire(Events) {
	p.loop.callbacks-- // the functions count, not their runner
	defer p.refill()   // also after a panic: functions that were posted during this batch have not rung
	for n := min(p.left(), p.loop.config.MaxBatch); n > 0; n-- {
		if p.loop.accounted {
			p.loop.account(p.priority, p.target(), p.runNext)
		} else {
			p.runNext()
		}
		p.loop.runPending(p.priority + 1) // urgent watchers that it fed overtake the other posts
		if p.loop.remote.breaking() || p.loop.pending.postponed(p.priority) {
			return
		}
	}
}

func (p *postRunner) target() code { return codeOf(p.batch.Front()) }

func (p *postRunner) runNext() {
	p.loop.callbacks++
	p.batch.Pop()()
}

// runAll runs what is left once the remote has closed.
func (p *postRunner) runAll() {
	for p.refill(); p.left() > 0; p.refill() {
		for p.left() > 0 {
			p.runNext()
		}
	}
}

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
