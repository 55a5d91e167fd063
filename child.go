package eddy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"example.com/eddy/internal/child"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/signals"
)

// A ChildState is the state that a child process has changed to.
type ChildState uint8

// The states that a [Child] reports. Stops and continues need [Child.SetTrace].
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

// A Child calls back when a child process ends, even if that was before the watcher started. A watcher of
// a single process is inactive in that callback. Statuses never merge: each has its own callback, on
// every matching watcher of every loop. Children that nobody watches are left alone.
//
// On Linux a watcher costs one descriptor, a pidfd. Where it cannot have one, and when it traces, it
// costs a system call after each SIGCHLD instead. On Windows it costs a thread.
type Child struct {
	watcher
	callback    func(ChildStatus)
	trace       bool
	sub         *child.Subscription // while active
	stopWaiting func()              // undoes startWaiting
	statuses    []ChildStatus       // not yet reported
	expected    *child.Log          // since Expect
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Child) Init(l *Loop, callback func(ChildStatus)) {
	w.init("Child.Init", l, callback != nil)
	w.callback, w.statuses, w.expected = callback, nil, nil
}

// SetTrace sets whether the watcher also fires when the child is stopped or continued. The system keeps
// only the latest such change. It panics if the watcher is active.
func (w *Child) SetTrace(trace bool) {
	w.assertOwner("Child.SetTrace")
	if w.Active() {
		misuse("Child.SetTrace", "the watcher must not be active")
	}
	w.trace = trace
}

// Expect prepares the watcher for a child that another goroutine is about to start. A watcher of [AnyChild]
// may reap that child before this one has started. The next Start or StartPid then queues the callback with
// the child's status, where it would otherwise fail. Until that call, or Stop, each child that is reaped
// like that costs a few words of memory.
func (w *Child) Expect() {
	w.assertOwner("Child.Expect")
	w.expected = child.NewLog()
}

// Start watches p without reaping it, so its owner must still call [os.Process.Wait] or
// [os/exec.Cmd.Wait]. Do that in the callback: there Process.Wait returns at once, and Cmd.Wait as soon
// as it has copied the child's output, if that goes to anything but a file. After an earlier Wait the
// watcher may report [ChildLost].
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
// collects the next. On Windows the error matches [errors.ErrUnsupported].
func (w *Child) StartPid(pid int) error {
	return w.start("Child.StartPid", pid, true, pid >= 0 && pid <= math.MaxInt32)
}

func (w *Child) start(call string, pid int, reap, validPid bool) error {
	if err := w.usable(call); err != nil {
		return err
	}
	if w.Active() {
		if pid != w.sub.Pid {
			misuse(call, "the watcher is active on another process")
		}
		return nil
	}
	expected := w.expected
	w.expected = nil
	err := child.ErrNotChild
	if validPid {
		err = w.register(&child.Subscription{Pid: pid, Reap: reap, Trace: w.trace})
	}
	if errors.Is(err, child.ErrNotChild) {
		if status, found := expected.Find(pid); found {
			w.Feed(newChildStatus(status))
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("eddy: watch process %d: %w", pid, err)
	}
	w.activate(w)
	return nil
}

func (w *Child) register(sub *child.Subscription) error {
	if err := cmp.Or(refuseInBubble(), w.loop.env.RequireReal("a child process")); err != nil {
		return err
	}
	// Any loop may be the one to collect a status. Posting them all keeps them in order.
	tasks := taskQueues.Get(w.loop)
	sub.Notify = func(s child.Status) { tasks.post(func() { w.receive(sub, s) }) }
	if err := child.Add(sub); err != nil {
		return err
	}
	if err := w.startWaiting(sub); err != nil {
		child.Remove(sub)
		return err
	}
	w.sub = sub
	return nil
}

// startWaiting arranges for the child's statuses to be collected, by the best method available.
func (w *Child) startWaiting(sub *child.Subscription) (err error) {
	if child.Signal == nil {
		w.stopWaiting, err = child.Await(sub.Pid, func() { child.Collect(sub.Pid) })
		return err
	}
	if sub.Pid != AnyChild && !sub.Trace {
		if err := w.watchPidfd(sub); err == nil {
			return nil
		}
	}
	w.stopWaiting = childScanners.Get(w.loop).add(w, sub.Pid)
	return nil
}

func (w *Child) watchPidfd(sub *child.Subscription) error {
	fd, release, err := child.Open(sub.Pid)
	if err != nil {
		return err
	}
	ready := w.loop.internalTask(func() {
		if !child.Collect(sub.Pid) { // a debugger may hold the status back, or the poll has failed
			w.stopWaiting()
			w.stopWaiting = childScanners.Get(w.loop).add(w, sub.Pid)
		}
	})
	exit := new(IO)
	exit.Init(w.loop, func(Events) { ready() })
	exit.makeInternal()
	if err := exit.Start(fd, Read|Once); err != nil {
		release()
		return err
	}
	w.stopWaiting = func() {
		exit.Stop()
		release()
	}
	return nil
}

// Stop makes the watcher inactive, and drops the statuses that it has not yet reported.
func (w *Child) Stop() {
	if w.deactivate("Child.Stop") {
		child.Remove(w.sub)
		w.stopWaiting()
		w.sub, w.stopWaiting = nil, nil
	}
	w.statuses, w.expected = nil, nil
}

// Feed queues a callback with the given status, after any that are queued. It stops no watcher.
func (w *Child) Feed(status ChildStatus) {
	w.feed("Child.Feed", w, 0)
	w.statuses = append(w.statuses, status)
}

// Clear cancels the queued callbacks, and reports whether there were any. An active watcher stays
// active.
func (w *Child) Clear() bool {
	wasPending := w.watcher.Clear()
	w.statuses = nil
	return wasPending
}

func (w *Child) receive(sub *child.Subscription, s child.Status) {
	if sub != w.sub {
		return
	}
	statuses := append(w.statuses, newChildStatus(s)) //nolint:gocritic // Stop clears the field
	if sub.Pid != AnyChild && s.State.Final() {
		w.Stop()
	}
	w.statuses = statuses
	w.queue(w, 0)
}

func (w *Child) fire(Events) {
	status := w.statuses[0]
	w.statuses = w.statuses[1:]
	if len(w.statuses) > 0 {
		w.feed("Child.Feed", w, 0)
	}
	w.callback(status)
}

func (w *Child) callbackPC() funcPC { return pcOf(w.callback) }

func (w *Child) describe() string {
	if w.sub.Pid == AnyChild {
		return "any child"
	}
	return fmt.Sprint("child ", w.sub.Pid)
}

// A childScanner collects statuses for a loop's watchers that rely on SIGCHLD. That signal does not say
// which child has changed, so it checks them all.
type childScanner struct {
	tasks       *taskQueue
	byPid       queue.Map[*Child, int] // the watchers of one child, with its id
	anyChild    queue.Set[*Child]
	due         bool // a scan is posted
	unsubscribe func()
}

var childScanners = NewLocal(func(l *Loop) *childScanner { return &childScanner{tasks: taskQueues.Get(l)} }, nil)

func (s *childScanner) empty() bool { return s.byPid.Len() == 0 && s.anyChild.Len() == 0 }

func (s *childScanner) add(w *Child, pid int) (remove func()) {
	if s.empty() {
		s.unsubscribe = signals.Subscribe(child.Signal, s.tasks.post, s.postScan)
	}
	if pid == AnyChild {
		s.anyChild.Add(w)
		s.postScan()
	} else {
		s.byPid.Put(w, pid)
		s.tasks.post(func() { s.catchUp(pid) })
	}
	return func() {
		s.anyChild.Delete(w)
		s.byPid.Delete(w)
		if s.empty() {
			s.unsubscribe()
		}
	}
}

// catchUp checks a child whose signal may have arrived before it was watched.
func (s *childScanner) catchUp(pid int) {
	if s.anyChild.Len() > 0 {
		s.postScan()
	} else {
		child.Collect(pid)
	}
}

// postScan posts a scan. It runs after the statuses that the last scan posted.
func (s *childScanner) postScan() {
	if !s.due {
		s.due = true
		s.tasks.post(s.scan)
	}
}

// scan collects for AnyChild only once the previous status has been reported, because the callback may
// stop its watcher and leave the other children to their owners.
func (s *childScanner) scan() {
	s.due = false
	again := s.anyChildPending()
	if !again && s.anyChild.Len() > 0 {
		again = child.Collect(AnyChild)
	}
	if again {
		s.postScan()
		return
	}
	for _, pid := range s.byPid.All() {
		child.Collect(pid)
	}
}

func (s *childScanner) anyChildPending() bool {
	for w := range s.anyChild.All() {
		if w.Pending() {
			return true
		}
	}
	return false
}
