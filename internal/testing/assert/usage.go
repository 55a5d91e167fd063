package assert

import (
	"fmt"
	"runtime"
	"testing"
)

// LiveHeap returns how many bytes of the process's heap are reachable, not counting what pools hold.
func LiveHeap() int {
	runtime.GC() // it takes two to empty a pool
	return HeapWithPools()
}

// HeapWithPools is like LiveHeap, but counts what has been put into pools since the last collection.
func HeapWithPools() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Allocated returns how many bytes the process allocates while fn runs.
func Allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// GoroutinesAtMost waits, as Eventually does, until the process has no more than limit goroutines.
// A single count would not do: each runtime timer with a function, such as a busy loop's, runs on a new goroutine.
func GoroutinesAtMost(t testing.TB, limit int) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%d goroutines to fall to %d", runtime.NumGoroutine(), limit), func() bool {
		return runtime.NumGoroutine() <= limit
	})
}
