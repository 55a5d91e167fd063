package eddy

import (
	"cmp"
	"fmt"
	"os"

	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/signals"
)

// A Signal calls back when the process gets a signal. Signals that come close together merge, but a
// callback always follows the last. The signal reaches every watcher of it, on every loop, and also the
// program's own subscribers to package os/signal.
//
// While a signal is watched it loses its default effect. That is restored once nothing watches it, and a
// signal that was ignored remains without effect. The exceptions are SIGTSTP, SIGTTIN and SIGTTOU, which
// the Go runtime never lets stop the process again.
//
// On Windows, [os.Interrupt] is Ctrl-C or Ctrl-Break, and SIGTERM is the console's closing, a
// logoff or a shutdown. There are no others.
type Signal struct {
	watcher
	callback func(os.Signal)
	signal   os.Signal
}

// A subscription holds one loop's watchers of one signal, in the order they were started.
type subscription struct {
	watchers    queue.Set[*Signal]
	unsubscribe func()
}

var subscriptions = NewLocal(func(*Loop) map[os.Signal]*subscription { return make(map[os.Signal]*subscription) }, nil)

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Signal) Init(l *Loop, callback func(os.Signal)) {
	w.init("Signal.Init", l, callback != nil)
	w.callback = callback
}

// Start watches for sig from this call on, even if the loop is not yet running. If the watcher is
// active on sig it does nothing.
//
// It fails if sig is not a signal of this system, or is one that a Go program cannot catch, such as
// SIGKILL, SIGSTOP or SIGSEGV, or SIGURG, which the Go runtime sends itself all the time. The error
// matches [errors.ErrUnsupported].
func (w *Signal) Start(sig os.Signal) error {
	if err := w.usable("Signal.Start"); err != nil {
		return err
	}
	if err := cmp.Or(signals.Check(sig), refuseInBubble(), w.loop.env.RequireReal("a signal")); err != nil {
		return fmt.Errorf("eddy: watch signal %q: %w", fmt.Sprint(sig), err)
	}
	if w.Active() {
		if sig != w.signal {
			misuse("Signal.Start", "the watcher is active on another signal")
		}
		return nil
	}
	all := subscriptions.Get(w.loop)
	sub := all[sig]
	if sub == nil {
		sub = new(subscription)
		sub.unsubscribe = signals.Subscribe(sig, taskQueues.Get(w.loop).post, func() {
			for subscriber := range sub.watchers.All() {
				subscriber.queue(subscriber, 0)
			}
		})
		all[sig] = sub
	}
	sub.watchers.Add(w)
	w.signal = sig
	w.activate(w)
	return nil
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Signal) Stop() {
	if !w.deactivate("Signal.Stop") {
		return
	}
	all := subscriptions.Get(w.loop)
	sub := all[w.signal]
	sub.watchers.Delete(w)
	if sub.watchers.Len() == 0 {
		sub.unsubscribe()
		delete(all, w.signal)
	}
}

// Feed queues the callback of this watcher alone. It is given the signal of the last successful
// Start, or nil.
func (w *Signal) Feed() { w.feed("Signal.Feed", w, 0) }

func (w *Signal) fire(Events)        { w.callback(w.signal) }
func (w *Signal) callbackPC() funcPC { return pcOf(w.callback) }
func (w *Signal) describe() string   { return "signal " + w.signal.String() }
