// Package fault is the seam at which a test makes system calls fail or fall short.
//
// Every use of it is guarded by [Enabled], a constant that is true only under the build tag
// "faults". Any other build holds no trace of the seam.
package fault

import "syscall"

// A Call is a system call that can be made to misbehave.
type Call string

// The calls.
const (
	Read      Call = "read"  // of a socket, on Linux
	Write     Call = "write" // of a socket
	ReadFile  Call = "read file"
	Accept    Call = "accept"
	Socket    Call = "socket"
	Connect   Call = "connect"
	Shutdown  Call = "shutdown"
	Pipe      Call = "pipe"
	SpliceIn  Call = "splice in"
	SpliceOut Call = "splice out"
	SendFile  Call = "sendfile"

	Undelivered Call = "count undelivered"
	SetOption   Call = "set option"
	Inspect     Call = "inspect"
	DualStack   Call = "listen on both families"
)

// Inject is asked before each call, on the goroutine that makes it. The call is about to move n bytes
// on fd; n is zero for one that moves none, and fd is -1 for one that has none. Inject returns how
// many bytes it may move, at least one unless n is zero, or the error that takes the call's place.
//
// A test may replace it while no loop runs.
var Inject = func(_ Call, _, n int) (int, syscall.Errno) { return n, 0 }

// Fail is Inject for a call that moves no bytes.
func Fail(call Call, fd int) error {
	if _, errno := Inject(call, fd, 0); errno != 0 {
		return errno
	}
	return nil
}

// Move is Inject for a call that is made by move.
func Move(call Call, fd, n int, move func(n int) (int, error)) (int, error) {
	n, errno := Inject(call, fd, n)
	if errno != 0 {
		return -1, errno
	}
	return move(n)
}
