// Package child collects the statuses of child processes, for all the loops of a process. No call
// blocks, and any goroutine may use it.
//
// A system tells of an exit in up to three ways: through a descriptor ([Open]), through a call
// ([Await]), or through [Signal]. After any of them, [Collect] finds out what happened and tells
// each [Claim] on that child. A status can be taken from the system only once, which is why the
// claims are kept in one place.
package child

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
)

// ErrNotChild means that a process is not a child of this one, or has been reaped.
var ErrNotChild = fmt.Errorf("not a child of this process, or already waited for: %w", syscall.ECHILD)

// Open returns a descriptor that is readable once the process has ended, and the function that
// closes it. It fails except on Linux from 5.3, and in a sandbox that refuses pidfd_open. It is a
// variable so that a test can refuse it too.
var Open = openPidfd

// Any stands for every child.
const Any = 0

// A State is what has become of a child.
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

// Final reports whether the child is no more.
func (s State) Final() bool { return s == Exited || s == Killed || s == Lost }

// A Status is a change in a child.
type Status struct {
	Pid        int
	State      State
	Value      int // the exit code, or the signal
	CoreDumped bool
}

// options say what wait looks for, and whether it uses it up.
type options uint8

const (
	exits options = 1 << iota
	stops         // and continues
	keep          // leave the status for a later wait; without this, an exit is reaped
)

// A Claim is an interest in one child, which ends with that child, or in [Any].
type Claim struct {
	Pid   int
	Reap  bool
	Trace bool         // tell of stops and continues too
	Tell  func(Status) // runs under the package's lock, so it must only pass the news on
}

var (
	mu     sync.Mutex
	claims = make(map[int][]*Claim)
)

// Add registers c. It fails if there is no such child, or the system cannot tell what c asks.
func Add(c *Claim) error {
	mu.Lock()
	defer mu.Unlock()
	if err := check(c); err != nil {
		return err
	}
	claims[c.Pid] = append(claims[c.Pid], c)
	announce(c)
	return nil
}

// Remove ends c, if it has not ended.
func Remove(c *Claim) {
	mu.Lock()
	defer mu.Unlock()
	claims[c.Pid] = slices.DeleteFunc(claims[c.Pid], func(other *Claim) bool { return other == c })
	if len(claims[c.Pid]) == 0 {
		delete(claims, c.Pid)
	}
}

// Collect takes at most one status of the child with the given id, or of [Any], and reports whether
// there was one. Without a claim on that id it does nothing.
func Collect(pid int) bool {
	mu.Lock()
	defer mu.Unlock()
	if len(claims[pid]) == 0 {
		return false
	}
	status := next(pid)
	if status.State == unchanged {
		return false
	}
	told := claims[status.Pid]
	if status.State != Lost {
		told = slices.Concat(told, claims[Any])
	}
	for _, c := range told {
		if c.Trace || status.State.Final() {
			c.Tell(status)
		}
	}
	if status.State.Final() {
		delete(claims, status.Pid) // the id may soon be another process's
	}
	return true
}

func next(pid int) Status {
	how, trace := exits|keep, false
	for _, list := range [...][]*Claim{claims[pid], claims[Any]} {
		for _, c := range list {
			trace = trace || c.Trace
			if c.Reap {
				how = exits
			}
		}
	}
	status, err := wait(pid, how)
	switch {
	case err != nil && pid != Any:
		return Status{Pid: pid, State: Lost}
	case status.State.Final(), status.State != unchanged && how&keep == 0:
		return status
	case !trace:
		return Status{}
	}
	// A stop is always used up, or it would be found for ever; os.Process.Wait has no use for it.
	// This fails if the child has just ended, of which there will be word.
	status, _ = wait(pid, stops)
	return status
}
