package queue

// A List is a first-in, first-out queue from which any item can be removed in constant time. Each item
// brings its own [Link]. The zero value is empty.
type List[T any] struct {
	first, last *Link[T]
	len         int
}

// A Link is an item's place in one List.
type Link[T any] struct {
	item       T
	prev, next *Link[T]
}

// Len returns the number of items.
func (q *List[T]) Len() int { return q.len }

// Front returns the oldest item.
func (q *List[T]) Front() T { return q.first.item }

// Push adds an item, at a link that is in no list.
func (q *List[T]) Push(link *Link[T], item T) {
	link.item, link.prev = item, q.last
	if q.last == nil {
		q.first = link
	} else {
		q.last.next = link
	}
	q.last = link
	q.len++
}

// Remove takes a link out, and reports whether it was there. It must not be in another list.
func (q *List[T]) Remove(link *Link[T]) bool {
	switch {
	case link.prev != nil:
		link.prev.next = link.next
	case q.first == link:
		q.first = link.next
	default:
		return false
	}
	if link.next == nil {
		q.last = link.prev
	} else {
		link.next.prev = link.prev
	}
	*link = Link[T]{}
	q.len--
	return true
}
