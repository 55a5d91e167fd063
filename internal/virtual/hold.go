package virtual

import (
	"container/heap"
	"io"
	"time"
)

// Hold is [Clock.Hold] on the clock of loop, an *eddy.Loop. On real time it returns nil, and
// allocates nothing. So it does in a bubble of testing/synctest, where no real time can be measured.
// Package eddy sets it.
var Hold func(loop io.Closer, instant int64, lasts time.Duration) (release func())

// Hold keeps loops from jumping to instant or beyond, until release is called or the given real
// time has passed. They wait for their descriptors and posts instead. It is for a deadline that the
// program did not ask for, and that a peer on real time must have a chance to meet.
//
// Earlier deadlines and [Clock.Advance] are not held. Calling release again does nothing.
func (c *Clock) Hold(instant int64, lasts time.Duration) (release func()) {
	h := &hold{instant: instant, expires: time.Now().Add(lasts)}
	c.mu.Lock()
	defer c.mu.Unlock()
	heap.Push(&c.holds, h)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if h.index >= 0 {
			heap.Remove(&c.holds, h.index)
			c.wakeWaiters()
		}
	}
}

// A Waiter is a loop whose jump was refused. Wake runs under the clock's lock.
type Waiter interface{ Wake() }

func (c *Clock) wakeWaiters() {
	for _, w := range c.waiters {
		w.Wake()
	}
	c.waiters = nil
}

type hold struct {
	instant int64
	expires time.Time // on the real clock
	index   int       // in the heap; negative once it has left
}

// holds is a heap, the earliest instant first.
type holds []*hold

// timeLeft returns for how long the first hold at or before t lasts, or zero if there is none.
func (s *holds) timeLeft(t int64) time.Duration {
	for len(*s) > 0 && (*s)[0].instant <= t {
		if left := time.Until((*s)[0].expires); left > 0 {
			return left
		}
		heap.Pop(s)
	}
	return 0
}

func (s holds) Len() int           { return len(s) }
func (s holds) Less(i, j int) bool { return s[i].instant < s[j].instant }

func (s holds) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (s *holds) Push(x any) {
	h := x.(*hold)
	h.index = len(*s)
	*s = append(*s, h)
}

func (s *holds) Pop() any {
	last := len(*s) - 1
	h := (*s)[last]
	(*s)[last], *s, h.index = nil, (*s)[:last], -1
	return h
}
