package eddy

import "example.com/eddy/internal/goroutine"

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
