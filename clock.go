package eddy

import (
	"math"
	"time"

	"example.com/eddy/internal/poller"
)

// An Instant is a reading of a loop's monotonic clock. Setting the wall clock does not move it.
type Instant int64

const never Instant = math.MaxInt64

// Add returns t+d, saturating on overflow.
func (t Instant) Add(d time.Duration) Instant {
	sum := t + Instant(d)
	switch {
	case d > 0 && sum < t:
		return never
	case d < 0 && sum > t:
		return math.MinInt64
	}
	return sum
}

// Sub returns t-u, saturating on overflow.
func (t Instant) Sub(u Instant) time.Duration {
	d := time.Duration(t - u)
	switch {
	case t > u && d < 0:
		return math.MaxInt64
	case t < u && d > 0:
		return math.MinInt64
	}
	return d
}

// Now returns the loop's cached time, without reading the clock. It is updated after each poll, and does
// not advance during the callbacks that follow.
func (l *Loop) Now() Instant {
	l.AssertOwner("Loop.Now")
	return l.now
}

// Refresh sets the loop's time from the clock, and returns it.
func (l *Loop) Refresh() Instant {
	l.AssertOwner("Loop.Refresh")
	l.now = l.Clock()
	return l.now
}

// Clock reads the clock, and leaves the loop's time as it is. Any goroutine may call it.
func (l *Loop) Clock() Instant {
	if l.env.Clock != nil {
		return Instant(l.env.Clock.Now())
	}
	return Instant(poller.Now())
}

// WallClock reads the clock that a [Periodic] follows: that of [time.Now], unless a test has put
// the loop on virtual time. Any goroutine may call it.
func (l *Loop) WallClock() time.Time {
	if l.env.Clock != nil {
		return l.env.Clock.Wall()
	}
	return time.Now().Round(0)
}
