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
	filesPerPage = 512
	keptSharers  = 64                   // more spare ones are left to the collector
	renewPause   = 5 * time.Millisecond // between attempts to get rid of stale reports
)

// fileTable finds the watchers of a descriptor, and remembers what the backend was told of it. It
// grows by pages, so growing leaves no garbage and moves nothing.
type fileTable struct {
	pages       []*[filesPerPage]file
	changed     []int32               // descriptors whose interest may differ from the backend's
	alwaysReady queue.Map[int, *file] // descriptors that the backend declined
	spare       queue.FIFO[*sharers]
	renewAt     Instant // the backend could not be renewed; do not try again before this
}

type file struct {
	last       *IO           // the newest watcher, whose sharers are the others
	gen        uint32        // rises with each registration, so that an older one is recognised
	registered poller.Events // zero if the backend does not hold it
	changed    bool
	declined   bool
}

var errMixedTriggers = errors.New("its watchers must be all edge-triggered or all level-triggered")

// find returns nil if no descriptor near fd was ever watched.
func (t *fileTable) find(fd int) *file {
	if page := uint(fd) / filesPerPage; page < uint(len(t.pages)) && t.pages[page] != nil {
		return &t.pages[page][uint(fd)%filesPerPage]
	}
	return nil
}

func (t *fileTable) need(fd int) *file {
	if t.find(fd) == nil {
		page := fd / filesPerPage
		t.pages = append(t.pages, make([]*[filesPerPage]file, max(page+1-len(t.pages), 0))...)
		t.pages[page] = new([filesPerPage]file)
	}
	return t.find(fd)
}

// watched yields the descriptors that have watchers, the lowest first.
func (t *fileTable) watched() iter.Seq2[int, *file] {
	return func(yield func(int, *file) bool) {
		for n, page := range t.pages {
			for i := 0; page != nil && i < len(page); i++ {
				if page[i].last != nil && !yield(n*filesPerPage+i, &page[i]) {
					return
				}
			}
		}
	}
}

func (t *fileTable) markChanged(fd int) {
	if f := t.find(fd); !f.changed {
		f.changed = true
		t.changed = append(t.changed, int32(fd))
	}
}

func (t *fileTable) setDeclined(fd int, f *file, declined bool) {
	switch {
	case declined && !f.declined:
		t.alwaysReady.Put(fd, f)
	case f.declined && !declined:
		t.alwaysReady.Delete(fd)
	}
	f.declined = declined
}

// wanted returns the sum of the watchers' interests.
func (f *file) wanted() Events {
	if f.last == nil {
		return 0
	}
	sum := f.last.interest
	if s := f.last.sharers; s != nil {
		sum |= s.asked()
	}
	if sum&conditions == 0 {
		return 0
	}
	return sum &^ Once
}

// attach adds a watcher to a descriptor. The backend hears of it at once, and before the table
// does, so that a bad descriptor fails the start and costs no memory.
func (l *Loop) attach(w *IO, fd int, interest Events) error {
	var next file
	if f := l.files.find(fd); f != nil {
		next = *f
	}
	if next.last != nil && (next.last.interest^interest)&Edge != 0 {
		return errMixedTriggers
	}
	want := next.wanted() | interest&^Once
	silent := want&conditions == 0
	if silent {
		want |= Read // only to have the descriptor checked
	}
	declined, err := l.register(fd, &next, want)
	if err != nil {
		return err
	}
	f := l.files.need(fd)
	*f = next
	l.files.setDeclined(fd, f, declined)
	if silent {
		l.files.markChanged(fd)
	}
	w.fd, w.interest = int32(fd), interest
	l.files.link(f, w)
	return nil
}

// detach takes a watcher off its descriptor. The backend hears at once only of the last, because
// the descriptor may be closed next.
func (l *Loop) detach(w *IO) {
	f := l.files.find(w.FD())
	l.files.unlink(f, w)
	if f.last == nil {
		l.unregister(w.FD(), f)
	} else {
		l.files.markChanged(w.FD())
	}
}

// register tells the backend of an interest, and reports whether it declined as always ready.
func (l *Loop) register(fd int, f *file, want Events) (declined bool, err error) {
	tell := l.backend.Modify
	if f.registered == 0 {
		tell = l.backend.Add
	}
	switch err := tell(fd, f.gen+1, poller.Events(want)); {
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

func (l *Loop) unregister(fd int, f *file) {
	if f.registered != 0 {
		l.backend.Remove(fd)
		f.registered = 0
	}
	l.files.setDeclined(fd, f, false)
}

func (l *Loop) applyFileChanges() {
	for i := 0; i < len(l.files.changed); i++ { // a failure adds to the list
		fd := int(l.files.changed[i])
		f := l.files.find(fd)
		f.changed = false
		switch want := f.wanted(); {
		case want == 0:
			l.unregister(fd, f)
		case want != Events(f.registered):
			declined, err := l.register(fd, f, want)
			// A file that is always ready has no peer to wait for.
			l.files.setDeclined(fd, f, declined && want&(Read|Write) != 0)
			if err != nil {
				f.fail(err)
			}
		}
	}
	l.files.changed = l.files.changed[:0]
}

func (f *file) fail(err error) {
	for _, w := range slices.Collect(f.watchers()) {
		w.fail(err)
	}
}

// queue makes each watcher pending with those of the ready conditions that it asked for.
func (f *file) queue(ready Events) {
	for w := range f.watchers() {
		if events := ready & w.interest & conditions; events != 0 {
			w.queue(w, events)
		}
	}
}

func (l *Loop) queueFiles(events []poller.Event) {
	stale := 0
	for _, e := range events {
		switch f := l.files.find(e.FD); {
		case f == nil || f.registered == 0 || f.gen != e.Gen:
			stale++
		case e.Ready&poller.Invalid != 0:
			f.fail(syscall.EBADF)
		default:
			f.queue(Events(e.Ready))
		}
	}
	if l.files.alwaysReady.Len() > 0 {
		l.queueAlwaysReady()
	}
	if stale > 0 {
		l.shedStale(stale == len(events))
	}
}

// shedStale deals with a descriptor that was closed while a duplicate lives on. The kernel keeps
// reporting it, and there is no number left to remove it by, so only a new kernel set helps. While
// none can be had, as when descriptors have run out, no poll will block; then the loop rests after
// each poll that found nothing else.
func (l *Loop) shedStale(nothingElse bool) {
	if l.now >= l.files.renewAt {
		if l.renewBackend() == nil {
			return
		}
		l.files.renewAt = l.now.Add(renewPause)
	}
	if nothingElse {
		l.outermost().restUntil = l.files.renewAt
	}
}

func (l *Loop) queueAlwaysReady() {
	for fd, f := range l.files.alwaysReady.All() {
		f.queue(Read | Write)
		want := f.wanted()
		l.files.setDeclined(fd, f, want&Edge == 0 && want&(Read|Write) != 0) // there will be no second edge
	}
}

// sharers holds the watchers of a descriptor from when it gets a second until it has none. Adding,
// removing and changing one take constant time.
type sharers struct {
	watchers queue.Set[*IO]            // in start order
	asking   [len(eachCondition)]int32 // how many ask for each
}

var eachCondition = [...]Events{Read, Write, PeerClosed, HangUp}

func (s *sharers) add(w *IO) {
	w.sharers = s
	s.watchers.Add(w)
	s.tally(w.interest, 1)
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
	f.last, w.sharers = nil, nil
	if s == nil {
		return
	}
	s.watchers.Delete(w)
	s.tally(w.interest, -1)
	switch {
	case s.watchers.Len() > 0:
		f.last, _ = s.watchers.Last()
	case t.spare.Len() < keptSharers:
		t.spare.Push(s)
	}
}

func (t *fileTable) newSharers() *sharers {
	if t.spare.Len() == 0 {
		return new(sharers)
	}
	return t.spare.Pop()
}

// watchers yields those of f in start order. They must not be started or stopped meanwhile.
func (f *file) watchers() iter.Seq[*IO] {
	return func(yield func(*IO) bool) {
		switch {
		case f.last == nil:
		case f.last.sharers == nil:
			yield(f.last)
		default:
			for w := range f.last.sharers.watchers.All() {
				if !yield(w) {
					return
				}
			}
		}
	}
}
