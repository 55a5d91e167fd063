package eddy

import (
	"fmt"
	"sync"
	"time"
)

// Iterations returns how many times the loop has polled.
func (l *Loop) Iterations() uint64 {
	l.AssertOwner("Loop.Iterations")
	return l.iterations
}

// Callbacks returns how many callbacks and posted functions the loop has begun, so a change in it
// tells one callback from the next.
func (l *Loop) Callbacks() uint64 { return l.callbacks }

// Counters is a snapshot of a loop. The numbers of callbacks and watchers are as of the last poll's
// start or end, or the end of the run. The rest are up to the moment, so a loop that is stuck in a
// callback shows as Working that grows while Iterations does not.
type Counters struct {
	Iterations uint64 // since the loop was made
	Callbacks  uint64 // likewise, with posted functions

	// The times count from the first call of [Loop.Meter], and only during runs.
	Waiting time.Duration // in polls
	Working time.Duration // between polls, which is to say in callbacks

	Slowest         time.Duration // the longest that one callback has taken
	SlowestCallback string        // which, as in "main.serve.func1 (main.go:31)"; see [Attribute]

	Active  int // watchers, the library's own among them
	Pending int // watchers whose callbacks are queued
	Posts   int // functions that count against [Config.MaxPosts]
}

// A Meter shows a loop's [Counters] to any goroutine, also after the loop has closed. Reading it
// neither wakes the loop nor waits for it. It is an [expvar.Var]:
//
//	expvar.Publish("loop", loop.Meter())
type Meter struct {
	loop *Loop

	mu       sync.Mutex // only the loop's goroutine writes the rest, and so may read it without
	counters Counters
	activity activity
	since    Instant
	shares   shares // of the callback that is running
}

type activity uint8

const (
	halted activity = iota
	waiting
	working
)

// Meter returns the loop's meter. The first call turns it on, which from then on costs two clock
// reads for each callback and two for each iteration. It does the same for the embedded loops, so
// that it can name their callbacks. A loop that is never asked pays nothing.
func (l *Loop) Meter() *Meter {
	l.AssertOwner("Loop.Meter")
	if l.meter == nil {
		l.meter, l.accounted = &Meter{loop: l}, true
		if l.owner.Load() == nobody {
			l.mark(halted)
		} else {
			l.mark(working)
		}
	}
	return l.meter
}

// Read returns the counters.
func (m *Meter) Read() Counters {
	m.mu.Lock()
	c := m.at(m.loop.Clock())
	m.mu.Unlock()
	c.Posts = m.loop.remote.backlog()
	return c
}

// String returns the counters as a JSON object, with the times in nanoseconds.
func (m *Meter) String() string {
	c := m.Read()
	return fmt.Sprintf(`{"Iterations":%d,"Callbacks":%d,"Waiting":%d,"Working":%d,`+
		`"Slowest":%d,"SlowestCallback":%q,"Active":%d,"Pending":%d,"Posts":%d}`,
		c.Iterations, c.Callbacks, c.Waiting, c.Working,
		c.Slowest, c.SlowestCallback, c.Active, c.Pending, c.Posts)
}

// at returns the counters with the current activity added in.
func (m *Meter) at(now Instant) Counters {
	c := m.counters
	switch m.activity {
	case waiting:
		c.Waiting += now.Sub(m.since)
	case working:
		c.Working += now.Sub(m.since)
	}
	return c
}

// mark tells the meter, if there is one, what the loop does from now on.
func (l *Loop) mark(next activity) {
	if l.meter != nil {
		l.meter.publish(next)
	}
}

func (m *Meter) publish(next activity) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, c := m.loop, &m.counters
	now := l.Clock()
	*c, m.activity, m.since = m.at(now), next, now
	c.Iterations, c.Callbacks = l.iterations, l.callbacks
	c.Active, c.Pending = l.alive-l.holds.count+l.excused, l.pending.count
	if l.posts.Pending() {
		c.Pending--
	}
}
