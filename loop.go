package eddy

import (
	"context"
	"errors"
	"fmt"
	"runtime"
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
	hooks     hookState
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
	l.locals.values, l.holds.byCaller = make(map[*localKey]any), make(map[uintptr]int)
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
	if l.hooks.has(embedHook) {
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
	if l.hooks.has(idleHook) { // last, since they run only if nothing else does
		l.queueIdlers()
	}
}

func (l *Loop) empty() bool {
	return l.alive == 0 && l.pending.count == 0 && l.hooks.forksDue == 0 && l.postsLeft() == 0
}

// served counts the callbacks that end a RunOnce.
func (l *Loop) served() uint64 { return l.callbacks - l.hooks.calls }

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
	if l.pending.count > 0 || l.posts.left() > 0 || l.files.alwaysReady.Len() > 0 ||
		l.hooks.has(idleHook) || l.hooks.forksDue > 0 {
		return poller.NoWait
	}
	deadline := max(Instant(l.timers.Next()), poller.NoWait)
	if !l.calendar.empty() {
		deadline = min(deadline, l.nextPeriodic())
	}
	for w := range l.embeds() {
		deadline = min(deadline, w.deadline())
	}
	return deadline
}

func (l *Loop) poll(deadline Instant) ([]poller.Event, error) {
	l.mark(waiting)
	if deadline <= l.now {
		return l.backend.Wait(poller.NoWait)
	}
	if l.config.CollectIO > 0 || l.restUntil > l.now {
		if err := l.rest(min(deadline, max(l.now.Add(l.config.CollectIO), l.restUntil))); err != nil {
			return nil, err
		}
	}
	if l.virtual != nil && deadline != never {
		return l.skipTo(deadline)
	}
	if l.config.Spin > 0 {
		until := min(deadline, l.Clock().Add(l.config.Spin))
		for !l.remote.rung.Load() && l.Clock() < until {
			if events, err := l.backend.Wait(poller.NoWait); len(events) > 0 || err != nil {
				return events, err
			}
		}
	}
	return l.block(deadline)
}

// block waits for descriptors and other goroutines, until a deadline on the real clock.
func (l *Loop) block(deadline Instant) ([]poller.Event, error) {
	if !l.remote.fallAsleep() {
		deadline = poller.NoWait
	}
	events, err := l.backend.Wait(int64(deadline))
	l.remote.wakeUp()
	return events, err
}

// rest lets time pass, deaf to descriptors and other goroutines.
func (l *Loop) rest(until Instant) (err error) {
	for err == nil && l.Clock() < until && l.remote.stop.Load() == 0 {
		switch {
		case l.virtual != nil:
			l.jumpTo(until) // if the clock is held, the poll does the waiting
			return nil
		case l.couch != nil:
			_, err = l.couch.Wait(int64(until))
		default:
			time.Sleep(until.Sub(l.Clock()))
		}
	}
	return err
}

// openCouch gives a loop that collects I/O an empty backend to rest on. The runtime's sleep would
// make timers up to a millisecond late.
func (l *Loop) openCouch() (err error) {
	if l.config.CollectIO > 0 {
		l.couch, err = l.driver.Open()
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

// holds counts the holds that are not released.
type holds struct {
	count    int
	byCaller map[uintptr]int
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
	l.holds.byCaller[caller] += n
	l.holds.count += n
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

// Resume postpones each active [Timer] and each timeout of an [IO] by the time since
// [Loop.Suspend]. A repeating [Periodic] skips the occurrences in between. The clock itself goes on
// as before, so an [Instant] that the program has kept does not move; see [Loop.Postponed].
//
// It takes time in proportion to the number of timers, and does not reach an embedded loop. If the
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
	l.calendar.invalidate()
	l.queuePeriodics()
}

// Postponed returns the total by which [Loop.Resume] has postponed the timers. A layer that keeps
// deadlines of its own follows a suspension if it counts them in the loop's time less this.
func (l *Loop) Postponed() time.Duration { return l.postponed }

const nobody goroutine.ID = 0

// IsOwner reports whether the calling goroutine is running the loop or, between runs, was the last to
// run it or else made it. Any goroutine may call it. It is for a handle that any goroutine may use, and
// that orders the loop's own calls differently.
func (l *Loop) IsOwner() bool { return l.lastOwner.Load() == goroutine.Current() }

// AssertOwner panics, naming call, if [Config.Debug] is set and another goroutine is running the
// loop. Packages built on the loop use it to guard their own methods. Any goroutine may call it.
func (l *Loop) AssertOwner(call string) {
	if l.config.Debug {
		l.assertOwner(call)
	}
}

func (l *Loop) assertOwner(call string) {
	if owner := l.owner.Load(); owner != nobody && owner != goroutine.Current() {
		misuse(call, "called from another goroutine while the loop runs; use Remote.Post")
	}
}

// AssertNotOwner is the opposite of [Loop.AssertOwner], for calls that wait for the loop: it panics
// if [Config.Debug] is set and the calling goroutine is running the loop. Any goroutine may call it.
func (l *Loop) AssertNotOwner(call string) {
	if l.config.Debug && l.owner.Load() == goroutine.Current() {
		misuse(call, "called from the loop, which would wait for itself")
	}
}

// claim makes the calling goroutine the loop's owner, until release.
func (l *Loop) claim(call string) {
	id := goroutine.Current()
	if !l.owner.CompareAndSwap(nobody, id) {
		misuse(call, "the loop is running")
	}
	l.lastOwner.Store(id)
}

func (l *Loop) release() { l.owner.Store(nobody) }
