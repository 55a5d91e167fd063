package goroutine_test

import (
	"runtime"
	"sync"
	"testing"

	"example.com/eddy/internal/goroutine"
)

func deep(levels int) goroutine.ID {
	if levels == 0 {
		runtime.GC()
		return goroutine.Current()
	}
	return deep(levels - 1)
}

func TestLivingGoroutinesKeepDifferentIDs(t *testing.T) {
	const n = 8
	ids, done := make(chan goroutine.ID), make(chan struct{})
	var living sync.WaitGroup
	for range n {
		living.Go(func() {
			id := goroutine.Current()
			if later := deep(10_000); later != id {
				t.Errorf("the ID went from %#x to %#x as the stack grew", id, later)
			}
			ids <- id
			<-done
		})
	}
	seen := map[goroutine.ID]bool{0: true, goroutine.Current(): true}
	for range n {
		seen[<-ids] = true
	}
	close(done)
	living.Wait()
	if len(seen) != n+2 {
		t.Errorf("%d goroutines have %d IDs", n+1, len(seen)-1)
	}
}
