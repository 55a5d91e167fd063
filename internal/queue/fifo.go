// Package queue has the generic containers of the library. None allocates while
// it stays within a size that it has had before.
package queue

const keptFIFO = 256 // a longer one gives up its memory once it is empty

// A FIFO is a first-in, first-out queue.
type FIFO[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *FIFO[T]) Len() int { return len(q.items) - q.head }

// Front returns the oldest item.
func (q *FIFO[T]) Front() T { return q.items[q.head] }

// Back points to the newest item.
func (q *FIFO[T]) Back() *T { return &q.items[len(q.items)-1] }

// Push adds an item.
func (q *FIFO[T]) Push(item T) { q.items = append(q.items, item) }

// Pop removes and returns the oldest item.
func (q *FIFO[T]) Pop() T {
	item := q.Front()
	clear(q.items[q.head : q.head+1])
	q.head++
	switch {
	case q.Len() == 0 && cap(q.items) > keptFIFO:
		*q = FIFO[T]{}
	case q.head >= q.Len():
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	return item
}
