package eddy

import (
	"bytes"
	"runtime"
)

// AssertOwner panics, naming call, if [Config.Debug] is set and another goroutine is running the
// loop. Packages built on the loop use it to guard their own methods. Any goroutine may call it.
func (l *Loop) AssertOwner(call string) {
	if l.config.Debug {
		l.assertOwner(call)
	}
}

func (l *Loop) assertOwner(call string) {
	if owner := l.owner.Load(); owner != nobody && owner != goroutineID() {
		misuse(call, "called from another goroutine while the loop runs; use Remote.Post")
	}
}

// AssertNotOwner is the opposite of [Loop.AssertOwner], for calls that wait for the loop: it panics
// if [Config.Debug] is set and the calling goroutine is running the loop. Any goroutine may call it.
func (l *Loop) AssertNotOwner(call string) {
	if l.config.Debug && l.owner.Load() == goroutineID() {
		misuse(call, "called from the loop, which would wait for itself")
	}
}

const (
	nobody   = 0
	somebody = 1 // stands for the owner when Config.Debug is off
)

// claim makes the calling goroutine the loop's owner, until release.
func (l *Loop) claim(call string) {
	id := uint64(somebody)
	if l.config.Debug {
		id = goroutineID()
	}
	if !l.owner.CompareAndSwap(nobody, id) {
		misuse(call, "the loop is running")
	}
}

func (l *Loop) release() { l.owner.Store(nobody) }

// goroutineID reads the number that heads a stack trace: "goroutine 18 [running]:".
func goroutineID() (id uint64) {
	var trace [32]byte
	digits := bytes.TrimPrefix(trace[:runtime.Stack(trace[:], false)], []byte("goroutine "))
	for _, c := range digits {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + uint64(c-'0')
	}
	return id
}
