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
func (q *List[T]) Push(link *Link[T], item T) { q.insert(link, item, q.last, nil) }

// insert is like Push, but puts the item between prev and next, where nil is an end of the list.
func (q *List[T]) insert(link *Link[T], item T, prev, next *Link[T]) {
	link.item = item
	q.join(prev, link)
	q.join(link, next)
	q.len++
}

// Remove takes a link out, and reports whether it was there. It must not be in another list.
func (q *List[T]) Remove(link *Link[T]) bool {
	if link.prev == nil && q.first != link {
		return false
	}
	q.join(link.prev, link.next)
	*link = Link[T]{}
	q.len--
	return true
}

// join makes b follow a, where nil is an end of the list.
func (q *List[T]) join(a, b *Link[T]) {
	if a == nil {
		q.first = b
	} else {
		a.next = b
	}
	if b == nil {
		q.last = a
	} else {
		b.prev = a
	}
}
