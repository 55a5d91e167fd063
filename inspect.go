package eddy

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// A WatcherInfo describes one thing that a loop waits for. Its texts are for people to read.
type WatcherInfo struct {
	What       string // as in "timer due in 3s", "descriptor 7 for Read" or "hold"
	Func       string // the callback, or the caller of [Loop.Hold], as in "main.serve (main.go:31)"
	Pending    bool
	KeepsAlive bool // [Loop.Run] does not return while this lasts
}

// String returns the description as one line.
func (w WatcherInfo) String() string {
	line := w.What
	if w.Pending {
		line += ", pending"
	}
	if !w.KeepsAlive {
		line += ", not keeping the loop alive"
	}
	if w.Func != "" {
		line += ": " + w.Func
	}
	return line
}

// Watchers answers "why does my loop not exit?". It lists every watcher that is active or pending,
// every hold, and the posts that wait, with those that keep the loop alive first. Streams and the
// like appear as the watchers they use. From another goroutine, call it through [Remote.Call].
func (l *Loop) Watchers() []WatcherInfo {
	l.AssertOwner("Loop.Watchers")
	if l.closed {
		return nil
	}
	var list []WatcherInfo
	add := func(w *watcher, what string, self anyWatcher) {
		list = append(list, WatcherInfo{what, self.callbackPC().String(), w.Pending(), w.Pending() || w.state&unref == 0})
	}
	for fd, f := range l.fds.watched() {
		for w := range f.watchers() {
			add(&w.watcher, fmt.Sprintf("descriptor %d for %v", fd, w.interest), w)
		}
	}
	for n := range l.timers.All() {
		if w := n.Owner; w.Active() {
			add(&w.watcher, w.describe(), w)
		}
	}
	for w, self := range l.activeSet.All() {
		add(w, describe(self), self)
	}
	for e := range l.pending.all() {
		if !e.Active() && e.watcher != &l.posts.watcher {
			add(e.watcher, "inactive "+kindOf(e.self), e.self)
		}
	}
	for caller, n := range l.holdsByCaller {
		frame, _ := runtime.CallersFrames([]uintptr{caller}).Next()
		hold := WatcherInfo{What: "hold", Func: formatFunc(frame.Function, frame.File, frame.Line), KeepsAlive: true}
		list = append(list, slices.Repeat([]WatcherInfo{hold}, n)...)
	}
	if n := l.postsLeft(); n > 0 {
		list = append(list, WatcherInfo{What: fmt.Sprintf("posts (%d)", n), Pending: true, KeepsAlive: true})
	}
	slices.SortFunc(list, func(a, b WatcherInfo) int {
		switch {
		case a.KeepsAlive == b.KeepsAlive:
			return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Func, b.Func))
		case a.KeepsAlive:
			return -1
		}
		return 1
	})
	return list
}

// describe says what an active watcher waits for, as in "signal interrupt", or else just its kind.
func describe(w anyWatcher) string {
	if d, ok := w.(interface{ describe() string }); ok {
		return d.describe()
	}
	return kindOf(w)
}

func kindOf(w anyWatcher) string { return strings.ToLower(reflect.TypeOf(w).Elem().Name()) }

// A funcPC is the entry address of a function of any type, or zero for none.
type funcPC uintptr

// pcOf avoids Value.Pointer, which would make fn escape.
func pcOf[Func any](fn Func) funcPC { return funcPC(reflect.ValueOf(fn).UnsafePointer()) }

// String returns the function's name and location.
func (c funcPC) String() string {
	f := runtime.FuncForPC(uintptr(c))
	if f == nil {
		return ""
	}
	file, line := f.FileLine(uintptr(c))
	return formatFunc(f.Name(), file, line)
}

func formatFunc(function, file string, line int) string {
	function, isMethodValue := strings.CutSuffix(path.Base(function), "-fm")
	if isMethodValue { // the compiler's wrapper, which is in no file
		return function
	}
	return fmt.Sprintf("%s (%s:%d)", function, path.Base(file), line)
}

// Iterations returns how many times the loop has polled.
func (l *Loop) Iterations() uint64 {
	l.AssertOwner("Loop.Iterations")
	return l.iterations
}

// Callbacks returns how many callbacks and posted functions the loop has begun. A layer can compare two
// readings to find out whether it is still in the same callback.
func (l *Loop) Callbacks() uint64 { return l.callbacks }

// Counters is a snapshot of a loop. The numbers of callbacks and watchers are updated before and after
// each poll, and at the end of the run. The rest are current, so in a loop that is stuck in a callback
// Working grows while Iterations does not.
type Counters struct {
	Iterations uint64 // since the loop was made
	Callbacks  uint64 // likewise, with posted functions

	// The times count from the first call of [Loop.Meter], and only during runs.
	Waiting time.Duration // in polls
	Working time.Duration // between polls: in callbacks

	Slowest         time.Duration // the longest that one callback has taken
	SlowestCallback string        // which, as in "main.serve.func1 (main.go:31)"; see [MeterAs]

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

	mu          sync.Mutex // only the loop's goroutine writes these fields, so it may read them unlocked
	counters    Counters
	activity    activity
	since       Instant
	attribution attribution // of the callback that is running
}

type activity uint8

const (
	notRunning activity = iota
	waiting
	working
)

// Meter returns the loop's meter. The first call turns it on, which from then on costs two clock
// reads for each callback and two for each iteration. It does the same for the embedded loops, so
// that it can name their callbacks. Until then it costs nothing.
func (l *Loop) Meter() *Meter {
	l.AssertOwner("Loop.Meter")
	if l.meter == nil {
		l.meter, l.accounted = &Meter{loop: l}, true
		if l.owner.Load() == noOwner {
			l.setActivity(notRunning)
		} else {
			l.setActivity(working)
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

// setActivity records in the meter, if there is one, what the loop does from now on.
func (l *Loop) setActivity(next activity) {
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
	c.Active, c.Pending = l.alive-l.holds+l.unrefs, l.pending.count
	if l.posts.Pending() {
		c.Pending--
	}
}

// MeterAs is for a layer whose own callback calls the program's functions: call it just before
// fn, so that the [Meter] names fn and not the layer. It belongs to the loop's goroutine.
//
// The callback's time from here to the next MeterAs, or to its end, is the share of fn.
// Consecutive shares of one function add up. [Counters.SlowestCallback] names the function with the
// longest share, while [Counters.Slowest] remains the time of the whole callback.
//
// With the meter off it costs one branch. With the meter on it reads the clock if the function has
// changed, ignores a nil one, and panics if fn is not a function.
func MeterAs[F any](l *Loop, fn F) {
	if l.meter != nil {
		l.meter.attribute(fn)
	}
}

// attribution finds the function that took the longest share of one callback.
type attribution struct {
	current funcPC // zero until something is attributed
	since   Instant
	slowest funcPC
	longest time.Duration
}

// switchTo ends the current share. In a tie the later one wins, since it belongs to the inner layer.
func (s *attribution) switchTo(next funcPC, now Instant) {
	if took := now.Sub(s.since); s.current != 0 && took >= s.longest {
		s.slowest, s.longest = s.current, took
	}
	s.current, s.since = next, now
}

func (m *Meter) attribute(fn any) {
	m.loop.AssertOwner("MeterAs")
	if reflect.ValueOf(fn).Kind() != reflect.Func {
		misuse("MeterAs", "fn must be a function")
	}
	m.beginShare(pcOf(fn))
}

func (m *Meter) beginShare(fn funcPC) {
	if fn != 0 && fn != m.attribution.current {
		m.attribution.switchTo(fn, m.loop.Clock())
	}
	m.attributeToOuter(fn)
}

// attributeToOuter attributes to fn the time of the outer loop's callback that is sweeping this loop.
func (m *Meter) attributeToOuter(fn funcPC) {
	if embedder := m.loop.embedder; embedder != nil && embedder.loop.meter != nil {
		embedder.loop.meter.beginShare(fn)
	}
}

func (m *Meter) beginCallback(callback funcPC) Instant {
	m.attribution = attribution{slowest: callback}
	m.attributeToOuter(callback)
	return m.loop.Clock()
}

func (m *Meter) endCallback(began Instant) {
	now := m.loop.Clock()
	if took := now.Sub(began); took > m.counters.Slowest {
		m.attribution.switchTo(0, now)
		name := m.attribution.slowest.String()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.counters.Slowest, m.counters.SlowestCallback = took, name
	}
}
