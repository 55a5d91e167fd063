// Package wheel orders deadlines in a hierarchical timing wheel.
//
// Time is cut into ticks of about 4 µs, and a tick number is read as digits in base 64. A node
// is placed on the level of the highest digit in which its tick differs from the wheel's, in the
// slot that this digit names. So every slot of a level ends before the first slot of the next
// begins, and a node moves down at most once for each level.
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

// Never is a deadline that never expires.
const Never = math.MaxInt64

const (
	tickBits  = 12
	digitBits = 6
	digits    = 1 << digitBits
	levels    = (63 - tickBits + digitBits - 1) / digitBits
	slotBits  = 10 // hold levels × digits

	keptDue = 1 << 14 // a larger sorting area is dropped after use
)

// A Node is one deadline. Its owner embeds it.
type Node[T any] struct {
	at       **Node[T] // its place in a slot; nil outside the wheel
	deadline int64
	stamp    uint64 // the number of its slot, and above that the order in which it was set
	Owner    T
}

// Deadline returns the deadline that was last set.
func (n *Node[T]) Deadline() int64 { return n.deadline }

func (n *Node[T]) slot() uint64 { return n.stamp % (1 << slotBits) }

// A Wheel holds nodes. The zero value is empty. It must not be copied once in use.
type Wheel[T any] struct {
	tick   uint64
	stamp  uint64
	inUse  uint16         // a bit for each level that may have used slots
	used   [levels]uint64 // a bit for each slot that may hold nodes; removal leaves it set
	spares spares[T]
	due    []dueNode[T] // working memory of Expire
	slots  [levels * digits]slot[T]
}

// dueNode repeats the sort key, so that sorting chases no pointers.
type dueNode[T any] struct {
	deadline int64
	stamp    uint64
	node     *Node[T]
}

// Set adds n, or moves it, to the given deadline. A node stays where it is unless it becomes the
// first of its slot, and is placed anew when that slot comes up. So the usual reset of a timeout is
// two stores.
func (w *Wheel[T]) Set(n *Node[T], deadline int64) {
	w.stamp += 1 << slotBits
	n.deadline, n.stamp = deadline, w.stamp|n.slot()
	if n.at != nil {
		if deadline >= w.slots[n.slot()].earliest {
			return
		}
		w.Remove(n)
	}
	w.place(n)
}

// Postpone moves every deadline later by d, which is not negative, and keeps their order.
func (w *Wheel[T]) Postpone(d int64) {
	for n := range w.All() {
		n.deadline = min(n.deadline, Never-d) + d
	}
}

// Remove takes n out, if it is in.
func (w *Wheel[T]) Remove(n *Node[T]) {
	if n.at != nil {
		w.slots[n.slot()].remove(n, &w.spares)
	}
}

func (w *Wheel[T]) place(n *Node[T]) {
	tick := max(tickOf(n.deadline), w.tick)
	level := uint64(bits.Len64(tick^w.tick|1)-1) / digitBits
	digit := tick >> (level * digitBits % 64) % digits
	s := &w.slots[level*digits+digit]
	if s.top == nil {
		s.earliest = Never
		w.used[level] |= 1 << digit
		w.inUse |= 1 << level
	}
	if s.room == 0 {
		s.grow(&w.spares)
	}
	n.stamp += level*digits + digit - n.slot()
	s.add(n)
}

func tickOf(t int64) uint64 { return uint64(max(t, 0)) >> tickBits }

// first returns the earliest slot that holds a node, and the tick at which it begins.
func (w *Wheel[T]) first() (*slot[T], uint64) {
	for w.inUse != 0 {
		level := bits.TrailingZeros16(w.inUse)
		for used := &w.used[level]; *used != 0; *used &= *used - 1 {
			digit := bits.TrailingZeros64(*used)
			if s := &w.slots[level*digits+digit]; s.top != nil {
				shift := level * digitBits
				return s, (w.tick>>shift&^(digits-1) | uint64(digit)) << shift
			}
		}
		w.inUse &^= 1 << level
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

// Expire removes the nodes that are due at now, and calls expired for the owner of each: by
// deadline, and among equals in the order they were set. That function may set the node again, to a
// time after now, but must leave the others alone. The time must not go back between calls.
//
// The wheel turns slot by slot, and so sorts by radix. Only the nodes of one tick are compared.
func (w *Wheel[T]) Expire(now int64, expired func(T)) {
	last := tickOf(now)
	for s, begins := w.first(); s != nil && begins <= last; s, begins = w.first() {
		w.tick = min(max(begins, tickOf(s.earliest)), last)
		w.cascade(s, min(now, int64(w.tick<<tickBits|(1<<tickBits-1))))
		w.deliver(expired)
		if w.tick == last {
			break
		}
	}
	w.tick = last
}

// cascade empties a slot: nodes that are due by the given time go to w.due, and the rest to other slots.
func (w *Wheel[T]) cascade(s *slot[T], dueBy int64) {
	taken := *s
	*s = slot[T]{}
	for ; taken.top != nil; taken.shrink(&w.spares) {
		nodes := taken.top.nodes[taken.room:]
		var deadlines [blockSize]int64
		for i, n := range nodes { // a loop this short has many cache misses under way at once
			deadlines[i] = n.deadline
		}
		for i, n := range nodes {
			if deadlines[i] <= dueBy {
				n.at, w.due = nil, append(w.due, dueNode[T]{n.deadline, n.stamp, n})
			} else {
				w.place(n)
			}
		}
		clear(nodes)
	}
}

func (w *Wheel[T]) deliver(expired func(T)) {
	slices.SortFunc(w.due, func(a, b dueNode[T]) int {
		if a.deadline != b.deadline {
			return cmp.Compare(a.deadline, b.deadline)
		}
		return cmp.Compare(a.stamp, b.stamp)
	})
	for _, d := range w.due {
		expired(d.node.Owner)
	}
	clear(w.due)
	w.due = w.due[:0]
	if cap(w.due) > keptDue {
		w.due = nil
	}
}

// All yields every node, in no particular order. The node just yielded may be removed.
func (w *Wheel[T]) All() iter.Seq[*Node[T]] {
	return func(yield func(*Node[T]) bool) {
		for i := range w.slots {
			if !w.slots[i].each(yield) {
				return
			}
		}
	}
}
