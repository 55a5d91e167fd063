package eddy

import (
	"errors"
	"fmt"
	"net"

	"example.com/eddy/internal/env"
)

var (
	// ErrStopped is what a run returns after Stop.
	ErrStopped = errors.New("eddy: loop stopped")

	// ErrBreak is what a run returns after Break.
	ErrBreak = errors.New("eddy: loop broken off")

	// ErrFull means that a post was refused because [Config.MaxPosts] functions are waiting. A layer
	// wraps it when a queue of its own to the loop is full.
	ErrFull = errors.New("eddy: too many posts waiting")

	// ErrPanicked is what [Remote.Call] returns if its function began and did not return.
	ErrPanicked = errors.New("eddy: the called function panicked")

	// ErrClosed means that the loop is closed. It matches [net.ErrClosed].
	ErrClosed error = closedError{}
)

type closedError struct{}

func (closedError) Error() string { return "eddy: loop closed" }
func (closedError) Unwrap() error { return net.ErrClosed }

// A PanicError is a recovered panic.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // where, as [runtime/debug.Stack] prints it
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// misuse panics for a programmer's mistake.
func misuse(call, rule string) { panic("eddy: " + call + ": " + rule) }

var errForeignBubble = fmt.Errorf("eddy: a loop that runs in a testing/synctest bubble must be made there: %w", errors.ErrUnsupported)

// refuseInBubble is for the watchers whose events come from a goroutine outside any bubble. Inside a
// bubble, the runtime would end the process at the first such event.
func refuseInBubble() error {
	if env.InBubble() {
		return env.ErrBubble
	}
	return nil
}
