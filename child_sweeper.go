package eddy

import "example.com/eddy/internal/child"

// A sweeper collects for a loop's watchers that rely on SIGCHLD, which does not say whose it is. It
// has the lowest priority, so that one status has been reported when it takes the next.
type sweeper struct {
	watcher
	claims      map[*child.Claim]struct{}
	anyClaims   int // how many of them are on any child
	unsubscribe func()
}

var sweepers = NewLocal(func(l *Loop) *sweeper {
	return &sweeper{watcher: watcher{loop: l, priority: MinPriority}, claims: make(map[*child.Claim]struct{})}
}, nil)

func (s *sweeper) add(claim *child.Claim) (remove func()) {
	if len(s.claims) == 0 {
		s.unsubscribe = s.loop.subscribe(child.Signal, s.wake)
	}
	s.claims[claim] = struct{}{}
	if claim.Pid == AnyChild {
		s.anyClaims++
	}
	s.wake() // the signal may have come and gone
	return func() {
		if claim.Pid == AnyChild {
			s.anyClaims--
		}
		if delete(s.claims, claim); len(s.claims) == 0 {
			s.unsubscribe()
			s.cancel()
		}
	}
}

func (s *sweeper) wake()       { s.queue(s, 0) }
func (s *sweeper) fire(Events) { s.loop.chore(s.sweep)() }

func (s *sweeper) sweep() {
	if s.anyClaims > 0 && child.Collect(AnyChild) {
		s.loop.postChore(s.wake) // behind the status
		return
	}
	for claim := range s.claims {
		if claim.Pid != AnyChild {
			child.Collect(claim.Pid)
		}
	}
}
