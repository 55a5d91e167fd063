package eddy

import (
	"reflect"
	"time"
)

// Attribute is for a layer whose own callback calls the program's functions: call it just before
// fn, so that the [Meter] names fn and not the layer. It belongs to the loop's goroutine.
//
// The callback's time from here to the next Attribute, or to its end, is the share of fn.
// Consecutive shares of one function add up. [Counters.SlowestCallback] names the function with the
// longest share, while [Counters.Slowest] remains the time of the whole callback.
//
// With the meter off it costs one branch. With the meter on it reads the clock if the function has
// changed, ignores a nil one, and panics if fn is not a function.
func Attribute[F any](l *Loop, fn F) {
	if l.meter != nil {
		l.meter.attribute(fn)
	}
}

// shares finds the function to name for one callback.
type shares struct {
	current code // zero until something is attributed
	since   Instant
	leader  code
	longest time.Duration
}

// switchTo ends the current share. Among equals the later one leads, since it is of the inner layer.
func (s *shares) switchTo(next code, now Instant) {
	if took := now.Sub(s.since); s.current != 0 && took >= s.longest {
		s.leader, s.longest = s.current, took
	}
	s.current, s.since = next, now
}

func (m *Meter) attribute(fn any) {
	m.loop.AssertOwner("Attribute")
	if reflect.ValueOf(fn).Kind() != reflect.Func {
		misuse("Attribute", "fn must be a function")
	}
	m.beginShare(codeOf(fn))
}

func (m *Meter) beginShare(fn code) {
	if fn != 0 && fn != m.shares.current {
		m.shares.switchTo(fn, m.loop.Clock())
	}
	m.tellHost(fn)
}

// tellHost attributes to fn the time of the outer loop's callback that is sweeping this loop.
func (m *Meter) tellHost(fn code) {
	if host := m.loop.host; host != nil && host.loop.meter != nil {
		host.loop.meter.beginShare(fn)
	}
}

func (m *Meter) beginCallback(callback code) Instant {
	m.shares = shares{leader: callback}
	m.tellHost(callback)
	return m.loop.Clock()
}

func (m *Meter) endCallback(began Instant) {
	now := m.loop.Clock()
	if took := now.Sub(began); took > m.counters.Slowest {
		m.shares.switchTo(0, now)
		name := m.shares.leader.String()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.counters.Slowest, m.counters.SlowestCallback = took, name
	}
}
