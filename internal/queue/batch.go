package queue

const (
	blockSize  = 64
	keptBlocks = 1024 // an empty batch frees any more
)

// A Batch is a queue that is first filled and then emptied, with a Rewind before each. It grows by
// blocks, because one slice that grew to hold a burst would leave several times that in garbage.
type Batch[T any] struct {
	blocks []*[blockSize]T
	rest   []T // the slots of the current block that are yet to be filled, or emptied
	next   int // the index of the block after that
	count  int
}

// Len returns the number of items.
func (q *Batch[T]) Len() int { return q.count }

// Rewind goes back to the first slot.
func (q *Batch[T]) Rewind() {
	q.rest, q.next = nil, 0
	if q.count == 0 && len(q.blocks) > keptBlocks {
		clear(q.blocks[keptBlocks:])
		q.blocks = q.blocks[:keptBlocks]
	}
}

// Push adds an item.
func (q *Batch[T]) Push(item T) {
	if len(q.rest) == 0 {
		if q.next == len(q.blocks) {
			q.blocks = append(q.blocks, new([blockSize]T))
		}
		q.rest, q.next = q.blocks[q.next][:], q.next+1
	}
	q.rest[0] = item
	q.rest, q.count = q.rest[1:], q.count+1
}

// Front returns the oldest item.
func (q *Batch[T]) Front() T {
	if len(q.rest) == 0 {
		return q.blocks[q.next][0]
	}
	return q.rest[0]
}

// Pop removes and returns the oldest item.
func (q *Batch[T]) Pop() (item T) {
	if len(q.rest) == 0 {
		q.rest, q.next = q.blocks[q.next][:], q.next+1
	}
	item, q.rest[0] = q.rest[0], item
	q.rest, q.count = q.rest[1:], q.count-1
	return item
}
