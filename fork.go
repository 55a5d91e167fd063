package eddy

import (
	"errors"
	"fmt"
)

// A Fork calls back once for each [Loop.Reinit], at the start of the next iteration and before the
// [Prepare] watchers. It is where a library renews kernel objects of its own.
//
// Fork watchers run by priority, and then in start order. They do not end [Loop.RunOnce], and do
// not keep the loop alive unless SetKeepLoopAlive says so after Init.
type Fork struct {
	hook
	callback func()
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Fork) Init(l *Loop, callback func()) {
	w.init("Fork.Init", l, callback != nil)
	w.setState(excused, true)
	w.callback = callback
}

// Start makes the watcher active.
func (w *Fork) Start() {
	w.assertUsable("Fork.Start")
	w.join(&w.loop.hooks.fork, w)
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Fork) Stop() {
	if w.delist("Fork.Stop") {
		w.leave(&w.loop.hooks.fork)
	}
}

// Feed queues the callback among the ordinary ones.
func (w *Fork) Feed() { w.feed("Fork.Feed", w, 0) }

func (w *Fork) fire(Events)      { w.callback() }
func (w *Fork) describe() string { return "fork" }
func (w *Fork) target() code     { return codeOf(w.callback) }

// Reinit moves the loop, and those embedded in it, to a new poller and wake-up channel. It leaves
// the old kernel set unedited, for any other process that shares it. Watchers, timers, queued
// callbacks, posts and sends all carry over; one with [Edge] may see its last edge again. A loop
// that cannot get a new poller stays on its old one, and the error says why.
//
// This is what C programs do after a fork. A Go program cannot go on after a bare fork, so the loop
// never looks for one, and starting a child with os/exec needs no Reinit.
func (l *Loop) Reinit() error {
	l.AssertOwner("Loop.Reinit")
	if l.closed {
		return ErrClosed
	}
	err := l.renewBackend()
	if err != nil {
		return fmt.Errorf("eddy: reinitialise loop: %w", err)
	}
	l.hooks.forksDue++
	for w := range l.embeds() {
		err = errors.Join(err, w.inner.Reinit())
	}
	return err
}

func (l *Loop) runForks() {
	for n := l.hooks.forksDue; n > 0 && !l.remote.breaking(); n-- {
		l.hooks.forksDue--
		l.runHooks(&l.hooks.fork)
	}
}
