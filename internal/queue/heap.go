package queue

// A Position is where an item is in a [Heap]. The item embeds it. The zero value is in none.
type Position struct{ index int } // from one

func (p *Position) position() *Position { return p }

// A Heap finds the item with the least key. Changes take logarithmic time.
type Heap[T interface{ position() *Position }] struct {
	entries     []keyed[T]
	Comparisons int // so far; tests count them
}

type keyed[T any] struct {
	key  int64
	item T
}

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.entries) }

// Min returns the item with the least key. The heap must not be empty.
func (h *Heap[T]) Min() (item T, key int64) { return h.entries[0].item, h.entries[0].key }

// Set adds item, or changes its key.
func (h *Heap[T]) Set(item T, key int64) {
	i := item.position().index
	if i == 0 {
		h.entries = append(h.entries, keyed[T]{})
		i = h.Len()
	}
	h.place(keyed[T]{key, item}, i)
}

// Remove takes item out, and reports whether it was in the heap.
func (h *Heap[T]) Remove(item T) bool {
	i, n := item.position().index, h.Len()
	if i == 0 {
		return false
	}
	last := h.entries[n-1]
	h.entries[n-1], h.entries, item.position().index = keyed[T]{}, h.entries[:n-1], 0
	if i < n {
		h.place(last, i)
	}
	return true
}

// place puts e where it belongs, given a free place i.
func (h *Heap[T]) place(e keyed[T], i int) {
	for ; i > 1 && h.less(e, h.entries[i/2-1]); i /= 2 {
		h.put(h.entries[i/2-1], i)
	}
	for child := 2 * i; child <= h.Len(); i, child = child, 2*child {
		if child < h.Len() && h.less(h.entries[child], h.entries[child-1]) {
			child++
		}
		if !h.less(h.entries[child-1], e) {
			break
		}
		h.put(h.entries[child-1], i)
	}
	h.put(e, i)
}

func (h *Heap[T]) put(e keyed[T], i int) { h.entries[i-1], e.item.position().index = e, i }

func (h *Heap[T]) less(a, b keyed[T]) bool {
	h.Comparisons++
	return a.key < b.key
}
