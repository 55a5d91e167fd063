package eddy

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"example.com/eddy/internal/child"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/signals"
)

// A ChildState is what has become of a child process.
type ChildState uint8

// What a [Child] can be told. Stops and continues need [Child.SetTrace].
const (
	ChildExited    = ChildState(child.Exited)
	ChildKilled    = ChildState(child.Killed)
	ChildStopped   = ChildState(child.Stopped)
	ChildContinued = ChildState(child.Continued)
	ChildLost      = ChildState(child.Lost) // it has ended, and other code took its status first
)

// A ChildStatus is a change in a child process.
type ChildStatus struct {
	Pid        int
	State      ChildState
	ExitCode   int       // -1 unless the child exited
	Signal     os.Signal // what killed, stopped or continued it, or nil
	CoreDumped bool
}

func newChildStatus(s child.Status) ChildStatus {
	status := ChildStatus{Pid: s.Pid, State: ChildState(s.State), ExitCode: -1, CoreDumped: s.CoreDumped}
	switch status.State {
	case ChildExited:
		status.ExitCode = s.Value
	case ChildKilled, ChildStopped, ChildContinued:
		status.Signal = syscall.Signal(s.Value)
	}
	return status
}

// String describes the change, as in "exit status 3" or "signal: killed".
func (s ChildStatus) String() string {
	switch s.State {
	case ChildExited:
		return fmt.Sprint("exit status ", s.ExitCode)
	case ChildKilled:
		if s.CoreDumped {
			return fmt.Sprintf("signal: %v (core dumped)", s.Signal)
		}
		return fmt.Sprintf("signal: %v", s.Signal)
	case ChildStopped:
		return fmt.Sprintf("stop signal: %v", s.Signal)
	case ChildContinued:
		return "continued"
	}
	return "status unknown"
}

// AnyChild is the process id that matches every child; see [Child.StartPid].
const AnyChild = child.Any

// A Child calls back when a child process ends, even if that was before the watcher started. A
// watcher of one process is inactive by then. Statuses never merge: each has its own callback, and
// every watcher that matches is told, on every loop. Children that nobody watches are left alone.
//
// On Linux a watcher costs one descriptor, a pidfd. Where it cannot have one, and when it traces, it
// costs a system call after each SIGCHLD instead. On Windows it costs a thread.
type Child struct {
	watcher
	callback func(ChildStatus)
	trace    bool
	claim    *child.Claim // while active
	disarm   func()       // undoes arm
	news     []ChildStatus
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Child) Init(l *Loop, callback func(ChildStatus)) {
	w.init("Child.Init", l, callback != nil)
	w.callback, w.news = callback, nil
}

// SetTrace says whether the watcher is also told when the child is stopped or continued. The system
// keeps only the latest of those. It panics if the watcher is active.
func (w *Child) SetTrace(trace bool) {
	w.assertOwner("Child.SetTrace")
	if w.Active() {
		misuse("Child.SetTrace", "the watcher must not be active")
	}
	w.trace = trace
}

// Start watches p without reaping it, so its owner must still call [os.Process.Wait] or
// [os/exec.Cmd.Wait]. The callback is the place for that: the first returns at once there, and the
// second as soon as it has copied the child's output, if that goes to anything but a file. A Wait
// that comes sooner may leave the watcher with [ChildLost].
//
// If the watcher is active on p it does nothing. The error matches [syscall.ECHILD] if p is not a
// child of this process or has been waited for, and [errors.ErrUnsupported] for tracing on Windows.
func (w *Child) Start(p *os.Process) error {
	if p == nil {
		misuse("Child.Start", "the process must have been started")
	}
	// After Wait the id may be another child's. Only a handle can show that.
	err := p.WithHandle(func(uintptr) {})
	return w.start("Child.Start", p.Pid, false, p.Pid > 0 && (err == nil || errors.Is(err, os.ErrNoHandle)))
}

// StartPid is like Start for a child that has no other owner: the watcher reaps it.
//
// With [AnyChild] it reaps every child until it is stopped, as an init process must. That includes
// those of package os/exec, whose Wait then fails. Each status reaches the callback before the loop
// collects the next. Windows has no such thing, and the error matches [errors.ErrUnsupported].
func (w *Child) StartPid(pid int) error {
	return w.start("Child.StartPid", pid, true, pid >= 0 && pid <= math.MaxInt32)
}

func (w *Child) start(call string, pid int, reap, plausible bool) error {
	if err := w.usable(call); err != nil {
		return err
	}
	if w.Active() {
		if pid != w.claim.Pid {
			misuse(call, "the watcher is active on another process")
		}
		return nil
	}
	err := child.ErrNotChild
	if plausible {
		err = w.stake(&child.Claim{Pid: pid, Reap: reap, Trace: w.trace})
	}
	if err != nil {
		return fmt.Errorf("eddy: watch process %d: %w", pid, err)
	}
	w.enlist(w)
	return nil
}

func (w *Child) stake(claim *child.Claim) error {
	if err := refuseInBubble(); err != nil {
		return err
	}
	// Any loop may be the one to collect a status. Posting them all keeps them in order.
	chores := choreQueues.Get(w.loop)
	claim.Tell = func(s child.Status) { chores.post(func() { w.hear(claim, s) }) }
	if err := child.Add(claim); err != nil {
		return err
	}
	if err := w.arm(claim); err != nil {
		child.Remove(claim)
		return err
	}
	w.claim = claim
	return nil
}

// arm sees to it, in the best way there is, that the child's statuses get collected.
func (w *Child) arm(claim *child.Claim) (err error) {
	switch {
	case child.Signal == nil:
		w.disarm, err = child.Await(claim.Pid, func() { child.Collect(claim.Pid) })
	case claim.Pid == AnyChild || claim.Trace || !w.armPidfd(claim):
		w.disarm = sweepers.Get(w.loop).add(w, claim.Pid)
	}
	return err
}

func (w *Child) armPidfd(claim *child.Claim) bool {
	fd, release, err := child.Open(claim.Pid)
	if err != nil {
		return false
	}
	ready := w.loop.chore(func() {
		if !child.Collect(claim.Pid) { // a debugger may hold the status back, or the poll has failed
			w.disarm()
			w.disarm = sweepers.Get(w.loop).add(w, claim.Pid)
		}
	})
	exit := new(IO)
	exit.Init(w.loop, func(Events) { ready() })
	exit.forChores()
	if exit.Start(fd, Read|Once) != nil {
		release()
		return false
	}
	w.disarm = func() {
		exit.Stop()
		release()
	}
	return true
}

// Stop makes the watcher inactive, and drops the statuses that it has not yet reported.
func (w *Child) Stop() {
	if w.delist("Child.Stop") {
		child.Remove(w.claim)
		w.disarm()
		w.claim, w.disarm = nil, nil
	}
	w.news = nil
}

// Feed queues a callback with the given status, after any that are queued. It stops no watcher.
func (w *Child) Feed(status ChildStatus) {
	w.feed("Child.Feed", w, 0)
	w.news = append(w.news, status)
}

// Clear cancels the queued callbacks, and reports whether there were any. An active watcher stays
// active.
func (w *Child) Clear() bool {
	wasPending := w.watcher.Clear()
	w.news = nil
	return wasPending
}

func (w *Child) hear(claim *child.Claim, s child.Status) {
	if claim != w.claim {
		return
	}
	news := append(w.news, newChildStatus(s)) //nolint:gocritic // Stop clears the field
	if claim.Pid != AnyChild && s.State.Final() {
		w.Stop()
	}
	w.news = news
	w.queue(w, 0)
}

func (w *Child) fire(Events) {
	status := w.news[0]
	if w.news = w.news[1:]; len(w.news) > 0 {
		w.feed("Child.Feed", w, 0)
	}
	w.callback(status)
}

func (w *Child) target() code { return codeOf(w.callback) }

func (w *Child) describe() string {
	if w.claim.Pid == AnyChild {
		return "any child"
	}
	return fmt.Sprint("child ", w.claim.Pid)
}

// A sweeper collects for a loop's watchers that rely on SIGCHLD, which does not say whose it is.
type sweeper struct {
	tasks       *choreQueue
	ofOne       queue.Map[*Child, int] // the watchers of one child, with its id
	ofAny       queue.Set[*Child]
	due         bool // a sweep is posted
	unsubscribe func()
}

var sweepers = NewLocal(func(l *Loop) *sweeper { return &sweeper{tasks: choreQueues.Get(l)} }, nil)

func (s *sweeper) empty() bool { return s.ofOne.Len() == 0 && s.ofAny.Len() == 0 }

func (s *sweeper) add(w *Child, pid int) (remove func()) {
	if s.empty() {
		s.unsubscribe = signals.Subscribe(child.Signal, s.tasks.post, s.wake)
	}
	if pid == AnyChild {
		s.ofAny.Add(w)
		s.wake()
	} else {
		s.ofOne.Put(w, pid)
		s.tasks.post(func() { s.catchUp(pid) })
	}
	return func() {
		s.ofAny.Delete(w)
		s.ofOne.Delete(w)
		if s.empty() {
			s.unsubscribe()
		}
	}
}

// catchUp looks at a child whose signal may have come and gone before it was watched.
func (s *sweeper) catchUp(pid int) {
	if s.ofAny.Len() > 0 {
		s.wake()
	} else {
		child.Collect(pid)
	}
}

// wake posts a sweep, which so comes behind the statuses that the last one took.
func (s *sweeper) wake() {
	if !s.due {
		s.due = true
		s.tasks.post(s.sweep)
	}
}

// sweep takes the status of any child only once the last has been reported, for the callback may
// stop its watcher and leave the other children to their owners.
func (s *sweeper) sweep() {
	s.due = false
	if s.ofAny.Len() > 0 && (s.reportingAny() || child.Collect(AnyChild)) {
		s.wake()
		return
	}
	for _, pid := range s.ofOne.All() {
		child.Collect(pid)
	}
}

func (s *sweeper) reportingAny() bool {
	for w := range s.ofAny.All() {
		if w.Pending() {
			return true
		}
	}
	return false
}
