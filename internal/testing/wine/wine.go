// Package wine lets tests allow for the ways in which Wine differs from Windows:
//
//   - It has no Unix sockets.
//   - It shows a reset as an end of file to a socket that is being polled.
//   - It completes or cancels a poll request by interrupting the thread that submitted it. Until that thread has
//     run, the completion port is empty, and the request keeps its socket open even after a close.
package wine

import (
	"runtime"
	"sync"
	"testing"
)

// pinned holds the tests that have called PinThread.
var pinned sync.Map

// PinThread keeps the test's goroutine on one thread, if under Wine. A loop that it runs then sees an event or a
// close as soon as the call that caused it has returned.
//
// The runtime forbids a change of the lock between the switches of a coroutine. So further calls for the same test
// do nothing, and a simulation must not call it.
func PinThread(t testing.TB) {
	if !Running {
		return
	}
	if _, again := pinned.LoadOrStore(t, true); !again {
		runtime.LockOSThread()
		t.Cleanup(func() {
			runtime.UnlockOSThread()
			pinned.Delete(t)
		})
	}
}
