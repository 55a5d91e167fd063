package stream

const keptFIFO = 256 // a longer list is dropped once it is empty

// A fifo is a queue that allocates nothing while it stays short. The zero value is empty.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int { return len(q.items) - q.head }
func (q *fifo[T]) front() T { return q.items[q.head] }
func (q *fifo[T]) back() *T { return &q.items[len(q.items)-1] }

func (q *fifo[T]) push(item T) { q.items = append(q.items, item) }

func (q *fifo[T]) pop() T {
	item := q.front()
	clear(q.items[q.head : q.head+1])
	switch q.head++; {
	case q.len() == 0 && cap(q.items) > keptFIFO:
		*q = fifo[T]{}
	case q.head >= q.len():
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	return item
}
