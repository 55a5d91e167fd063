package sim

import (
	"math/bits"
	"math/rand/v2"
)

// random draws with integers and comparisons only, so that a seed means the same on every processor.
type random struct{ source *rand.Rand }

func (r random) chance(p float64) bool { return p > 0 && r.source.Float64() < p }

// size returns a number from 1 to limit, of any order of magnitude alike.
func (r random) size(limit int64) int64 {
	return 1 + r.source.Int64N(min(limit, 1<<(1+r.source.IntN(min(bits.Len64(uint64(limit)), 62)))))
}

// split returns n, or with the given chance a smaller number that is still positive.
func (r random) split(n int, chance float64) int {
	if n > 1 && r.chance(chance) {
		return int(oneOf(r, r.size(int64(n-1)), 1+r.source.Int64N(int64(n-1))))
	}
	return n
}

func oneOf[T any](r random, choices ...T) T { return choices[r.source.IntN(len(choices))] }
