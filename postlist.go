package eddy

const (
	postsPerBlock  = 64
	keptPostBlocks = 1024 // more are dropped once they have run
)

// A postList is filled and then emptied, with a rewind before each. It grows by blocks, because one
// slice that grew to hold a burst would leave several times that in garbage.
type postList struct {
	blocks []*[postsPerBlock]func()
	rest   []func() // the places of the current block that are yet to be filled, or emptied
	next   int      // the block after that
	count  int
}

func (q *postList) rewind() {
	q.rest, q.next = nil, 0
	if q.count == 0 && len(q.blocks) > keptPostBlocks {
		clear(q.blocks[keptPostBlocks:])
		q.blocks = q.blocks[:keptPostBlocks]
	}
}

// current returns the place that push fills, or that pop empties.
func (q *postList) current() *func() {
	if len(q.rest) == 0 {
		if q.next == len(q.blocks) {
			q.blocks = append(q.blocks, new([postsPerBlock]func()))
		}
		q.rest, q.next = q.blocks[q.next][:], q.next+1
	}
	return &q.rest[0]
}

func (q *postList) push(fn func()) {
	*q.current() = fn
	q.rest, q.count = q.rest[1:], q.count+1
}

func (q *postList) pop() (fn func()) {
	place := q.current()
	fn, *place = *place, nil
	q.rest, q.count = q.rest[1:], q.count-1
	return fn
}
