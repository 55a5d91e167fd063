package buffer_test

import (
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func TestALargeBlockHasAtMostAQuarterToSpare(t *testing.T) {
	var b buffer.Buffer
	for step := 64 << 10; step <= 16<<20; step *= 2 {
		for _, n := range []int{step + 1, step + step/4, step + step/4 + 1, step + step/2 + 1, 2*step - 1} {
			assert.MustEqual(t, "the reserved length", len(b.Reserve(n)), n)
			if got := b.Footprint(); got < n || got > n+n/4+100 {
				t.Errorf("%d bytes take %d", n, got)
			}
			assert.OK(t, b.Commit(0))
		}
	}
}
