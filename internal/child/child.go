// Package child collects the statuses of child processes, for all the loops of a process. No call
// blocks, and any goroutine may use it.
//
// A system reports an exit in up to three ways: through a descriptor ([Open]), through a call
// ([Await]), or through [Signal]. After any of them, [Collect] finds out what happened and notifies
// each [Subscription] on that child. A status can be taken from the system only once, which is why the
// subscriptions are kept in one place.
package child

import (
	"fmt"
	"sync"
	"syscall"

	"example.com/eddy/internal/queue"
)

// ErrNotChild means that a process is not a child of this one, or has been reaped.
var ErrNotChild = fmt.Errorf("not a child of this process, or already waited for: %w", syscall.ECHILD)

// Open returns a descriptor that is readable once the process has ended, and the function that
// closes it. It fails except on Linux from 5.3, and in a sandbox that refuses pidfd_open. It is a
// variable so that a test can refuse it too.
var Open = openPidfd

// Any stands for every child.
const Any = 0

// A State is the kind of change in a child.
type State uint8

// The states.
const (
	unchanged State = iota
	Exited
	Killed
	Stopped
	Continued
	Lost // reaped by other code
)

// Final reports whether the child has ended.
func (s State) Final() bool { return s == Exited || s == Killed || s == Lost }

// A Status is a change in a child.
type Status struct {
	Pid        int
	State      State
	Value      int // the exit code, or the signal
	CoreDumped bool
}

// options say what wait looks for, and whether it consumes the status.
type options uint8

const (
	exits  options = 1 << iota
	stops          // and continues
	noWait         // leave the status for a later wait; without this, an exit is reaped
)

// A Subscription asks for the status changes of one child, or of [Any]. A subscription on one child ends
// when that child does.
type Subscription struct {
	Pid    int
	Reap   bool
	Trace  bool         // report stops and continues too
	Notify func(Status) // runs under the package's lock, so it must only hand the status on
}

var (
	mu            sync.Mutex
	subscriptions = make(map[int]*subscriptionSet) // by id; none is empty
)

// A subscriptionSet is the subscriptions on one id. Its methods take nil for an empty set.
type subscriptionSet struct {
	all              queue.Set[*Subscription]
	reaping, tracing int // how many of them
}

func (s *subscriptionSet) reaps() bool  { return s != nil && s.reaping > 0 }
func (s *subscriptionSet) traces() bool { return s != nil && s.tracing > 0 }

func (s *subscriptionSet) count(c *Subscription, n int) {
	if c.Reap {
		s.reaping += n
	}
	if c.Trace {
		s.tracing += n
	}
}

func (s *subscriptionSet) notify(status Status) {
	if s == nil {
		return
	}
	for c := range s.all.All() {
		if c.Trace || status.State.Final() {
			c.Notify(status)
		}
	}
}

// Add registers c. It fails if there is no such child, or the system cannot report what c asks for.
func Add(c *Subscription) error {
	mu.Lock()
	defer mu.Unlock()
	if err := check(c); err != nil {
		return err
	}
	s := subscriptions[c.Pid]
	if s == nil {
		s = new(subscriptionSet)
		subscriptions[c.Pid] = s
	}
	s.all.Add(c)
	s.count(c, 1)
	ensureSignal(s)
	return nil
}

// Remove ends c, if it has not ended.
func Remove(c *Subscription) {
	mu.Lock()
	defer mu.Unlock()
	s := subscriptions[c.Pid]
	if s == nil {
		return
	}
	if removed := s.all.Delete(c); removed {
		s.count(c, -1)
	}
	if s.all.Len() == 0 {
		delete(subscriptions, c.Pid)
	}
}

// Collect takes at most one status of the child with the given id, or of [Any], and reports whether
// there was one. Without a subscription on that id it does nothing. It is a variable so that a test can
// count the calls.
var Collect = collect

func collect(pid int) bool {
	mu.Lock()
	defer mu.Unlock()
	if subscriptions[pid] == nil {
		return false
	}
	status := next(pid)
	if status.State == unchanged {
		return false
	}
	subscriptions[status.Pid].notify(status)
	if status.State != Lost {
		subscriptions[Any].notify(status)
	}
	if status.State.Final() {
		if subscriptions[status.Pid] == nil {
			logExit(status)
		}
		delete(subscriptions, status.Pid) // the id may soon be another process's
	}
	return true
}

func next(pid int) Status {
	how, trace := exits|noWait, subscriptions[pid].traces() || subscriptions[Any].traces()
	if subscriptions[pid].reaps() || subscriptions[Any].reaps() {
		how = exits
	}
	status, err := wait(pid, how)
	switch {
	case err != nil && pid != Any:
		return Status{Pid: pid, State: Lost}
	case status.State.Final(), status.State != unchanged && how&noWait == 0:
		return status
	case !trace:
		return Status{}
	}
	// A stop is always consumed, or it would be found for ever; os.Process.Wait has no use for it.
	// This fails if the child has just ended, which will be reported separately.
	status, _ = wait(pid, stops)
	return status
}
