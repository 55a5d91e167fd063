package eddy

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/goroutine"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/virtual"
	"example.com/eddy/internal/wheel"
)

// A Loop waits for events and runs their callbacks. Its methods belong to the goroutine that runs
// it, or between runs to any one goroutine at a time.
type Loop struct {
	config  Config
	driver  poller.Driver
	backend poller.Backend
	owner   atomic.Uintptr // the goroutine that is running it
	closed  bool

	lastOwner atomic.Uintptr

	virtual    *virtual.Clock // nil outside tests
	epoch      time.Time      // where the clock counts from, unless it is virtual
	now        Instant
	iterations uint64
	callbacks  uint64 // how many of the program's have begun
	alive      int    // active watchers that keep the loop alive, and holds
	excused    int    // the other active watchers

	// What a plain loop only glances at.
	accounted bool // it has a budget or a meter
	meter     *Meter
	spent     spending
	restUntil Instant // see shedStale
	hooks     hooks
	calendar  calendar

	pending pendingQueue
	files   fileTable
	posts   postRunner
	remote  Remote

	roster      queue.Map[*watcher, member]
	jobs        jobSet
	holds       holds
	locals      locals
	host        *Embed         // through which another loop drives this one
	couch       poller.Backend // see openCouch
	suspended   bool
	suspendedAt Instant
	postponed   time.Duration

	timers wheel.Wheel[*Timer] // last, for it is large
}

// New returns a loop, which the caller must close.
//
// A loop made in a bubble of [testing/synctest] keeps the bubble's time, and like a channel made
// there it must be used only there. Whatever config says, its backend is "synctest", which has no
// features. Since nothing outside may wake it, starting an [IO], a [Signal] or a [Child] fails with
// [errors.ErrUnsupported]. For descriptors, use eddytest.NewVirtualLoop.
func New(config Config) (*Loop, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &Loop{config: config, epoch: poller.Epoch, accounted: config.Budget.limits()}
	if err := l.openBackend(); err != nil {
		return nil, fmt.Errorf("eddy: new loop: %w", err)
	}
	if err := l.openCouch(); err != nil {
		return nil, fmt.Errorf("eddy: new loop: %w", errors.Join(err, l.backend.Close()))
	}
	l.now = l.Clock()
	l.lastOwner.Store(goroutine.Current())
	l.remote.loop, l.posts.loop = l, l
	return l, nil
}

// Run runs the loop until nothing is pending and nothing keeps it alive, and then returns nil. If
// it ends sooner it returns [ErrStopped], [ErrBreak], the error of ctx, or the failure of the poll.
// Cancelling ctx acts like Stop.
//
// The loop may be run again afterwards, on any goroutine. To run it while it is running panics.
func (l *Loop) Run(ctx context.Context) error { return l.run(ctx, "Loop.Run", untilEmpty) }

// RunForever is like [Loop.Run], but an empty loop sleeps until it is given work or stopped.
func (l *Loop) RunForever(ctx context.Context) error { return l.run(ctx, "Loop.RunForever", forever) }

// RunOnce is like [Loop.Run], but returns after the first iteration that ran a callback.
func (l *Loop) RunOnce(ctx context.Context) error { return l.run(ctx, "Loop.RunOnce", once) }

// RunNoWait is like [Loop.Run], but polls exactly once, without blocking.
func (l *Loop) RunNoWait() error { return l.run(context.Background(), "Loop.RunNoWait", noWait) }

type runMode uint8

const (
	untilEmpty runMode = iota
	forever
	once
	noWait
)

func (l *Loop) run(ctx context.Context, call string, mode runMode) error {
	l.claim(call)
	defer l.release()
	if l.remote.closed { // also after a Close that a panic cut short: nothing could wake the loop
		return ErrClosed
	}
	if l.Clock() < 0 { // a bubble's time begins decades before the process did
		return errForeignBubble
	}
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, l.remote.ring)()
	}
	l.mark(working)
	defer l.mark(halted)
	for served, iterations := l.served(), l.iterations; ; {
		if err := l.remote.takeStop(); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		switch {
		case mode == noWait && l.iterations != iterations,
			mode == once && l.served() != served,
			(mode == once || mode == untilEmpty) && l.empty():
			return nil
		}
		if err := l.iterate(mode); err != nil {
			return fmt.Errorf("eddy: poll: %w", err)
		}
	}
}

// iterate is one turn of the loop. The conditions keep a loop from paying a call for a kind of
// watcher that it does not have.
func (l *Loop) iterate(mode runMode) error {
	if l.dueBeforePoll() {
		if !l.beforePoll(mode) {
			return nil
		}
		if mode != forever && l.empty() { // they stopped the last watcher
			mode = noWait
		}
	}
	if !l.hooks.embed.empty() {
		l.armEmbeds()
	}
	l.applyFileChanges()
	events, err := l.poll(l.planWait(mode))
	if err != nil {
		return err
	}
	l.iterations++
	l.now = l.Clock()
	l.queueFiles(events)
	l.queueTimers()
	l.queueRemote()
	if l.roster.Len() > 0 {
		l.queueOthers()
	}
	l.mark(working)
	l.runChecks()
	l.dispatch()
	return nil
}

func (l *Loop) queueOthers() {
	l.queueEmbeds()
	if !l.calendar.empty() {
		l.queuePeriodics()
	}
	if !l.hooks.idle.empty() { // last, since they run only if nothing else does
		l.queueIdlers()
	}
}

func (l *Loop) empty() bool {
	return l.alive == 0 && l.pending.count == 0 && l.hooks.forksDue == 0 && l.postsLeft() == 0
}

// served counts the callbacks that end a RunOnce.
func (l *Loop) served() uint64 { return l.callbacks - l.hooks.calls }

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
	for l.panics(work) {
	}
}

func (l *Loop) panics(work func()) (panicked bool) {
	defer func() {
		if value := recover(); value != nil {
			panicked = true
			l.config.OnPanic(&PanicError{value, debug.Stack()})
		}
	}()
	work()
	return false
}

// Stop ends the run once this iteration's callbacks are done; see [Remote.Stop]. To stop after a
// delay, pass it to [Loop.After], or give the run a context with a timeout.
func (l *Loop) Stop() { l.remote.Stop() }

// Break ends the run once the current callback returns; see [Remote.Break].
func (l *Loop) Break() { l.remote.Break() }

// Close releases everything that the loop has, always in this order:
//
//  1. It refuses further posts, and runs those that are waiting.
//  2. It runs the [Cleanup] watchers.
//  3. It refuses further jobs, and answers those of [Submit] with [ErrClosed], the oldest first.
//  4. It closes the [Local] values, the newest first, and with them the loop's streams.
//  5. It stops every watcher. Callbacks that are still queued do not run.
//  6. It closes its own descriptors.
//
// Closing again does nothing. To close the loop while it is running panics. If a panic leaves
// through Close, the loop cannot run any more, and the next Close finishes the job.
func (l *Loop) Close() error {
	l.claim("Loop.Close")
	defer l.release()
	if l.closed {
		return nil
	}
	l.remote.close()
	l.protect(l.posts.runAll)
	l.protect(l.runCleanups)
	l.protect(l.jobs.close)
	l.protect(l.closeLocals)
	l.stopWatchers()
	l.files = fileTable{} // a Remote or a watcher may keep the loop reachable for long
	l.closed = true
	l.mark(halted)
	if l.couch != nil {
		return errors.Join(l.backend.Close(), l.couch.Close())
	}
	return l.backend.Close()
}

func (l *Loop) stopWatchers() {
	if l.host != nil {
		l.host.fail(ErrClosed)
	}
	for _, f := range l.files.watched() {
		for f.last != nil {
			f.last.Stop()
		}
	}
	for n := range l.timers.All() {
		n.Owner.Stop()
	}
	for l.roster.Len() > 0 {
		_, w := l.roster.First()
		w.Stop()
	}
	l.pending.clear()
}
