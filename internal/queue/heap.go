package queue

// A Position is where an item is in a [Heap]. The item embeds it. The zero value is in none.
type Position struct{ index int } // from one

func (p *Position) position() *Position { return p }

// A Heap finds the least of its items. Changes take logarithmic time.
type Heap[T interface{ position() *Position }] struct {
	Less  func(a, b T) bool // must be set
	Items []T               // for reading; the least is the first
}

// Fix adds item, or moves it to the place for its new value.
func (h *Heap[T]) Fix(item T) {
	if item.position().index == 0 {
		h.Items = append(h.Items, item)
		item.position().index = len(h.Items)
	}
	h.place(item, item.position().index)
}

// Remove takes item out, if it is in the heap.
func (h *Heap[T]) Remove(item T) {
	i, n := item.position().index, len(h.Items)
	if i == 0 {
		return
	}
	last := h.Items[n-1]
	clear(h.Items[n-1:])
	h.Items, item.position().index = h.Items[:n-1], 0
	if i < n {
		h.place(last, i)
	}
}

// place puts item where it belongs, given a free place i.
func (h *Heap[T]) place(item T, i int) {
	for ; i > 1 && h.Less(item, h.Items[i/2-1]); i /= 2 {
		h.put(h.Items[i/2-1], i)
	}
	for child := 2 * i; child <= len(h.Items); i, child = child, 2*child {
		if child < len(h.Items) && h.Less(h.Items[child], h.Items[child-1]) {
			child++
		}
		if !h.Less(h.Items[child-1], item) {
			break
		}
		h.put(h.Items[child-1], i)
	}
	h.put(item, i)
}

func (h *Heap[T]) put(item T, i int) { h.Items[i-1], item.position().index = item, i }
