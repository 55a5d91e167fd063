package eddy

import (
	"cmp"
	"container/heap"
	"fmt"
	"time"

	"example.com/eddy/internal/poller"
)

// A Schedule says when a [Periodic] fires.
type Schedule struct {
	// At alone is the one time to fire. If it is past, that is the next iteration.
	At time.Time

	// Every, if positive, means each time that is a whole number of such intervals before or after
	// At. So At is a phase and not a start date, and Schedule{Every: time.Hour} is on the hour, UTC.
	Every time.Duration

	// Func, if set, overrides both. It returns the next time to fire, which must be after now. It is
	// asked at the start, before each callback, and when the wall clock jumps or the loop resumes.
	// Unlike a callback it runs inside calls such as Start, so it must leave the loop and its
	// watchers alone.
	Func func(now time.Time) time.Time
}

func (s Schedule) repeats() bool { return s.Func != nil || s.Every > 0 }

func (s Schedule) next(now time.Time) time.Time {
	switch {
	case s.Func != nil:
		return s.Func(now).Round(0) // without a monotonic reading, so that the wall clock decides
	case s.Every > 0:
		// Truncate is exact at any distance from now, where Sub gives out after 292 years.
		phase := s.At.Round(0).Sub(s.At.Truncate(s.Every))
		return now.Add(-phase).Truncate(s.Every).Add(phase).Add(s.Every)
	}
	return s.At.Round(0)
}

// A Periodic calls back at times on the wall clock, where a [Timer] calls back after a delay.
// Occurrences that pass while the loop is busy collapse into one.
//
// When the wall clock jumps by a second or more, a schedule that repeats is worked out afresh from
// the new time, and one that does not stays as it is. The loop wakes once a minute to notice that.
// Starting and stopping take logarithmic time.
type Periodic struct {
	watcher
	callback func(error)
	schedule Schedule
	next     time.Time
	err      error

	// Its place in the calendar.
	index int
	order uint64
	stale bool // next is to be worked out afresh
}

// occurred is the event of a Periodic whose time has come.
const occurred = Timeout

// Init binds the watcher, which must be stopped, to a loop and a callback. The callback gets nil for
// an occurrence. If [Schedule.Func] returns a time that is not in the future, the watcher stops, and
// the callback gets an error in a call of its own.
func (w *Periodic) Init(l *Loop, callback func(error)) {
	w.init("Periodic.Init", l, callback != nil)
	w.callback = callback
}

// Start makes the watcher follow s. If it is active it does nothing. An error that is still queued
// is dropped.
func (w *Periodic) Start(s Schedule) {
	w.assertUsable("Periodic.Start")
	if w.Active() {
		return
	}
	w.setSchedule("Periodic.Start", s)
	if w.events == Failed {
		w.cancel()
	}
	w.events &^= Failed
	w.plan(w.loop.readWall())
}

// Reset is like Start, but replaces an active watcher's schedule, and cancels a queued callback.
func (w *Periodic) Reset(s Schedule) {
	w.assertUsable("Periodic.Reset")
	w.setSchedule("Periodic.Reset", s)
	w.Stop()
	w.plan(w.loop.readWall())
}

// SetSchedule replaces the schedule, but leaves the next occurrence as it is. If s does not repeat,
// that one is the last.
func (w *Periodic) SetSchedule(s Schedule) {
	w.assertOwner("Periodic.SetSchedule")
	w.setSchedule("Periodic.SetSchedule", s)
}

func (w *Periodic) setSchedule(call string, s Schedule) {
	if s.Every < 0 {
		misuse(call, "Schedule.Every must not be negative")
	}
	w.schedule = s
}

// Next returns when the watcher fires next, or the zero time if it is not active. In the callback
// that is already the following occurrence.
func (w *Periodic) Next() time.Time {
	w.assertOwner("Periodic.Next")
	if !w.Active() {
		return time.Time{}
	}
	return w.next
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Periodic) Stop() {
	w.assertOwner("Periodic.Stop")
	if w.cancel(); w.Active() {
		w.withdraw()
	}
}

// Feed queues the callback as for an occurrence, and leaves the schedule alone.
func (w *Periodic) Feed() { w.feed("Periodic.Feed", w, occurred) }

// plan makes an inactive watcher active. If the schedule panics, it stays inactive.
func (w *Periodic) plan(now time.Time) {
	next := w.schedule.next(now)
	if w.schedule.repeats() && !next.After(now) {
		w.err = fmt.Errorf("eddy: periodic schedule gave %v, which is not after %v", next, now)
		w.loop.pending.push(&w.watcher, w, Failed, true) // as fed, for the callback may cause another
		return
	}
	c := &w.loop.calendar
	c.order++
	w.next, w.order, w.stale = next, c.order, false
	heap.Push(&c.entries, w)
	w.enlist(w)
}

// withdraw makes an active watcher inactive, and leaves a queued callback alone.
func (w *Periodic) withdraw() {
	heap.Remove(&w.loop.calendar.entries, w.index)
	w.loop.roster.Delete(&w.watcher)
	w.setState(active, false)
}

func (w *Periodic) fire(events Events) {
	if events == Failed {
		w.callback(w.err)
		return
	}
	if events&Failed != 0 {
		w.loop.pending.push(&w.watcher, w, Failed, true)
	}
	w.callback(nil)
}

func (w *Periodic) describe() string { return "periodic due at " + w.next.Format(time.RFC3339Nano) }
func (w *Periodic) target() code     { return codeOf(w.callback) }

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
