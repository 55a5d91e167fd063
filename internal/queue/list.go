package queue

import "iter"

// A Position is where an item is in a [List] or a [Heap]. The item embeds it, and so can be in one of
// them at a time. The zero value is in none.
type Position struct{ index int32 } // from one

func (p *Position) position() *Position { return p }

// An Item is a pointer to a struct that embeds a [Position].
type Item interface {
	comparable
	position() *Position
}

const pageSize = 256

// pages is an array, indexed from one, that leaves no garbage as it grows. A slice would leave several
// times its size, which counts in the memory of an idle connection.
type pages[T any] struct {
	pages []*[pageSize]T
	last  int32
}

func (a *pages[T]) at(i int32) *T { return &a.pages[uint32(i)/pageSize][uint32(i)%pageSize] }

func (a *pages[T]) grow() int32 {
	a.last++
	if int(a.last/pageSize) == len(a.pages) {
		a.pages = append(a.pages, new([pageSize]T))
	}
	return a.last
}

// A List keeps items in the order they were added, at a cost of 12 bytes each where a [Set] takes
// about 70. Adding and removing take constant time, amortised.
type List[T Item] struct {
	items pages[T] // nil for those that were removed
	count int32
}

// Add puts item last.
func (l *List[T]) Add(item T) {
	i := l.items.grow()
	*l.items.at(i), item.position().index = item, i
	l.count++
}

// Remove takes out an item that is in the list.
func (l *List[T]) Remove(item T) {
	var none T
	*l.items.at(item.position().index), item.position().index = none, 0
	l.count--
	if l.count >= l.items.last/2 {
		return
	}
	end := l.items.last
	l.items.last, l.count = 0, 0
	for i := int32(1); i <= end; i++ {
		if kept := *l.items.at(i); kept != none {
			*l.items.at(i) = none
			l.Add(kept)
		}
	}
}

// All yields the items, the oldest first. None may be removed meanwhile.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		var none T
		for i := int32(1); i <= l.items.last; i++ {
			if item := *l.items.at(i); item != none && !yield(item) {
				return
			}
		}
	}
}
