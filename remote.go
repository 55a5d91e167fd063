package eddy

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
)

// A Remote is the part of a loop that any goroutine may use, also after the loop has closed.
//
// A posted function is either refused with an error or runs exactly once on the loop, at the
// latest in [Loop.Close]. Those from one goroutine run in order, and see what it wrote before.
type Remote struct {
	_    cacheLine
	loop *Loop

	// A sender sets notified and then reads asleep; the loop sets asleep and then reads notified. So at
	// least one of them sees the other, and a loop that is awake costs senders no system call.
	notified atomic.Bool
	asleep   atomic.Bool
	stop     atomic.Uint32

	_ cacheLine // the loop reads stop after every callback, while senders write what follows

	mu     sync.Mutex // also keeps the backend from being closed or replaced during a wake-up
	closed bool       // only the loop's goroutine writes it, and so may read it without the lock
	inbox  queue.Batch[func()]
	taken  int // posts that the loop has taken from the inbox and not yet run

	waiting queue.Map[chan error, func()] // calls of PostWait, by the channel for their result

	senders []*Sender // those that have sent since the loop last checked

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
	_, err := r.post("Remote.Post", fn, failIfFull)
	return err
}

// PostWait is like Post, but waits for room until ctx ends. Waiting callers are admitted in the order
// they arrived. The loop itself must not call it.
func (r *Remote) PostWait(ctx context.Context, fn func()) error {
	return r.postWait(ctx, "Remote.PostWait", fn)
}

func (r *Remote) postWait(ctx context.Context, call string, fn func()) error {
	r.loop.AssertNotOwner(call)
	if err := ctx.Err(); err != nil {
		return err
	}
	result, err := r.post(call, fn, waitIfFull)
	if result == nil {
		return err
	}
	r.loop.env.Await(func() bool { return len(result) > 0 || ctx.Err() != nil })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	r.mu.Lock()
	withdrawn := r.waiting.Delete(result)
	r.mu.Unlock()
	if withdrawn {
		return ctx.Err()
	}
	return <-result
}

// Deliver is like Post, but is never refused for lack of room. It is for results that must not be
// lost, and whose number the caller bounds in some other way.
func (r *Remote) Deliver(fn func()) error {
	_, err := r.post("Remote.Deliver", fn, ignoreLimit)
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
			MeterAs(r.loop, fn)
			fn()
			result = nil
		}
	})
	if err != nil {
		return err
	}
	r.loop.env.Await(func() bool { return env.IsClosed(done) || ctx.Err() != nil && !decided.Load() })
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
	r.notify()
}

// Break is like Stop, but the run returns [ErrBreak] as soon as the current callback does. The
// other callbacks stay queued for the next run.
func (r *Remote) Break() {
	r.stop.Or(breakRequested)
	r.notify()
}

type fullPolicy uint8

const (
	failIfFull fullPolicy = iota
	waitIfFull
	ignoreLimit
)

// hasRoom reports whether the limit allows another post. The caller holds mu.
func (r *Remote) hasRoom() bool { return r.inbox.Len()+r.taken < r.loop.config.MaxPosts }

// post returns a channel for the result if fn has to wait for room.
func (r *Remote) post(call string, fn func(), policy fullPolicy) (result chan error, err error) {
	if fn == nil {
		misuse(call, "the function must not be nil")
	}
	r.mu.Lock()
	switch {
	case r.closed:
		err = ErrClosed
	case policy == ignoreLimit || r.hasRoom():
		r.inbox.Push(fn)
	case policy == waitIfFull:
		result, err = make(chan error, 1), ErrFull
		r.waiting.Put(result, fn)
	default:
		err = ErrFull
	}
	inBatch := r.taken > 0 // the loop checks the inbox at the end of the batch
	r.mu.Unlock()
	if err == nil && !inBatch {
		r.notify()
	}
	return result, err
}

// notify makes the loop check for posts, sends and stop requests, and wakes it if it is asleep.
func (r *Remote) notify() {
	if r.notified.Load() {
		return
	}
	already := r.notified.Swap(true)
	if already || !r.asleep.Load() {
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

// The following run on the loop's goroutine.

func (r *Remote) breaking() bool { return r.stop.Load()&breakRequested != 0 }

func (r *Remote) takeStop() error {
	if r.stop.Load() == 0 {
		return nil
	}
	requests := r.stop.Swap(0)
	if requests&breakRequested != 0 {
		return ErrBreak
	}
	return ErrStopped
}

func (r *Remote) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed, r.senders = true, nil
	for result := range r.waiting.All() {
		r.waiting.Delete(result)
		result <- ErrClosed
	}
}

// admitWaiting posts as many of the waiting functions as there is room for. The caller holds mu.
func (r *Remote) admitWaiting() {
	for r.waiting.Len() > 0 && r.hasRoom() {
		result, fn := r.waiting.First()
		r.waiting.Delete(result)
		r.inbox.Push(fn)
		result <- nil
	}
}

// postRunner is the watcher that runs posted functions. It swaps its batch for the remote's inbox,
// so it takes the lock for a batch, not for each function.
type postRunner struct {
	watcher
	batch queue.Batch[func()]
}

// postsLeft returns how many posted functions have not begun.
func (l *Loop) postsLeft() int {
	l.remote.mu.Lock()
	defer l.remote.mu.Unlock()
	return l.posts.batch.Len() + l.remote.inbox.Len()
}

// queueRemote queues what other goroutines have sent and posted.
func (l *Loop) queueRemote() {
	p := &l.posts
	if l.remote.notified.Load() {
		l.remote.notified.Store(false)
		l.queueSends()
		if p.batch.Len() == 0 {
			p.refill()
		}
	}
	if p.batch.Len() > 0 {
		p.queue(p, 0)
	}
}

// refill updates Remote.taken and admits waiting posts. An empty batch is swapped for the inbox.
func (p *postRunner) refill() {
	r := &p.loop.remote
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken = p.batch.Len()
	r.admitWaiting()
	if p.batch.Len() == 0 {
		p.batch, r.inbox = r.inbox, p.batch
		p.batch.Rewind()
		r.inbox.Rewind()
		r.taken = p.batch.Len()
	}
}

func (p *postRunner) fire(Events) {
	p.loop.callbacks-- // the functions count, not their runner
	defer p.refill()   // also after a panic: posts during this batch did not notify the loop
	for n := min(p.batch.Len(), p.loop.config.MaxBatch); n > 0; n-- {
		if p.loop.accounted {
			p.loop.account(p.priority, p.callbackPC(), p.runNext)
		} else {
			p.runNext()
		}
		p.loop.runPending(p.priority + 1) // higher priorities that it fed run before the next post
		if p.loop.remote.breaking() || p.loop.pending.isDeferred(p.priority) {
			return
		}
	}
}

func (p *postRunner) callbackPC() funcPC { return pcOf(p.batch.Front()) }

func (p *postRunner) runNext() {
	p.loop.callbacks++
	p.batch.Pop()()
}

// runAll runs what is left once the remote has closed.
func (p *postRunner) runAll() {
	for p.refill(); p.batch.Len() > 0; p.refill() {
		for p.batch.Len() > 0 {
			p.runNext()
		}
	}
}

// internalTask wraps fn as work that the loop does on behalf of its watchers. Such a task runs none of
// the program's code and only queues callbacks, so it does not count as one or end [Loop.RunOnce].
func (l *Loop) internalTask(fn func()) func() {
	return func() {
		l.callbacks--
		fn()
	}
}

// makeInternal sets up a watcher whose callback is an internal task. It runs before all others, so that
// only the priority of the program's watcher decides when that one runs.
func (w *watcher) makeInternal() {
	w.SetPriority(MaxPriority)
	w.SetKeepLoopAlive(false)
}

// A taskQueue carries internal tasks from other goroutines to the loop, in order. As posts they would
// wait behind the program's own, and count against Config.MaxPosts.
type taskQueue struct {
	async Async

	mu    sync.Mutex
	inbox []func()
}

var taskQueues = NewLocal(func(l *Loop) *taskQueue {
	q := new(taskQueue)
	q.async.Init(l, l.internalTask(q.run))
	q.async.makeInternal()
	q.async.Start()
	return q
}, nil)

// post runs fn on the loop, unless that closes first. Any goroutine may call it.
func (q *taskQueue) post(fn func()) {
	q.mu.Lock()
	q.inbox = append(q.inbox, fn)
	q.mu.Unlock()
	q.async.Sender().Send()
}

func (q *taskQueue) run() {
	q.mu.Lock()
	batch := q.inbox
	q.inbox = nil
	q.mu.Unlock()
	for _, fn := range batch {
		fn()
	}
}
