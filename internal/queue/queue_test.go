package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

type item struct {
	Position
	value int
}

func TestHeapAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	heap := Heap[*item]{Less: func(a, b *item) bool { return a.value < b.value }}
	items, model := make([]item, 700), map[*item]int{}
	for range 10_000 {
		it := &items[random.IntN(len(items))]
		if random.IntN(3) == 0 {
			heap.Remove(it)
			delete(model, it)
		} else {
			it.value = random.IntN(1000)
			model[it] = it.value
			heap.Fix(it)
		}
		assert.MustEqual(t, "the length", len(heap.Items), len(model))
	}
	for _, want := range slices.Sorted(maps.Values(model)) {
		assert.MustEqual(t, "the least value", heap.Items[0].value, want)
		heap.Remove(heap.Items[0])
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
