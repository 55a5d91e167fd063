package eddy

import (
	"cmp"
	"container/heap"
	"time"

	"example.com/eddy/internal/poller"
)

const (
	leastJump   = time.Second
	longestDoze = time.Minute // for which a jump can go unnoticed
)

// A calendar holds a loop's active periodic watchers. They are not in the wheel, whose time cannot
// go back.
type calendar struct {
	entries entries
	order   uint64

	// The two clocks, as last read together.
	wall  time.Time
	clock Instant
}

// readWall reads the wall clock, and notices if it has jumped.
func (l *Loop) readWall() time.Time {
	c := &l.calendar
	wall, clock := l.WallClock(), l.Clock()
	if expected := c.wall.Add(clock.Sub(c.clock)); wall.Sub(expected).Abs() >= leastJump {
		c.invalidate()
	}
	c.wall, c.clock = wall, clock
	return wall
}

// invalidate brings the repeating watchers to the top, to be planned again without firing.
func (c *calendar) invalidate() {
	for _, w := range c.entries {
		w.stale = w.stale || w.schedule.repeats()
	}
	heap.Init(&c.entries)
}

func (c *calendar) empty() bool { return len(c.entries) == 0 }

func (c *calendar) due(now time.Time) bool {
	return !c.empty() && (c.entries[0].stale || !c.entries[0].next.After(now))
}

// nextPeriodic returns when to look at the calendar, which is not empty.
func (l *Loop) nextPeriodic() Instant {
	c, now := &l.calendar, l.readWall()
	if c.due(now) {
		return poller.NoWait
	}
	return c.clock.Add(min(c.entries[0].next.Sub(now), longestDoze))
}

func (l *Loop) queuePeriodics() {
	now := l.readWall()
	l.protect(func() { // a schedule is the program's code
		for l.calendar.due(now) {
			w := l.calendar.entries[0]
			if w.withdraw(); !w.stale {
				w.queue(w, occurred)
			}
			if w.stale || w.schedule.repeats() {
				w.plan(now)
			}
		}
	})
}

// entries is a heap: the stale first, then by time, and among equals in the order they were planned.
type entries []*Periodic

func (e entries) Len() int { return len(e) }

func (e entries) Less(i, j int) bool {
	a, b := e[i], e[j]
	if a.stale != b.stale {
		return a.stale
	}
	return cmp.Or(a.next.Compare(b.next), cmp.Compare(a.order, b.order)) < 0
}

func (e entries) Swap(i, j int) {
	e[i], e[j] = e[j], e[i]
	e[i].index, e[j].index = i, j
}

func (e *entries) Push(x any) {
	w := x.(*Periodic)
	w.index = len(*e)
	*e = append(*e, w)
}

func (e *entries) Pop() any {
	last := len(*e) - 1
	w := (*e)[last]
	(*e)[last], *e = nil, (*e)[:last]
	return w
}
