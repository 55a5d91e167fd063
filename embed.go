package eddy

import (
	"errors"
	"fmt"
	"iter"

	"example.com/eddy/internal/poller"
)

// An Embed lets one loop drive another, whose backend must be [Embeddable]. It fires whenever the
// inner loop has something to do: a ready descriptor, a due timer, a post or any other callback.
// That gives a whole set of watchers one priority, or a backend of their own.
//
// While the watcher is active the inner loop belongs to the outer loop's goroutine. The watcher
// keeps the outer loop alive even if the inner one is empty, and closing the outer loop leaves the
// inner one open.
type Embed struct {
	hook
	inner *Loop
	io    IO   // watches the inner backend; queueEmbeds clears it, so its callback never runs
	again bool // the inner prepare watchers must run before the outer loop blocks
	err   error
}

// Init binds the watcher, which must be stopped, to the outer loop. With a nil callback the watcher calls
// [Embed.Sweep] itself. Otherwise the callback runs in every iteration until it calls Sweep.
func (w *Embed) Init(outer *Loop, callback func()) {
	w.init("Embed.Init", outer, true)
	w.callback = callback
	w.io.Init(outer, func(Events) {})
	w.io.SetKeepLoopAlive(false)
}

// Start embeds inner. If the watcher is active on inner it does nothing. It fails if either loop
// is closed, or with [errors.ErrUnsupported] if the inner backend cannot be embedded. It panics if
// inner is embedded elsewhere, or if a loop would contain itself.
func (w *Embed) Start(inner *Loop) error {
	if inner == nil {
		misuse("Embed.Start", "the inner loop must not be nil")
	}
	if err := w.usable("Embed.Start"); err != nil {
		return err
	}
	inner.AssertOwner("Embed.Start")
	switch {
	case inner.closed:
		return ErrClosed
	case inner.embedder == w:
		return nil
	case w.Active():
		misuse("Embed.Start", "the watcher is active on another loop")
	case inner.embedder != nil:
		misuse("Embed.Start", "the inner loop is embedded already")
	case inner == w.loop.outermost():
		misuse("Embed.Start", "a loop cannot contain itself")
	case inner.env.Clock != w.loop.env.Clock:
		misuse("Embed.Start", "both loops must be on one clock; see eddytest.Clock.NewLoop")
	case inner.Backend().Features&Embeddable == 0:
		return fmt.Errorf("eddy: %s cannot be embedded: %w", inner.driver.Name, errors.ErrUnsupported)
	}
	if err := w.watch(inner); err != nil {
		return err
	}
	w.inner, w.again, w.err, inner.embedder = inner, inner.hooks.has(prepareHook), nil, w
	w.startHook("Embed.Start", embedHook, w)
	return nil
}

// Stop makes the watcher inactive and cancels a queued callback. The inner loop can then be run on
// its own again.
func (w *Embed) Stop() {
	if w.stopHook("Embed.Stop", embedHook) {
		w.io.Stop()
		w.inner.embedder = nil
		w.inner.remote.asleep.Store(false)
	}
}

// Feed queues the callback, or a sweep if there is none.
func (w *Embed) Feed() { w.feed("Embed.Feed", w, 0) }

// Sweep runs the inner loop once, as [Loop.RunNoWait] does, and returns [Embed.Err]. If the watcher
// is not active it runs nothing.
func (w *Embed) Sweep() error {
	w.assertOwner("Embed.Sweep")
	if !w.Active() {
		return w.err
	}
	inner, before := w.inner, w.inner.ordinaryCallbacks()
	if w.loop.meter != nil {
		inner.Meter()
	}
	err := inner.RunNoWait()
	if err != nil && inner.embedder == w {
		w.Stop()
		w.err = err
	}
	w.again = inner.ordinaryCallbacks() != before && inner.hooks.has(prepareHook)
	return w.err
}

// Err returns why the watcher stopped by itself, until the next Start: the inner loop was stopped
// ([ErrStopped], [ErrBreak]) or closed ([ErrClosed]), or could not be polled. Unless a sweep
// detected this, the callback runs once more.
func (w *Embed) Err() error { return w.err }

func (w *Embed) fire(Events) {
	if w.callback != nil {
		w.callback()
	} else {
		_ = w.Sweep() // Err keeps it
	}
}

func (w *Embed) describe() string { return "embedded " + w.inner.driver.Name + " loop" }

func (w *Embed) fail(err error) {
	w.Stop()
	w.err = err
	w.queueFailure(w, 0)
}

// watch starts w.io, unless it is active.
func (w *Embed) watch(inner *Loop) error {
	return w.io.Start(inner.backend.(poller.Pollable).Descriptor(), Read)
}

// deadline returns when the inner loop will have work that does not make its descriptor readable.
func (w *Embed) deadline() Instant {
	if w.again || w.inner.remote.notified.Load() {
		return poller.NoWait
	}
	return w.inner.nextWork()
}

// embeds yields the active watchers. The one just yielded may be stopped.
func (l *Loop) embeds() iter.Seq[*Embed] {
	return func(yield func(*Embed) bool) {
		for _, self := range l.hooks.active[embedHook].All() {
			if !yield(self.(*Embed)) {
				return
			}
		}
	}
}

func (l *Loop) outermost() *Loop {
	for l.embedder != nil {
		l = l.embedder.loop
	}
	return l
}

// armEmbeds prepares each inner loop for the outer poll, as if it were about to block itself.
func (l *Loop) armEmbeds() {
	for w := range l.embeds() {
		w.inner.armEmbeds()
		w.inner.applyFDChanges()
		w.inner.remote.asleep.Store(true)
		if err := w.watch(w.inner); err != nil {
			w.fail(err)
		}
	}
}

func (l *Loop) queueEmbeds() {
	for w := range l.embeds() {
		events := w.io.Clear()
		switch {
		case events&Failed != 0:
			w.fail(w.io.Err())
		case events != 0 || w.deadline() <= l.now:
			w.queue(w, 0)
		}
	}
}
