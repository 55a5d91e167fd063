package eddy

import "iter"

const keptSharers = 64 // more spare ones are left to the collector

// sharers holds the watchers of a descriptor from when it gets a second until it has none. Adding,
// removing and changing one take constant time, amortised.
type sharers struct {
	watchers []*IO // in start order, with nil for those that have left; the last is never nil
	count    int32
	asking   [len(eachCondition)]int32 // how many ask for each
}

var eachCondition = [...]Events{Read, Write, PeerClosed, HangUp}

func (s *sharers) add(w *IO) {
	w.sharers, w.index = s, int32(len(s.watchers))
	s.watchers = append(s.watchers, w)
	s.count++
	s.tally(w.interest, 1)
}

func (s *sharers) remove(w *IO) {
	s.watchers[w.index], w.sharers = nil, nil
	s.count--
	s.tally(w.interest, -1)
	for n := len(s.watchers); n > 0 && s.watchers[n-1] == nil; n-- {
		s.watchers = s.watchers[:n-1]
	}
	if int(s.count) < len(s.watchers)/2 {
		s.compact()
	}
}

func (s *sharers) compact() {
	kept := s.watchers[:0]
	for _, w := range s.watchers {
		if w != nil {
			w.index, kept = int32(len(kept)), append(kept, w)
		}
	}
	clear(s.watchers[len(kept):])
	s.watchers = kept
}

func (s *sharers) tally(interest Events, n int32) {
	for i, condition := range eachCondition {
		if interest&condition != 0 {
			s.asking[i] += n
		}
	}
}

// asked returns the conditions that any of the watchers asks for.
func (s *sharers) asked() (sum Events) {
	for i, condition := range eachCondition {
		if s.asking[i] > 0 {
			sum |= condition
		}
	}
	return sum
}

// link makes w the last of the watchers of f.
func (t *fileTable) link(f *file, w *IO) {
	if last := f.last; last != nil {
		if last.sharers == nil {
			t.newSharers().add(last)
		}
		last.sharers.add(w)
	}
	f.last = w
}

func (t *fileTable) unlink(f *file, w *IO) {
	s := w.sharers
	if f.last = nil; s == nil {
		return
	}
	s.remove(w)
	switch {
	case s.count > 0:
		f.last = s.watchers[len(s.watchers)-1]
	case len(t.spare) < keptSharers:
		t.spare = append(t.spare, s)
	}
}

func (t *fileTable) newSharers() *sharers {
	if len(t.spare) == 0 {
		return new(sharers)
	}
	s := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	return s
}

// watchers yields those of f in start order. They must not be started or stopped meanwhile.
func (f *file) watchers() iter.Seq[*IO] {
	return func(yield func(*IO) bool) {
		switch {
		case f.last == nil:
		case f.last.sharers == nil:
			yield(f.last)
		default:
			for _, w := range f.last.sharers.watchers {
				if w != nil && !yield(w) {
					return
				}
			}
		}
	}
}
