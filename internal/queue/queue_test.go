package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

type item struct{ Position }

func TestHeapAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var heap Heap[*item]
	items, model := make([]item, 700), map[*item]int64{}
	for range 10_000 {
		it := &items[random.IntN(len(items))]
		if random.IntN(3) == 0 {
			_, there := model[it]
			assert.MustEqual(t, "whether the item was there", heap.Remove(it), there)
			delete(model, it)
		} else {
			model[it] = random.Int64N(1000) - 500
			heap.Set(it, model[it])
		}
		assert.MustEqual(t, "the length", heap.Len(), len(model))
	}
	for _, want := range slices.Sorted(maps.Values(model)) {
		it, key := heap.Min()
		assert.MustEqual(t, "the least key", [2]int64{key, model[it]}, [2]int64{want, want})
		heap.Remove(it)
	}
}

func TestFIFOKeepsItsOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var q FIFO[int]
	for pushed, popped := 0, 0; popped < 10_000; {
		for range random.IntN(2 * keptFIFO) {
			q.Push(pushed)
			assert.MustEqual(t, "the newest", *q.Back(), pushed)
			pushed++
		}
		for range min(random.IntN(3*keptFIFO), pushed-popped) {
			assert.MustEqual(t, "the oldest", q.Pop(), popped)
			popped++
		}
		assert.MustEqual(t, "the length", q.Len(), pushed-popped)
	}
}
