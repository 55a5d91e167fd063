package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

type item struct{ Position }

func TestListKeepsItsOrderAndReusesRemovedPlaces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var list List[*item]
	var model []*item
	for step := range 20_000 {
		if growing := step/2000%2 == 0; len(model) == 0 || growing == (random.IntN(4) > 0) {
			model = append(model, new(item))
			list.Add(model[len(model)-1])
		} else {
			i := random.IntN(len(model))
			list.Remove(model[i])
			model = slices.Delete(model, i, i+1)
		}
		if step%10 == 0 && !slices.Equal(slices.Collect(list.All()), model) || int(list.items.last) > 2*len(model)+1 {
			t.Fatalf("step %d: wrong items, or %d places for %d", step, list.items.last, len(model))
		}
	}
}

func TestHeapAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var heap Heap[*item]
	items, model := make([]item, 3*pageSize), map[*item]int64{}
	for range 10_000 {
		it := &items[random.IntN(len(items))]
		if random.IntN(3) == 0 {
			heap.Remove(it)
			delete(model, it)
		} else {
			model[it] = random.Int64N(1000) - 500
			heap.Set(it, model[it])
		}
		key, ok := heap.Key(it)
		_, wanted := model[it]
		assert.MustEqual(t, "whether the item is there", ok, wanted)
		assert.MustEqual(t, "its key", key, model[it])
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
