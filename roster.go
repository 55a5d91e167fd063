package eddy

// A member is an active watcher that neither the file table nor the wheel knows of.
type member interface {
	firer
	Stop()
	describe() string // what it waits for, as in "signal interrupt"
}

// enlist makes the watcher active, and has the loop stop it on closing.
func (w *watcher) enlist(self member) {
	w.loop.roster.Put(w, self)
	w.setState(active, true)
}

// delist is stop for a watcher that was enlisted.
func (w *watcher) delist(call string) bool {
	if !w.stop(call) {
		return false
	}
	w.loop.roster.Delete(w)
	return true
}
