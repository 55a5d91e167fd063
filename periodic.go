package eddy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
)

// A Schedule says when a [Periodic] fires.
type Schedule struct {
	// At alone is the one time to fire. If it is past, that is the next iteration.
	At time.Time

	// Every, if positive, means each time that is a whole number of such intervals before or after
	// At. So At is a phase and not a start date, and Schedule{Every: time.Hour} is on the hour, UTC.
	Every time.Duration

	// Func, if set, overrides both. It returns the next time to fire, which must be after now. It is
	// called at the start, before each callback, and when the wall clock jumps or the loop resumes.
	// Unlike a callback it runs inside calls such as Start, so it must not use the loop or its watchers.
	Func func(now time.Time) time.Time
}

func (s Schedule) repeats() bool { return s.Func != nil || s.Every > 0 }

func (s Schedule) next(now time.Time) time.Time {
	switch {
	case s.Func != nil:
		return s.Func(now).Round(0) // without a monotonic reading, so that the wall clock decides
	case s.Every > 0:
		// Truncate is exact at any distance from now, while Sub saturates at 292 years.
		phase := s.At.Round(0).Sub(s.At.Truncate(s.Every))
		return now.Add(-phase).Truncate(s.Every).Add(phase).Add(s.Every)
	}
	return s.At.Round(0)
}

// A Periodic calls back at times on the wall clock, where a [Timer] calls back after a delay.
// Occurrences that pass while the loop is busy collapse into one.
//
// When the wall clock jumps by a second or more, a schedule that repeats is recomputed from
// the new time, and one that does not stays as it is. The loop wakes once a minute to notice that.
// Starting and stopping take logarithmic time.
type Periodic struct {
	watcher
	callback func(error)
	schedule Schedule
	next     time.Time
	err      error

	heapPosition //nolint:unused // the heap uses it
	order        uint64
	stale        bool // next must be recomputed
}

type heapPosition = queue.Position //nolint:unused // it keeps that field unexported

// occurred is the event of a Periodic that is due.
const occurred = Timeout

// Init binds the watcher, which must be stopped, to a loop and a callback. The callback gets nil for
// an occurrence. If [Schedule.Func] returns a time that is not in the future, the watcher stops, and
// the callback gets an error in a separate call.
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
	w.scheduleNext(w.loop.readWall())
}

// Reset is like Start, but replaces an active watcher's schedule, and cancels a queued callback.
func (w *Periodic) Reset(s Schedule) {
	w.assertUsable("Periodic.Reset")
	w.setSchedule("Periodic.Reset", s)
	w.Stop()
	w.scheduleNext(w.loop.readWall())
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
	if w.deactivate("Periodic.Stop") {
		w.loop.periodics.Remove(w)
	}
}

// Feed queues the callback as for an occurrence, and leaves the schedule alone.
func (w *Periodic) Feed() { w.feed("Periodic.Feed", w, occurred) }

// scheduleNext makes an inactive watcher active for its next time, unless the schedule fails or panics.
func (w *Periodic) scheduleNext(now time.Time) {
	next := w.schedule.next(now)
	if w.schedule.repeats() && !next.After(now) {
		w.err = fmt.Errorf("eddy: periodic schedule gave %v, which is not after %v", next, now)
		w.queueFailure(w, Failed)
		return
	}
	q := &w.loop.periodics
	q.order++
	w.next, w.order, w.stale = next, q.order, false
	q.Fix(w)
	w.activate(w)
}

func (w *Periodic) fire(events Events) {
	if events == Failed {
		w.callback(w.err)
		return
	}
	if events&Failed != 0 {
		w.queueFailure(w, Failed)
	}
	w.callback(nil)
}

func (w *Periodic) describe() string   { return "periodic due at " + w.next.Format(time.RFC3339Nano) }
func (w *Periodic) callbackPC() funcPC { return pcOf(w.callback) }

const (
	minClockJump     = time.Second
	maxPeriodicSleep = time.Minute // how long a jump can go unnoticed
)

// A periodicQueue holds a loop's active periodic watchers. They are not in the wheel, whose time cannot
// go back.
type periodicQueue struct {
	queue.Heap[*Periodic]
	order uint64

	// The two clocks, as last read together.
	wall  time.Time
	clock Instant
}

// readWall reads the wall clock, and notices if it has jumped.
func (l *Loop) readWall() time.Time {
	q := &l.periodics
	wall, clock := l.WallClock(), l.Clock()
	if expected := q.wall.Add(clock.Sub(q.clock)); wall.Sub(expected).Abs() >= minClockJump {
		q.invalidate()
	}
	q.wall, q.clock = wall, clock
	return wall
}

// invalidate moves the repeating watchers to the top, to be rescheduled without firing.
func (q *periodicQueue) invalidate() {
	for _, w := range slices.Clone(q.Items) {
		w.stale = w.stale || w.schedule.repeats()
		q.Fix(w)
	}
}

func (q *periodicQueue) empty() bool { return len(q.Items) == 0 }

func (q *periodicQueue) due(now time.Time) bool {
	return !q.empty() && (q.Items[0].stale || !q.Items[0].next.After(now))
}

// nextPeriodic returns when the periodic watchers next need checking. There must be at least one.
func (l *Loop) nextPeriodic() Instant {
	q, now := &l.periodics, l.readWall()
	if q.due(now) {
		return poller.NoWait
	}
	return q.clock.Add(min(q.Items[0].next.Sub(now), maxPeriodicSleep))
}

func (l *Loop) queuePeriodics() {
	now := l.readWall()
	l.protect(func() { // a schedule is the program's code
		for l.periodics.due(now) {
			w := l.periodics.Items[0]
			l.periodics.Remove(w)
			l.activeSet.Delete(&w.watcher)
			w.setState(active, false) // unlike Stop, this leaves a queued callback alone
			if !w.stale {
				w.queue(w, occurred)
			}
			if w.stale || w.schedule.repeats() {
				w.scheduleNext(now)
			}
		}
	})
}

// firesBefore orders the stale first, then by time, and among equals as they were scheduled.
func firesBefore(a, b *Periodic) bool {
	if a.stale != b.stale {
		return a.stale
	}
	return cmp.Or(a.next.Compare(b.next), cmp.Compare(a.order, b.order)) < 0
}
