package eddy

// A Priority orders the callbacks of one iteration, the highest first. It affects only the order: every
// watcher that a poll finds ready still runs.
type Priority int8

// The range of priorities. The default is zero.
const (
	MinPriority Priority = -2
	MaxPriority Priority = 2
)

// watcher is the part that all kinds share.
type watcher struct {
	_        noCopy
	loop     *Loop
	pos      uint32 // its position in the pending queue
	state    watcherState
	priority Priority
	events   Events // the argument for the queued callback
	interest Events // used only by IO; here it fits in the padding
}

type watcherState uint8

const (
	active watcherState = 1 << iota
	pending
	unref     // it does not keep the loop alive
	asHook    // it is pending at hookPriority
	ioTimeout // a Timer that is part of an IO, and is never active or pending itself
	sharesFD  // an IO that has shared its descriptor since Start
)

// An anyWatcher is a watcher of any kind, as the pending queue stores it.
type anyWatcher interface {
	fire(Events)
	callbackPC() funcPC // the callback that fire runs
}

// noCopy makes go vet object to copies.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Loop returns the loop that the watcher was given in Init.
func (w *watcher) Loop() *Loop { return w.loop }

// Active reports whether the watcher is started.
func (w *watcher) Active() bool { return w.state&active != 0 }

// Pending reports whether the watcher's callback is queued.
func (w *watcher) Pending() bool { return w.state&pending != 0 }

// Priority returns the watcher's priority.
func (w *watcher) Priority() Priority { return w.priority }

// SetPriority changes the watcher's priority. It panics if p is out of range or the watcher is
// pending.
func (w *watcher) SetPriority(p Priority) {
	w.assertOwner("SetPriority")
	switch {
	case p < MinPriority || p > MaxPriority:
		misuse("SetPriority", "the priority must be between MinPriority and MaxPriority")
	case w.Pending():
		misuse("SetPriority", "the watcher must not be pending")
	}
	w.priority = p
}

// SetKeepLoopAlive sets whether the watcher, while active, keeps [Loop.Run] from returning, as most kinds
// do by default. A watcher that does not still fires for as long as the loop runs.
func (w *watcher) SetKeepLoopAlive(keep bool) {
	w.assertOwner("SetKeepLoopAlive")
	w.setState(unref, !keep)
}

// Clear cancels the watcher's queued callback, and reports whether there was one. An active
// watcher stays active.
func (w *watcher) Clear() bool {
	w.assertOwner("Clear")
	return w.cancel()
}

func (w *watcher) init(call string, l *Loop, hasCallback bool) {
	if l == nil || !hasCallback {
		misuse(call, "the loop and the callback must not be nil")
	}
	l.AssertOwner(call)
	if w.state&(active|pending) != 0 {
		misuse(call, "the watcher must be stopped")
	}
	w.loop = l
}

// assertOwner guards the calls that are harmless before Init and after the loop has closed.
func (w *watcher) assertOwner(call string) {
	if w.loop != nil {
		w.loop.AssertOwner(call)
	}
}

// assertUsable guards the calls that start or feed.
func (w *watcher) assertUsable(call string) {
	if l := w.loop; l == nil || l.closed || l.config.Debug {
		w.checkUsable(call) // a separate function, so that this one is inlined
	}
}

func (w *watcher) checkUsable(call string) {
	if w.loop == nil {
		misuse(call, "Init must come first")
	}
	w.loop.AssertOwner(call)
	if w.loop.closed {
		misuse(call, "the loop is closed")
	}
}

// usable is assertUsable for a call that can return an error.
func (w *watcher) usable(call string) error {
	if w.loop != nil && w.loop.closed {
		return ErrClosed
	}
	w.assertUsable(call)
	return nil
}

// setState sets or clears a flag, and updates the loop's counts of active watchers.
func (w *watcher) setState(flag watcherState, on bool) {
	w.count(-1)
	w.state &^= flag
	if on {
		w.state |= flag
	}
	w.count(1)
}

func (w *watcher) count(n int) {
	switch w.state & (active | unref) {
	case active:
		w.loop.alive += n
	case active | unref:
		w.loop.unrefs += n
	}
}

// queue makes the watcher pending because of an event.
func (w *watcher) queue(self anyWatcher, events Events) { w.loop.pending.push(w, self, events, false) }

// feed makes the watcher pending at the program's request.
func (w *watcher) feed(call string, self anyWatcher, events Events) {
	w.assertUsable(call)
	w.loop.pending.push(w, self, events, true)
}

// queueFailure is queue for a failure. It counts as fed, which bounds it in one iteration, because the
// callback may cause another failure.
func (w *watcher) queueFailure(self anyWatcher, events Events) {
	w.loop.pending.push(w, self, events, true)
}

func (w *watcher) cancel() bool {
	if !w.Pending() {
		return false
	}
	w.loop.pending.remove(w)
	return true
}

// stop does the shared part of Stop, and reports whether the watcher was active.
func (w *watcher) stop(call string) bool {
	w.assertOwner(call)
	w.cancel()
	wasActive := w.Active()
	w.setState(active, false)
	return wasActive
}

// An activeWatcher is a watcher in the loop's activeSet, which holds every active one except IO and Timer
// watchers. Those are found through the descriptor table and the wheel.
type activeWatcher interface {
	anyWatcher
	Stop()
}

// activate makes the watcher active and adds it to the activeSet, so that the loop lists it, and stops it
// on closing.
func (w *watcher) activate(self activeWatcher) {
	w.loop.activeSet.Put(w, self)
	w.setState(active, true)
}

// deactivate is stop for a watcher in the activeSet.
func (w *watcher) deactivate(call string) bool {
	if !w.stop(call) {
		return false
	}
	w.loop.activeSet.Delete(w)
	return true
}
