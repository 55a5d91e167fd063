package bucket

import (
	"math"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func TestDebtIsPaidBackAndSavingsAreCapped(t *testing.T) {
	b := New(Rate{Tokens: 10, Burst: 30, Tick: 100, Restart: 8}, 1000)
	b.Spend(25)
	for _, step := range []struct {
		now  int64
		want int
	}{{1099, 0}, {1200, 0}, {1300, 15}, {500, 15}, {600, 25}, {math.MaxInt64, 30}} {
		assert.Equal(t, "the balance", b.Refill(step.now), step.want)
	}
}
