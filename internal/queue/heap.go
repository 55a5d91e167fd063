package queue

// A Heap finds the item with the least key. Changes take logarithmic time.
type Heap[T Item] struct {
	entries     pages[keyed[T]]
	Comparisons int // so far; tests count them
}

type keyed[T Item] struct {
	key  int64
	item T
}

// Len returns the number of items.
func (h *Heap[T]) Len() int { return int(h.entries.last) }

// Min returns the item with the least key. The heap must not be empty.
func (h *Heap[T]) Min() (item T, key int64) { return h.entries.at(1).item, h.entries.at(1).key }

// Key returns the key of item, and whether it is in the heap.
func (h *Heap[T]) Key(item T) (key int64, ok bool) {
	if i := item.position().index; i > 0 {
		return h.entries.at(i).key, true
	}
	return 0, false
}

// Set adds item, or changes its key.
func (h *Heap[T]) Set(item T, key int64) {
	i := item.position().index
	if i == 0 {
		i = h.entries.grow()
	}
	h.place(keyed[T]{key, item}, i)
}

// Remove takes item out, if it is in the heap.
func (h *Heap[T]) Remove(item T) {
	i := item.position().index
	if i == 0 {
		return
	}
	last := *h.entries.at(h.entries.last)
	*h.entries.at(h.entries.last), item.position().index = keyed[T]{}, 0
	h.entries.last--
	if last.item != item {
		h.place(last, i)
	}
}

// place puts e where it belongs, given a free place i.
func (h *Heap[T]) place(e keyed[T], i int32) {
	for ; i > 1 && h.less(e.key, h.entries.at(i/2).key); i /= 2 {
		h.put(*h.entries.at(i / 2), i)
	}
	for child := 2 * i; child <= h.entries.last; i, child = child, 2*child {
		if child < h.entries.last && h.less(h.entries.at(child+1).key, h.entries.at(child).key) {
			child++
		}
		if !h.less(h.entries.at(child).key, e.key) {
			break
		}
		h.put(*h.entries.at(child), i)
	}
	h.put(e, i)
}

func (h *Heap[T]) put(e keyed[T], i int32) { *h.entries.at(i), e.item.position().index = e, i }

func (h *Heap[T]) less(a, b int64) bool {
	h.Comparisons++
	return a < b
}
