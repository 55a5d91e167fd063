package assert

import (
	"runtime"
	"testing"
	"time"
)

// LiveHeap returns how many bytes of the process's heap are reachable, not counting what pools hold.
func LiveHeap() int {
	runtime.GC()
	runtime.GC() // the first only ages the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Allocated returns how many bytes the process allocates while fn runs.
func Allocated(fn func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// GoroutinesAtMost waits until the process has no more than limit goroutines, and ends the test after 50 seconds.
// A single count would not do: each runtime timer with a function, such as a busy loop's, runs on a new goroutine.
func GoroutinesAtMost(t testing.TB, limit int) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		count := runtime.NumGoroutine()
		if count <= limit {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("there are %d goroutines, want at most %d", count, limit)
		}
	}
}
