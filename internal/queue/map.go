package queue

import "iter"

// A Map keeps its keys in the order they were added. It adds and deletes in constant time, and allocates
// only to grow. The zero value is empty.
type Map[K comparable, V any] struct {
	entries map[K]*Link[entry[K, V]]
	order   List[entry[K, V]]
	spare   *Link[entry[K, V]] // linked by next
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Get returns the value of key, and whether it is there.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	if e := m.entries[key]; e != nil {
		return e.item.value, true
	}
	return value, false
}

// Put sets the value of key. A new key goes last.
func (m *Map[K, V]) Put(key K, value V) { m.insert(key, value, m.order.last, nil) }

// insert sets the value of key. A new key goes between prev and next, where nil is an end of the list.
func (m *Map[K, V]) insert(key K, value V, prev, next *Link[entry[K, V]]) {
	if e := m.entries[key]; e != nil {
		e.item.value = value
		return
	}
	if m.entries == nil {
		m.entries = make(map[K]*Link[entry[K, V]])
	}
	e := m.spare
	if e == nil {
		e = new(Link[entry[K, V]])
	}
	m.spare = e.next
	m.entries[key] = e
	m.order.insert(e, entry[K, V]{key, value}, prev, next)
}

// Delete removes key, and reports whether it was there.
func (m *Map[K, V]) Delete(key K) bool {
	e := m.entries[key]
	if e == nil {
		return false
	}
	delete(m.entries, key)
	m.order.Remove(e)
	e.next, m.spare = m.spare, e
	return true
}

// First returns the first key and its value. The map must not be empty.
func (m *Map[K, V]) First() (K, V) { return m.order.first.item.key, m.order.first.item.value }

// Last returns the last key and its value. The map must not be empty.
func (m *Map[K, V]) Last() (K, V) { return m.order.last.item.key, m.order.last.item.value }

// All yields the entries in order. The one just yielded may be deleted, but no other.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for e := m.order.first; e != nil; {
			next := e.next
			if !yield(e.item.key, e.item.value) {
				return
			}
			e = next
		}
	}
}

// A Set is a [Map] without values.
type Set[K comparable] struct{ Map[K, struct{}] }

// Add puts key last, unless it is there.
func (s *Set[K]) Add(key K) { s.Put(key, struct{}{}) }

// AddFirst puts key first, unless it is there.
func (s *Set[K]) AddFirst(key K) { s.insert(key, struct{}{}, nil, s.order.first) }
