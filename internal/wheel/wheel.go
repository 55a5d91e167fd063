// Package wheel orders deadlines in a hierarchical timing wheel.
//
// Time is cut into ticks of about 4 µs, and a tick number is read as digits in base 64. A node
// sits on the level of the highest digit in which its tick differs from the wheel's, in the slot
// that this digit names. So every slot of a level ends before the first slot of the next begins,
// and a node moves down at most once for each level.
//
// Ticks only decide where a node waits. Expiry compares exact deadlines.
package wheel

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
)

// Never is the deadline that does not come.
const Never = math.MaxInt64

const (
	tickBits  = 12
	digitBits = 6
	slots     = 1 << digitBits
	levels    = (63 - tickBits + digitBits - 1) / digitBits

	keptBatch = 1 << 14 // a larger sorting area is dropped after use
)

// A Node is one deadline. Its owner embeds it, so the wheel allocates nothing for it.
type Node[T any] struct {
	next     *Node[T]
	link     **Node[T] // the pointer that points here; nil outside the wheel
	deadline int64
	order    uint64
	Owner    T
}

// Deadline returns the deadline that was last set.
func (n *Node[T]) Deadline() int64 { return n.deadline }

// A Wheel holds nodes. The zero value is empty. It must not be copied once in use.
type Wheel[T any] struct {
	tick   uint64
	order  uint64
	inUse  uint16 // a bit for each level that may have used slots
	levels [levels]level[T]

	// Working memory of Expire.
	lists []*Node[T]
	due   []dueNode[T]
}

type level[T any] struct {
	used  uint64 // a bit for each slot that may hold nodes; removal leaves it set
	slots [slots]slot[T]
}

type slot[T any] struct {
	head     *Node[T]
	earliest int64 // no node here is due sooner
}

// dueNode repeats the sort key, so that sorting chases no pointers.
type dueNode[T any] struct {
	deadline int64
	order    uint64
	node     *Node[T]
}

// Set adds n, or moves it, to the given deadline. A node that is only postponed stays where it
// is until its old slot comes up, which makes the usual timeout reset two stores.
func (w *Wheel[T]) Set(n *Node[T], deadline int64) {
	postponed := n.link != nil && deadline >= n.deadline
	w.order++
	n.deadline, n.order = deadline, w.order
	if !postponed {
		w.Remove(n)
		w.place(n)
	}
}

// Postpone moves every deadline later by d, which is not negative, and keeps their order.
func (w *Wheel[T]) Postpone(d int64) {
	for n := range w.All() {
		n.deadline = min(n.deadline, Never-d) + d
	}
}

// Remove takes n out, if it is in.
func (w *Wheel[T]) Remove(n *Node[T]) {
	if n.link == nil {
		return
	}
	*n.link = n.next
	if n.next != nil {
		n.next.link = n.link
	}
	n.next, n.link = nil, nil
}

func (w *Wheel[T]) place(n *Node[T]) {
	tick := max(tickOf(n.deadline), w.tick)
	height := (bits.Len64(tick^w.tick|1) - 1) / digitBits
	digit := tick >> (height * digitBits) % slots
	lv := &w.levels[height]
	s := &lv.slots[digit]
	if s.head == nil {
		s.earliest = n.deadline
		lv.used |= 1 << digit
		w.inUse |= 1 << height
	} else {
		s.earliest = min(s.earliest, n.deadline)
		s.head.link = &n.next
	}
	n.next, n.link, s.head = s.head, &s.head, n
}

func tickOf(t int64) uint64 { return uint64(max(t, 0)) >> tickBits }

// first returns the earliest slot that holds a node, and the tick at which it begins.
func (w *Wheel[T]) first() (*slot[T], uint64) {
	for w.inUse != 0 {
		height := bits.TrailingZeros16(w.inUse)
		for lv := &w.levels[height]; lv.used != 0; lv.used &= lv.used - 1 {
			digit := bits.TrailingZeros64(lv.used)
			if s := &lv.slots[digit]; s.head != nil {
				shift := height * digitBits
				return s, (w.tick>>shift&^(slots-1) | uint64(digit)) << shift
			}
		}
		w.inUse &^= 1 << height
	}
	return nil, 0
}

// Next returns a time before which nothing is due. It is the earliest deadline, unless the node
// that had it was since removed or postponed.
func (w *Wheel[T]) Next() int64 {
	if s, _ := w.first(); s != nil {
		return s.earliest
	}
	return Never
}

// Expire removes the nodes that are due at now, then calls expired for the owner of each: by
// deadline, and among equals in the order they were set. Nodes that expired sets wait for the
// next call. The time must not go back between calls.
func (w *Wheel[T]) Expire(now int64, expired func(T)) {
	tick := tickOf(now)
	// Take the slots out first, so that a node that is not due can go straight to its new place:
	// walking a list is mostly cache misses, and this way each is walked once.
	for s, begins := w.first(); s != nil && begins <= tick; s, begins = w.first() {
		w.lists, s.head = append(w.lists, s.head), nil
	}
	w.tick = tick
	for _, n := range w.lists {
		sorted := len(w.due)
		for n != nil {
			next := n.next
			if n.deadline <= now {
				n.next, n.link = nil, nil
				w.due = append(w.due, dueNode[T]{n.deadline, n.order, n})
			} else {
				w.place(n)
			}
			n = next
		}
		slices.SortFunc(w.due[sorted:], compare)
	}
	clear(w.lists)
	w.lists = w.lists[:0]
	if len(w.due) > 0 {
		w.deliver(expired)
	}
}

func (w *Wheel[T]) deliver(expired func(T)) {
	// Each slot's share is in order already. Only a postponed node can be out of place.
	if !slices.IsSortedFunc(w.due, compare) {
		slices.SortFunc(w.due, compare)
	}
	for _, d := range w.due {
		expired(d.node.Owner)
	}
	clear(w.due)
	if w.due = w.due[:0]; cap(w.due) > keptBatch {
		w.due = nil
	}
}

func compare[T any](a, b dueNode[T]) int {
	if a.deadline != b.deadline {
		return cmp.Compare(a.deadline, b.deadline)
	}
	return cmp.Compare(a.order, b.order)
}

// All yields every node, in no particular order. The node just yielded may be removed.
func (w *Wheel[T]) All() iter.Seq[*Node[T]] {
	return func(yield func(*Node[T]) bool) {
		for height := range w.levels {
			for digit := range slots {
				for n := w.levels[height].slots[digit].head; n != nil; {
					next := n.next
					if !yield(n) {
						return
					}
					n = next
				}
			}
		}
	}
}
