package stream

import (
	"math"

	"example.com/eddy"
)

const never = eddy.Instant(math.MaxInt64)

// deadlines are those for reading, writing and both, and never while they are not counting.
type deadlines [3]eddy.Instant

var notCounting = deadlines{never, never, never}

func (d *deadlines) earliest() eddy.Instant { return min(d[0], d[1], d[2]) }

// A timerPage holds deadlines for one page of the stream table, and one timer for them all. When a
// deadline is put off, the timer is left to fire at the old one. It then finds the streams that are
// really due, without waking the others.
type timerPage struct {
	timer  eddy.Timer
	fireAt eddy.Instant
	due    [pageSlots]deadlines
}

// newTimerPage returns a page that calls reached for each stream that is due. That should leave the decision
// to a step, so that bytes that can still move do so first, and then call fireBy for what remains.
func newTimerPage(loop *eddy.Loop, streams *[pageSlots]*Stream, reached func(*Stream)) *timerPage {
	p := &timerPage{fireAt: never}
	for i := range p.due {
		p.due[i] = notCounting
	}
	initTimer(&p.timer, loop, func() {
		at, next := loopTime(loop), never
		for i := range p.due {
			if deadline := p.due[i].earliest(); deadline > at {
				next = min(next, deadline)
			} else {
				reached(streams[i])
			}
		}
		p.fireAt = never
		p.fireBy(next)
	})
	return p
}

// fireBy ignores the values next to never, which mark states and are not times.
func (p *timerPage) fireBy(deadline eddy.Instant) {
	if deadline < p.fireAt && deadline < never-1 {
		p.fireAt = deadline
		p.timer.ResetAt(deadline.Add(p.timer.Loop().Postponed()))
	}
}

// loopTime is like now, but from the loop's cached time.
func loopTime(loop *eddy.Loop) eddy.Instant { return loop.Now().Add(-loop.Postponed()) }
