package eddy

import (
	"slices"

	"example.com/eddy/internal/child"
)

// A sweeper collects for a loop's watchers that rely on SIGCHLD, which does not say whose it is.
type sweeper struct {
	loop        *Loop
	claims      map[*child.Claim]struct{}
	ofAny       []*Child // the watchers of any child
	due         bool     // a sweep is posted
	unsubscribe func()
}

var sweepers = NewLocal(func(l *Loop) *sweeper {
	return &sweeper{loop: l, claims: make(map[*child.Claim]struct{})}
}, nil)

func (s *sweeper) add(w *Child, claim *child.Claim) (remove func()) {
	if len(s.claims) == 0 {
		s.unsubscribe = s.loop.subscribe(child.Signal, s.wake)
	}
	s.claims[claim] = struct{}{}
	if claim.Pid == AnyChild {
		s.ofAny = append(s.ofAny, w)
	}
	s.wake() // the signal may have come and gone
	return func() {
		s.ofAny = slices.DeleteFunc(s.ofAny, func(other *Child) bool { return other == w })
		if delete(s.claims, claim); len(s.claims) == 0 {
			s.unsubscribe()
		}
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
	if slices.ContainsFunc(s.ofAny, (*Child).Pending) || len(s.ofAny) > 0 && child.Collect(AnyChild) {
		s.wake()
		return
	}
	for claim := range s.claims {
		if claim.Pid != AnyChild {
			child.Collect(claim.Pid)
		}
	}
}
