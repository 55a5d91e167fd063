// Package signals subscribes to signals through package os/signal. Any goroutine may use it.
package signals

import (
	"os"
	"os/signal"
	"sync/atomic"
)

// discarded stays subscribed to the signals that were ignored, and is never read. Package os/signal
// forgets that a signal was ignored, and would give it its default effect after the last Stop.
var discarded = make(chan os.Signal, 1)

// Subscribe arranges for fn to run after sig arrives. It passes a function that calls fn to post, on
// another goroutine. Signals merge until that function begins. A call that is already under way is
// not undone by cancel.
func Subscribe(sig os.Signal, post func(func()), fn func()) (cancel func()) {
	if signal.Ignored(sig) {
		signal.Notify(discarded, sig)
	}
	received := make(chan os.Signal, 1)
	signal.Notify(received, sig)

	var posted atomic.Bool
	run := func() {
		posted.Store(false)
		fn()
	}
	go func() {
		for range received {
			if !posted.Swap(true) {
				post(run)
			}
		}
	}()
	return func() {
		signal.Stop(received)
		close(received)
	}
}
