package eddy

import (
	"errors"
	"iter"
	"slices"
	"syscall"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
)

const (
	fdsPerPage     = 511                  // with the allocator's header, a page just fits 8 KiB
	maxSpareShared = 64                   // more spare ones are left to the collector
	renewPause     = 5 * time.Millisecond // between attempts to renew the backend
)

// fdTable holds the watchers of each descriptor, and its registration with the backend. It grows by
// pages, so growing leaves no garbage and moves nothing.
type fdTable struct {
	pages       []*[fdsPerPage]fdEntry
	changed     []int32                  // descriptors whose interest may differ from the backend's
	alwaysReady queue.Map[int, *fdEntry] // descriptors that the backend cannot poll, such as regular files
	shared      map[int32]*sharedFD
	spare       queue.FIFO[*sharedFD]
	renewAt     Instant // the backend could not be renewed; do not try again before this
}

type fdEntry struct {
	last        *IO           // the newest watcher; its sharedFD leads to the others
	gen         uint32        // increases with each registration, to detect stale events
	registered  poller.Events // zero if it is not registered
	changed     bool
	alwaysReady bool
}

var errMixedTriggers = errors.New("its watchers must be all edge-triggered or all level-triggered")

// find returns nil if fd's page has not been allocated.
func (t *fdTable) find(fd int) *fdEntry {
	if page := uint(fd) / fdsPerPage; page < uint(len(t.pages)) && t.pages[page] != nil {
		return &t.pages[page][uint(fd)%fdsPerPage]
	}
	return nil
}

func (t *fdTable) ensure(fd int) *fdEntry {
	if t.find(fd) == nil {
		page := fd / fdsPerPage
		t.pages = append(t.pages, make([]*[fdsPerPage]fdEntry, max(page+1-len(t.pages), 0))...)
		t.pages[page] = new([fdsPerPage]fdEntry)
	}
	return t.find(fd)
}

// watched yields the descriptors that have watchers, the lowest first.
func (t *fdTable) watched() iter.Seq2[int, *fdEntry] {
	return func(yield func(int, *fdEntry) bool) {
		for n, page := range t.pages {
			for i := 0; page != nil && i < len(page); i++ {
				if page[i].last != nil && !yield(n*fdsPerPage+i, &page[i]) {
					return
				}
			}
		}
	}
}

func (t *fdTable) markChanged(fd int) {
	if f := t.find(fd); !f.changed {
		f.changed = true
		t.changed = append(t.changed, int32(fd))
	}
}

func (t *fdTable) setAlwaysReady(fd int, f *fdEntry, alwaysReady bool) {
	switch {
	case alwaysReady && !f.alwaysReady:
		t.alwaysReady.Put(fd, f)
	case f.alwaysReady && !alwaysReady:
		t.alwaysReady.Delete(fd)
	}
	f.alwaysReady = alwaysReady
}

// wanted returns the union of the watchers' interests.
func (f *fdEntry) wanted() Events {
	if f.last == nil {
		return 0
	}
	sum := f.last.interest
	if s := f.last.shared(); s != nil {
		sum |= s.interest()
	}
	if sum&conditions == 0 {
		return 0
	}
	return sum &^ Once
}

// attach adds a watcher to a descriptor. It registers with the backend at once, before it changes the
// table, so that a bad descriptor fails the start and costs no memory.
func (l *Loop) attach(w *IO, fd int, interest Events) error {
	var next fdEntry
	if f := l.fds.find(fd); f != nil {
		next = *f
	}
	if next.last != nil && (next.last.interest^interest)&Edge != 0 {
		return errMixedTriggers
	}
	want := next.wanted() | interest&^Once
	noConditions := want&conditions == 0
	if noConditions {
		want |= Read // only to have the descriptor checked
	}
	alwaysReady, err := l.register(fd, &next, want)
	if err != nil {
		return err
	}
	f := l.fds.ensure(fd)
	*f = next
	l.fds.setAlwaysReady(fd, f, alwaysReady)
	if noConditions {
		l.fds.markChanged(fd)
	}
	w.fd, w.interest = int32(fd), interest
	l.fds.link(f, w)
	return nil
}

// detach removes a watcher from its descriptor. Only for the last watcher is the backend updated at once,
// because the descriptor may be closed next.
func (l *Loop) detach(w *IO) {
	f := l.fds.find(w.FD())
	l.fds.unlink(f, w)
	if f.last == nil {
		l.unregister(w.FD(), f)
	} else {
		l.fds.markChanged(w.FD())
	}
}

// register passes an interest to the backend, which refuses a descriptor that is always ready.
func (l *Loop) register(fd int, f *fdEntry, want Events) (alwaysReady bool, err error) {
	update := l.backend.Modify
	if f.registered == 0 {
		update = l.backend.Add
	}
	err = update(fd, f.gen+1, poller.Events(want))
	switch {
	case errors.Is(err, poller.ErrAlwaysReady):
		f.registered = 0
		return true, nil
	case err != nil:
		return false, err
	}
	f.gen++
	f.registered = poller.Events(want)
	return false, nil
}

func (l *Loop) unregister(fd int, f *fdEntry) {
	if f.registered != 0 {
		l.backend.Remove(fd)
		f.registered = 0
	}
	l.fds.setAlwaysReady(fd, f, false)
}

func (l *Loop) applyFDChanges() {
	for i := 0; i < len(l.fds.changed); i++ { // a failure adds to the list
		fd := int(l.fds.changed[i])
		f := l.fds.find(fd)
		f.changed = false
		switch want := f.wanted(); {
		case want == 0:
			l.unregister(fd, f)
		case want != Events(f.registered):
			alwaysReady, err := l.register(fd, f, want)
			// A file that is always ready has no peer to wait for.
			l.fds.setAlwaysReady(fd, f, alwaysReady && want&(Read|Write) != 0)
			if err != nil {
				f.fail(err)
			}
		}
	}
	l.fds.changed = l.fds.changed[:0]
}

func (f *fdEntry) fail(err error) {
	for _, w := range slices.Collect(f.watchers()) {
		w.fail(err)
	}
}

// queue makes each watcher pending with those of the ready conditions that it asked for.
func (f *fdEntry) queue(ready Events) {
	for w := range f.watchers() {
		if events := ready & w.interest & conditions; events != 0 {
			w.queue(w, events)
		}
	}
}

func (l *Loop) queueFDs(events []poller.Event) {
	stale := 0
	for _, e := range events {
		switch f := l.fds.find(e.FD); {
		case f == nil || f.registered == 0 || f.gen != e.Gen:
			stale++
		case e.Ready&poller.Invalid != 0:
			f.fail(syscall.EBADF)
		default:
			f.queue(Events(e.Ready))
		}
	}
	if l.fds.alwaysReady.Len() > 0 {
		l.queueAlwaysReady()
	}
	if stale > 0 {
		l.handleStaleEvents(stale == len(events))
	}
}

// handleStaleEvents deals with a descriptor that was closed while a duplicate is still open. The kernel
// keeps reporting it, and there is no number left to remove it by, so the only cure is a new backend. If
// none can be opened, as when descriptors have run out, no poll will block. To avoid spinning, the loop
// then sleeps after each poll that found only stale events.
func (l *Loop) handleStaleEvents(onlyStale bool) {
	if l.now >= l.fds.renewAt {
		if err := l.renewBackend(); err == nil {
			return
		}
		l.fds.renewAt = l.now.Add(renewPause)
	}
	if onlyStale {
		l.outermost().noPollBefore = l.fds.renewAt
	}
}

func (l *Loop) queueAlwaysReady() {
	for fd, f := range l.fds.alwaysReady.All() {
		f.queue(Read | Write)
		want := f.wanted()
		l.fds.setAlwaysReady(fd, f, want&Edge == 0 && want&(Read|Write) != 0) // there will be no second edge
	}
}

// sharedFD holds the watchers of a descriptor from when it gets a second until it has none. Adding,
// removing and changing one take constant time.
type sharedFD struct {
	watchers queue.Set[*IO]            // in start order
	counts   [len(eachCondition)]int32 // how many watchers want each condition
}

var eachCondition = [...]Events{Read, Write, PeerClosed, HangUp}

// shared returns nil unless the watcher has shared its descriptor since Start.
func (w *IO) shared() *sharedFD {
	if w.state&sharesFD == 0 {
		return nil
	}
	return w.loop.fds.shared[w.fd]
}

func (s *sharedFD) add(w *IO) {
	w.state |= sharesFD
	s.watchers.Add(w)
	s.countInterest(w.interest, 1)
}

func (s *sharedFD) countInterest(interest Events, n int32) {
	for i, condition := range eachCondition {
		if interest&condition != 0 {
			s.counts[i] += n
		}
	}
}

// interest returns the conditions that any of the watchers wants.
func (s *sharedFD) interest() (sum Events) {
	for i, condition := range eachCondition {
		if s.counts[i] > 0 {
			sum |= condition
		}
	}
	return sum
}

// link makes w the last of the watchers of f.
func (t *fdTable) link(f *fdEntry, w *IO) {
	if last := f.last; last != nil {
		if last.shared() == nil {
			if t.spare.Len() == 0 {
				t.spare.Push(new(sharedFD))
			}
			if t.shared == nil {
				t.shared = make(map[int32]*sharedFD)
			}
			t.shared[w.fd] = t.spare.Pop()
			t.shared[w.fd].add(last)
		}
		last.shared().add(w)
	}
	f.last = w
}

func (t *fdTable) unlink(f *fdEntry, w *IO) {
	s := w.shared()
	f.last, w.state = nil, w.state&^sharesFD
	if s == nil {
		return
	}
	s.watchers.Delete(w)
	s.countInterest(w.interest, -1)
	if s.watchers.Len() > 0 {
		f.last, _ = s.watchers.Last()
		return
	}
	delete(t.shared, w.fd)
	if t.spare.Len() < maxSpareShared {
		t.spare.Push(s)
	}
}

// watchers yields the watchers of f in start order. They must not be started or stopped meanwhile.
func (f *fdEntry) watchers() iter.Seq[*IO] {
	return func(yield func(*IO) bool) {
		switch {
		case f.last == nil:
		case f.last.state&sharesFD == 0:
			yield(f.last)
		default:
			for w := range f.last.shared().watchers.All() {
				if !yield(w) {
					return
				}
			}
		}
	}
}
