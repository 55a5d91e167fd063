package eddy

import "sync/atomic"

// An Async calls back after any goroutine has used its [Sender]. Sends carry no data and merge, so they
// never fail, queue up or allocate. Use one to signal a change in shared state, and [Remote.Post] to pass
// a value.
//
// No send is lost. The callback that follows sees all that the sender wrote before, and a send
// during the callback causes another callback.
type Async struct {
	watcher
	callback func()
	sender   Sender
}

// A Sender is the part of an [Async] that any goroutine may use, also after the watcher has
// stopped or its loop has closed.
type Sender struct {
	sent   atomic.Bool
	remote atomic.Pointer[Remote] // nil while the watcher is stopped
	async  *Async
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Async) Init(l *Loop, callback func()) {
	w.init("Async.Init", l, callback != nil)
	w.callback, w.sender.async = callback, w
}

// Sender returns the watcher's handle for other goroutines. Any goroutine may call it.
func (w *Async) Sender() *Sender { return &w.sender }

// Start makes the watcher active. Earlier sends are forgotten.
func (w *Async) Start() {
	w.assertUsable("Async.Start")
	if !w.Active() {
		w.activate(w)
		// In this order, a Send that sets the flag after it is cleared finds a loop to notify.
		w.sender.remote.Store(&w.loop.remote)
		w.sender.sent.Store(false)
	}
}

// Stop makes the watcher inactive, and cancels a queued callback and any send.
func (w *Async) Stop() {
	if w.deactivate("Async.Stop") {
		w.sender.remote.Store(nil)
	}
}

// Feed queues the callback.
func (w *Async) Feed() { w.feed("Async.Feed", w, 0) }

func (w *Async) fire(Events)        { w.callback() }
func (w *Async) callbackPC() funcPC { return pcOf(w.callback) }

// Send wakes the loop and has it run the watcher's callback. It never waits for the loop. If the
// watcher is stopped it does nothing.
func (s *Sender) Send() {
	if s.sent.Swap(true) { // a store even when set, which orders this sender's writes before the callback
		return
	}
	if r := s.remote.Load(); r != nil {
		r.mu.Lock()
		if !r.closed {
			r.senders = append(r.senders, s)
		}
		r.mu.Unlock()
		r.notify()
	}
}

// Sent reports whether there is a send that the loop has not noticed yet. It notices before it
// runs the callback.
func (s *Sender) Sent() bool { return s.remote.Load() != nil && s.sent.Load() }

func (l *Loop) queueSends() {
	r := &l.remote
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.senders {
		if s.remote.Load() != r {
			continue
		}
		if s.sent.Swap(false) {
			s.async.queue(s.async, 0)
		}
	}
	clear(r.senders)
	r.senders = r.senders[:0]
}
