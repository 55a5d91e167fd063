package wheel

import "sync"

const (
	blockSize  = 63      // which makes a block 512 bytes
	keptBlocks = 1 << 10 // more spare ones are kept only until the collector wants them
)

// A slot is a stack of blocks of nodes, all full but the top one. A linked list would need no blocks,
// but to walk it is one cache miss after another, and with many timers those are most of the cost.
type slot[T any] struct {
	top      *block[T]
	room     int   // how many of the top block's first places are free
	earliest int64 // no node here is due sooner
}

type block[T any] struct {
	nodes [blockSize]*Node[T]
	below *block[T]
}

// spares is a stack of empty blocks.
type spares[T any] struct {
	top   *block[T]
	count int
	more  sync.Pool
}

// add requires a free place in the top block.
func (s *slot[T]) add(n *Node[T]) {
	s.room--
	n.at, s.earliest = &s.top.nodes[s.room], min(s.earliest, n.deadline)
	*n.at = n
}

// remove fills the gap with the newest node.
func (s *slot[T]) remove(n *Node[T], spares *spares[T]) {
	top := &s.top.nodes[s.room]
	if newest := *top; newest != nil { // it never is, but the compiler's own check would wait for a load
		*n.at, newest.at = newest, n.at
	}
	*top, n.at = nil, nil
	s.room++
	if s.room == blockSize {
		s.shrink(spares)
	}
}

func (s *slot[T]) grow(spares *spares[T]) {
	b := spares.take()
	s.top, s.room, b.below = b, blockSize, s.top
}

// shrink releases the top block, which is empty.
func (s *slot[T]) shrink(spares *spares[T]) {
	b := s.top
	s.top, s.room = b.below, 0
	spares.put(b)
}

func (s *spares[T]) take() *block[T] {
	if b := s.top; b != nil {
		s.top, s.count = b.below, s.count-1
		return b
	}
	if b, ok := s.more.Get().(*block[T]); ok {
		return b
	}
	return new(block[T])
}

func (s *spares[T]) put(b *block[T]) {
	if s.count < keptBlocks {
		b.below, s.top, s.count = s.top, b, s.count+1
	} else {
		b.below = nil
		s.more.Put(b)
	}
}

// each goes from the newest node to the oldest, so a removal moves only one that it has seen.
func (s *slot[T]) each(yield func(*Node[T]) bool) bool {
	for b, from := s.top, s.room; b != nil; from = 0 {
		nodes := b.nodes[from:]
		b = b.below
		for _, n := range nodes {
			if !yield(n) {
				return false
			}
		}
	}
	return true
}
