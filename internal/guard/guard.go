// Package guard catches the panics of the program's functions.
package guard

import (
	"errors"
	"runtime/debug"
)

// ErrGoexit is the value of a [Panic] that stands for a call of runtime.Goexit. That cannot be caught:
// the goroutine ends once the deferred functions have run.
var ErrGoexit = errors.New("runtime.Goexit was called")

// A Panic is why a function did not return. It converts to an eddy.PanicError.
type Panic struct {
	Value any
	Stack []byte
}

// IsGoexit reports whether the goroutine is ending.
func (p *Panic) IsGoexit() bool { return p.Value == any(ErrGoexit) }

// Resume lets the panic go on. The stack has not unwound yet, so the next to catch it still sees where
// it began.
func (p *Panic) Resume() {
	if !p.IsGoexit() {
		panic(p.Value)
	}
}

// Run calls work, and failed if that does not return.
func Run(work func(), failed func(*Panic)) {
	returned := false
	defer Catch(&returned, failed)
	work()
	returned = true
}

// Catch is [Run] for the function that defers it, and spares a hot path two stack frames.
func Catch(returned *bool, failed func(*Panic)) {
	if *returned {
		return
	}
	value := recover()
	if value == nil {
		value = ErrGoexit
	}
	failed(&Panic{value, debug.Stack()})
}
