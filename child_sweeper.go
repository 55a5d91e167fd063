package eddy

import (
	"example.com/eddy/internal/child"
	"example.com/eddy/internal/queue"
)

// A sweeper collects for a loop's watchers that rely on SIGCHLD, which does not say whose it is.
type sweeper struct {
	loop        *Loop
	ofOne       queue.Map[*Child, int] // the watchers of one child, with its id
	ofAny       queue.Set[*Child]
	due         bool // a sweep is posted
	unsubscribe func()
}

var sweepers = NewLocal(func(l *Loop) *sweeper { return &sweeper{loop: l} }, nil)

func (s *sweeper) empty() bool { return s.ofOne.Len() == 0 && s.ofAny.Len() == 0 }

func (s *sweeper) add(w *Child, pid int) (remove func()) {
	if s.empty() {
		s.unsubscribe = s.loop.subscribe(child.Signal, s.wake)
	}
	if pid == AnyChild {
		s.ofAny.Add(w)
		s.wake()
	} else {
		s.ofOne.Put(w, pid)
		choreQueues.Get(s.loop).post(func() { s.catchUp(pid) })
	}
	return func() {
		s.ofAny.Delete(w)
		s.ofOne.Delete(w)
		if s.empty() {
			s.unsubscribe()
		}
	}
}

// catchUp looks at a child whose signal may have come and gone before it was watched.
func (s *sweeper) catchUp(pid int) {
	if s.ofAny.Len() > 0 {
		s.wake()
	} else {
		child.Collect(pid)
	}
}

// wake posts a sweep, which so comes behind the statuses that the last one took.
func (s *sweeper) wake() {
	if !s.due {
		s.due = true
		choreQueues.Get(s.loop).post(s.sweep)
	}
}

// sweep takes the status of any child only once the last has been reported, for the callback may
// stop its watcher and leave the other children to their owners.
func (s *sweeper) sweep() {
	s.due = false
	if s.ofAny.Len() > 0 && (s.reportingAny() || child.Collect(AnyChild)) {
		s.wake()
		return
	}
	for _, pid := range s.ofOne.All() {
		child.Collect(pid)
	}
}

func (s *sweeper) reportingAny() bool {
	for w := range s.ofAny.All() {
		if w.Pending() {
			return true
		}
	}
	return false
}
