package eddy

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/goroutine"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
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

	lastOwner atomic.Uintptr // see IsOwner

	env        env.Env
	now        Instant
	iterations uint64
	callbacks  uint64 // how many of the program's callbacks have begun
	alive      int    // active watchers that keep the loop alive, and holds
	unrefs     int    // active watchers that do not

	// Optional features, which each iteration tests for.
	accounted    bool // it has a budget or a meter
	meter        *Meter
	budgetUsed   budgetUse
	noPollBefore Instant // see handleStaleEvents
	hooks        hookState
	periodics    periodicQueue

	pending pendingQueue
	fds     fdTable
	posts   postRunner
	remote  Remote

	activeSet     queue.Map[*watcher, activeWatcher]
	jobs          jobSet
	holds         int // calls of Hold that are not released
	holdsByCaller map[uintptr]int
	locals        locals
	embedder      *Embed         // the watcher through which an outer loop drives this one
	sleepPoller   poller.Backend // an empty backend for delayPoll, if CollectIO is set and the clock is real
	suspended     bool
	suspendedAt   Instant
	postponed     time.Duration
	afterRun      []func() // see env.AfterRun

	timers wheel.Wheel[*Timer] // last, because it is large
}

// New returns a loop, which the caller must close.
//
// A loop made in a [testing/synctest] bubble uses the bubble's time, and like a channel made there it
// must be used only there. Whatever config says, its backend is "synctest", which has no features. Since
// nothing outside the bubble may wake it, starting an [IO], a [Signal] or a [Child] fails with
// [errors.ErrUnsupported]. For descriptors, use eddytest.NewVirtualLoop.
func New(config Config) (*Loop, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &Loop{config: config, accounted: config.Budget.Callbacks > 0 || config.Budget.Time > 0}
	var e *env.Env
	if env.InBubble() {
		e = env.Bubble
	}
	if err := l.setEnv(e); err != nil {
		return nil, fmt.Errorf("eddy: new loop: %w", err)
	}
	l.lastOwner.Store(goroutine.Current())
	l.remote.loop, l.posts.loop, l.periodics.Less = l, l, firesBefore
	l.locals.values, l.holdsByCaller = make(map[*localKey]any), make(map[uintptr]int)
	return l, nil
}

// Run runs the loop until nothing is pending and nothing keeps it alive, and then returns nil. If
// it ends sooner it returns [ErrStopped], [ErrBreak], the error of ctx, or the failure of the poll.
// Cancelling ctx acts like Stop.
//
// The loop may be run again afterwards, on any goroutine. Running it while it is running panics.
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
	l.acquire(call)
	defer l.release()
	if l.remote.closed { // even if a panic interrupted Close, nothing could wake the loop
		return ErrClosed
	}
	if l.Clock() < 0 { // a bubble's time begins decades before the process did
		return errForeignBubble
	}
	if ctx.Done() != nil {
		defer l.env.AfterDone(ctx, l.remote.notify)()
	}
	l.setActivity(working)
	defer func() {
		for _, fn := range l.afterRun {
			fn()
		}
		l.setActivity(notRunning)
	}()
	for callbacks, iterations := l.ordinaryCallbacks(), l.iterations; ; {
		if err := l.remote.takeStop(); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		switch {
		case mode == noWait && l.iterations != iterations,
			mode == once && l.ordinaryCallbacks() != callbacks,
			(mode == once || mode == untilEmpty) && l.empty():
			return nil
		}
		if err := l.iterate(mode); err != nil {
			return fmt.Errorf("eddy: poll: %w", err)
		}
	}
}

// iterate runs one iteration. The conditions skip the calls for kinds of watcher that are not in use.
func (l *Loop) iterate(mode runMode) error {
	if l.dueBeforePoll() {
		if !l.beforePoll(mode) {
			return nil
		}
		if mode != forever && l.empty() { // a hook stopped the last watcher
			mode = noWait
		}
	}
	if l.hooks.has(embedHook) {
		l.armEmbeds()
	}
	l.applyFDChanges()
	events, err := l.poll(l.planWait(mode))
	if err != nil {
		return err
	}
	l.iterations++
	l.now = l.Clock()
	l.queueFDs(events)
	l.queueTimers()
	l.queueRemote()
	if l.activeSet.Len() > 0 {
		l.queueOthers()
	}
	l.setActivity(working)
	if l.hooks.checksDue || l.hooks.has(checkHook) {
		l.runChecks()
	}
	l.dispatch()
	return nil
}

func (l *Loop) queueOthers() {
	l.queueEmbeds()
	if !l.periodics.empty() {
		l.queuePeriodics()
	}
	if l.hooks.has(idleHook) { // last, since they run only if nothing else does
		l.queueIdle()
	}
}

func (l *Loop) empty() bool {
	return l.alive == 0 && l.pending.count == 0 && l.hooks.forksDue == 0 && l.postsLeft() == 0
}

// ordinaryCallbacks counts those that end a RunOnce: all but fork, prepare and check callbacks.
func (l *Loop) ordinaryCallbacks() uint64 { return l.callbacks - l.hooks.calls }

// planWait returns the time until which the poll may block.
func (l *Loop) planWait(mode runMode) Instant {
	if mode == noWait {
		return poller.NoWait
	}
	deadline := l.nextWork()
	if l.config.CollectTimers > 0 && deadline != poller.NoWait {
		return max(deadline, l.Clock().Add(l.config.CollectTimers))
	}
	return deadline
}

// nextWork returns when the loop will have something to do, even if the poll finds nothing.
func (l *Loop) nextWork() Instant {
	if l.pending.count > 0 || l.posts.batch.Len() > 0 || l.fds.alwaysReady.Len() > 0 ||
		l.hooks.has(idleHook) || l.hooks.forksDue > 0 {
		return poller.NoWait
	}
	deadline := max(Instant(l.timers.Next()), poller.NoWait)
	if !l.periodics.empty() {
		deadline = min(deadline, l.nextPeriodic())
	}
	for w := range l.embeds() {
		deadline = min(deadline, w.deadline())
	}
	return deadline
}

func (l *Loop) poll(deadline Instant) ([]poller.Event, error) {
	l.setActivity(waiting)
	if deadline <= l.now {
		return l.backend.Wait(poller.NoWait)
	}
	if l.config.CollectIO > 0 || l.noPollBefore > l.now {
		if err := l.delayPoll(min(deadline, max(l.now.Add(l.config.CollectIO), l.noPollBefore))); err != nil {
			return nil, err
		}
	}
	if l.config.Spin > 0 && l.env.Clock == nil { // another clock would stand still meanwhile
		until := min(deadline, l.Clock().Add(l.config.Spin))
		for !l.remote.notified.Load() && l.Clock() < until {
			events, err := l.backend.Wait(poller.NoWait)
			if len(events) > 0 || err != nil {
				return events, err
			}
		}
	}
	l.remote.asleep.Store(true)
	if l.remote.notified.Load() {
		deadline = poller.NoWait
	}
	events, err := l.backend.Wait(int64(deadline))
	l.remote.asleep.Store(false)
	return events, err
}

// delayPoll sleeps without watching descriptors or being woken by other goroutines. It prefers
// sleepPoller, because the runtime's sleep would make timers up to a millisecond late.
func (l *Loop) delayPoll(until Instant) (err error) {
	for err == nil && l.Clock() < until && l.remote.stop.Load() == 0 {
		switch {
		case l.env.Clock != nil:
			l.env.Clock.SleepUntil(int64(until)) // if that ends early, the poll does the waiting
			return nil
		case l.sleepPoller != nil:
			_, err = l.sleepPoller.Wait(int64(until))
		default:
			time.Sleep(until.Sub(l.Clock()))
		}
	}
	return err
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
//  3. It refuses further jobs, and completes those of [Submit] with [ErrClosed], the oldest first.
//  4. It closes the [Local] values, the newest first, and with them the loop's streams.
//  5. It stops every watcher. Callbacks that are still queued do not run.
//  6. It closes its own descriptors.
//
// Closing again does nothing. Closing the loop while it is running panics. If a panic propagates out of
// Close, the loop cannot run any more, and the next Close finishes the job.
func (l *Loop) Close() error {
	l.acquire("Loop.Close")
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
	l.fds = fdTable{} // a Remote or a watcher may keep the loop reachable for long
	l.closed = true
	l.setActivity(notRunning)
	if l.sleepPoller != nil {
		return errors.Join(l.backend.Close(), l.sleepPoller.Close())
	}
	return l.backend.Close()
}

func (l *Loop) stopWatchers() {
	if l.embedder != nil {
		l.embedder.fail(ErrClosed)
	}
	for _, f := range l.fds.watched() {
		for f.last != nil {
			f.last.Stop()
		}
	}
	for n := range l.timers.All() {
		n.Owner.Stop()
	}
	for l.activeSet.Len() > 0 {
		_, w := l.activeSet.First()
		w.Stop()
	}
	for e := range l.pending.all() {
		e.cancel()
	}
}

// Hold keeps the loop alive, as an active watcher does, until release is called on the loop. It is
// for work on another goroutine whose result will be posted. Calling release again does nothing.
func (l *Loop) Hold() (release func()) {
	l.AssertOwner("Loop.Hold")
	var stack [1]uintptr
	runtime.Callers(2, stack[:])
	caller, held := stack[0], true
	l.countHold(caller, 1)
	return func() {
		l.AssertOwner("release of Loop.Hold")
		if held {
			held = false
			l.countHold(caller, -1)
		}
	}
}

func (l *Loop) countHold(caller uintptr, n int) {
	l.holdsByCaller[caller] += n
	l.holds += n
	l.alive += n
}

// Suspend notes the time for [Loop.Resume], and does nothing else. Call it before the process
// stops, as on SIGTSTP, if that pause should not count against timeouts. If the loop is suspended
// already it does nothing.
func (l *Loop) Suspend() {
	l.AssertOwner("Loop.Suspend")
	if !l.suspended {
		l.suspended, l.suspendedAt = true, l.Clock()
	}
}

// Resume postpones each active [Timer] and each timeout of an [IO] by the time since [Loop.Suspend]. A
// repeating [Periodic] skips the occurrences in between. The clock itself is not adjusted, so an
// [Instant] that the program has kept does not move; see [Loop.Postponed].
//
// It takes time in proportion to the number of timers, and does not affect embedded loops. If the
// loop is not suspended it does nothing.
func (l *Loop) Resume() {
	l.AssertOwner("Loop.Resume")
	if !l.suspended {
		return
	}
	l.suspended = false
	pause := l.Refresh().Sub(l.suspendedAt)
	l.postponed += pause
	l.timers.Postpone(int64(pause))
	l.periodics.invalidate()
	l.queuePeriodics()
}

// Postponed returns the total by which [Loop.Resume] has postponed the timers. A layer that keeps its own
// deadlines can subtract this from the loop's time, so that they are postponed too.
func (l *Loop) Postponed() time.Duration { return l.postponed }

const noOwner goroutine.ID = 0

// IsOwner reports whether the calling goroutine owns the loop: it is running it, or ran it last, or
// made it if it has never run. Any goroutine may call it. It lets a handle
// that any goroutine may use treat calls from the loop differently.
func (l *Loop) IsOwner() bool { return l.lastOwner.Load() == goroutine.Current() }

// AssertOwner panics, naming call, if [Config.Debug] is set and another goroutine is running the
// loop. Packages built on the loop use it to guard their own methods. Any goroutine may call it.
func (l *Loop) AssertOwner(call string) {
	if l.config.Debug {
		l.assertOwner(call)
	}
}

func (l *Loop) assertOwner(call string) {
	if owner := l.owner.Load(); owner != noOwner && owner != goroutine.Current() && !l.admitTest() {
		misuse(call, "called from another goroutine while the loop runs; use Remote.Post")
	}
}

// admitTest lets the test of a simulation use the loop as if from a callback.
func (l *Loop) admitTest() bool {
	if !l.env.Simulated() || !l.env.Scheduler.Visit(l.remote.notify) {
		return false
	}
	l.now = l.Clock()
	return true
}

// AssertNotOwner is the opposite of [Loop.AssertOwner], for calls that wait for the loop: it panics
// if [Config.Debug] is set and the calling goroutine is running the loop. Any goroutine may call it.
func (l *Loop) AssertNotOwner(call string) {
	if l.config.Debug && l.owner.Load() == goroutine.Current() {
		misuse(call, "called from the loop, which would wait for itself")
	}
}

// acquire makes the calling goroutine the loop's owner, until release.
func (l *Loop) acquire(call string) {
	id := goroutine.Current()
	if !l.owner.CompareAndSwap(noOwner, id) {
		misuse(call, "the loop is running")
	}
	l.lastOwner.Store(id)
}

func (l *Loop) release() { l.owner.Store(noOwner) }
