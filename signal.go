package eddy

import (
	"cmp"
	"fmt"
	"os"

	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/signals"
)

// A Signal calls back when the process gets a signal. Signals that come close together merge, but a
// callback always follows the last. Every watcher of the signal is told, on every loop, and so are
// the program's own subscribers to package os/signal.
//
// While a signal is watched it loses its usual effect. It has that back once nobody watches it, and
// one that was ignored stays harmless. The exceptions are SIGTSTP, SIGTTIN and SIGTTOU, which the
// Go runtime never lets stop the process again.
//
// On Windows, [os.Interrupt] is Ctrl-C or Ctrl-Break, and SIGTERM is the console's closing, a
// logoff or a shutdown. There are no others.
type Signal struct {
	watcher
	callback func(os.Signal)
	signal   os.Signal
}

// An audience is one loop's watchers of one signal, in the order they were started.
type audience struct {
	watchers    queue.Set[*Signal]
	unsubscribe func()
}

var audiences = NewLocal(func(*Loop) map[os.Signal]*audience { return make(map[os.Signal]*audience) }, nil)

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Signal) Init(l *Loop, callback func(os.Signal)) {
	w.init("Signal.Init", l, callback != nil)
	w.callback = callback
}

// Start watches for sig from this call on, even if the loop is not yet running. If the watcher is
// active on sig it does nothing.
//
// It fails if sig is no signal of this system, or one that a Go program cannot catch, such as
// SIGKILL, SIGSTOP or SIGSEGV, or SIGURG, which the Go runtime sends itself all the time. The error
// matches [errors.ErrUnsupported].
func (w *Signal) Start(sig os.Signal) error {
	if err := w.usable("Signal.Start"); err != nil {
		return err
	}
	if err := cmp.Or(signals.Check(sig), refuseInBubble()); err != nil {
		return fmt.Errorf("eddy: watch signal %q: %w", fmt.Sprint(sig), err)
	}
	if w.Active() {
		if sig != w.signal {
			misuse("Signal.Start", "the watcher is active on another signal")
		}
		return nil
	}
	all := audiences.Get(w.loop)
	a := all[sig]
	if a == nil {
		a = new(audience)
		a.unsubscribe = signals.Subscribe(sig, choreQueues.Get(w.loop).post, a.tell)
		all[sig] = a
	}
	a.watchers.Add(w)
	w.signal = sig
	w.enlist(w)
	return nil
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Signal) Stop() {
	if !w.delist("Signal.Stop") {
		return
	}
	all := audiences.Get(w.loop)
	a := all[w.signal]
	a.watchers.Delete(w)
	if a.watchers.Len() == 0 {
		a.unsubscribe()
		delete(all, w.signal)
	}
}

// Feed queues the callback of this watcher alone. It is given the signal of the last successful
// Start, or nil.
func (w *Signal) Feed() { w.feed("Signal.Feed", w, 0) }

func (w *Signal) fire(Events)      { w.callback(w.signal) }
func (w *Signal) target() code     { return codeOf(w.callback) }
func (w *Signal) describe() string { return "signal " + w.signal.String() }

func (a *audience) tell() {
	for w := range a.watchers.All() {
		w.queue(w, 0)
	}
}
