package stream

import (
	"cmp"
	"slices"
)

// pageSlots makes a tablePage and a timeoutPage each just fit a size class of the allocator.
const pageSlots = 80

// A streamTable has a slot for each of a loop's streams. It grows by pages, because the garbage of a
// growing slice would count in the memory of every idle connection.
type streamTable struct {
	pages []*tablePage
	free  []uint32
	added uint32 // so far; it wraps
}

type tablePage struct {
	streams  [pageSlots]*Stream
	serials  [pageSlots]uint32
	timeouts *timeoutPage // nil until one of the streams has any
}

func (t *streamTable) add(s *Stream) {
	if len(t.free) == 0 {
		t.pages = append(t.pages, new(tablePage))
		for i := range pageSlots {
			t.free = append(t.free, uint32(len(t.pages)*pageSlots-1-i))
		}
	}
	s.slot, t.free = t.free[len(t.free)-1], t.free[:len(t.free)-1]
	t.added++
	page, i := t.locate(s)
	page.streams[i], page.serials[i] = s, t.added
}

func (t *streamTable) remove(s *Stream) {
	page, i := t.locate(s)
	page.streams[i], t.free = nil, append(t.free, s.slot)
}

func (t *streamTable) locate(s *Stream) (*tablePage, uint32) {
	return t.pages[s.slot/pageSlots], s.slot % pageSlots
}

// all yields the streams in the order of their slots.
func (t *streamTable) all(yield func(*Stream) bool) {
	for _, page := range t.pages {
		for _, s := range &page.streams {
			if s != nil && !yield(s) {
				return
			}
		}
	}
}

func (t *streamTable) newestFirst() []*Stream {
	age := func(s *Stream) uint32 {
		page, i := t.locate(s)
		return t.added - page.serials[i]
	}
	return slices.SortedFunc(t.all, func(a, b *Stream) int { return cmp.Compare(age(a), age(b)) })
}
