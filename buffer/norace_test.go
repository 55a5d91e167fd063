//go:build !race

package buffer_test

import "testing"

const modelRuns = 30

// The race detector makes sync.Pool drop items at random, hence the build tag.
func TestSteadyUseAllocatesNothing(t *testing.T) {
	for _, c := range cycles() {
		if n := testing.AllocsPerRun(100, c.run); n != 0 {
			t.Errorf("%s: %v allocations a run", c.name, n)
		}
	}
}
