package eddy

import (
	"fmt"
	"os"
	"syscall"

	"example.com/eddy/internal/child"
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
