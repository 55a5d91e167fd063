package sim

import (
	"cmp"
	"slices"
	"time"
)

// Faults says what [Sim.RunWithFaults] may do to which hosts. A host has one fault at a time.
type Faults struct {
	Crash     []*Host // these crash, and restart later
	Freeze    []*Host // these freeze
	Partition []*Host // these are cut off from one other host or from all, one way or both
	Skew      []*Host // their wall clocks step by up to an hour, and back again later
	Exhaust   []*Host // these can open no more descriptors

	// Interval is the mean time from one fault to the next. Each lasts from a hundredth of that to ten times
	// as long. The default is 1 s.
	Interval time.Duration
}

// A fault is one thing that can be done to a host.
type fault struct {
	host  *Host
	begin func(h *Host, lasts time.Duration) (repair func())
}

type activeFault struct {
	host   *Host
	until  int64
	repair func()
}

// RunWithFaults is like [Sim.RunFor], with faults drawn from the seed. It has repaired them all when it returns, so
// the test can go on to check that the hosts recover.
func (s *Sim) RunWithFaults(d time.Duration, faults Faults) {
	s.t.Helper()
	interval := cmp.Or(faults.Interval, time.Second)
	if d < 0 || interval < time.Microsecond || interval > 365*24*time.Hour {
		misuse("Sim.RunWithFaults", "the duration must not be negative, and the interval must be from 1 µs to a year")
	}
	possible := s.listFaults(faults)
	var active []activeFault // the first to end comes first
	repairUntil := func(t int64) {
		for ; len(active) > 0 && active[0].until <= t; active = active[1:] {
			s.sleepUntil(active[0].until)
			active[0].repair()
		}
		s.sleepUntil(t)
	}
	end := s.after(d)
	for len(possible) > 0 {
		if repairUntil(min(s.after(time.Duration(1+s.source.Int64N(2*int64(interval)))), end)); s.now == end {
			break
		}
		f := oneOf(s.random, possible...)
		if f.host.process.crashed || slices.ContainsFunc(active, func(a activeFault) bool { return a.host == f.host }) {
			continue
		}
		until := min(s.after(interval/100*time.Duration(s.size(1000))), end)
		active = append(active, activeFault{f.host, until, f.begin(f.host, time.Duration(until-s.now))})
		slices.SortStableFunc(active, func(a, b activeFault) int { return cmp.Compare(a.until, b.until) })
	}
	repairUntil(end)
}

func (s *Sim) listFaults(faults Faults) (list []fault) {
	add := func(hosts []*Host, begin func(*Host, time.Duration) func()) {
		for _, h := range hosts {
			if h == nil || h.sim != s {
				misuse("Sim.RunWithFaults", "the hosts must be those of this simulation")
			}
			list = append(list, fault{h, begin})
		}
	}
	add(faults.Crash, func(h *Host, _ time.Duration) func() {
		h.Crash()
		return h.Restart
	})
	add(faults.Freeze, func(h *Host, lasts time.Duration) func() {
		h.Freeze(lasts)
		return func() {}
	})
	add(faults.Partition, s.isolate)
	add(faults.Skew, func(h *Host, _ time.Duration) func() {
		step := time.Duration(s.size(time.Hour.Milliseconds())) * oneOf(s.random, time.Millisecond, -time.Millisecond)
		h.StepWall(step)
		return func() { h.StepWall(-step) }
	})
	add(faults.Exhaust, func(h *Host, _ time.Duration) func() {
		before := h.maxDescriptors
		h.SetMaxDescriptors(1)
		return func() { h.SetMaxDescriptors(before) }
	})
	return list
}

// isolate leaves alone the links that are partitioned already.
func (s *Sim) isolate(h *Host, _ time.Duration) (repair func()) {
	others := slices.DeleteFunc(slices.Clone(s.hosts), func(other *Host) bool {
		return other == h || h.pathTo(other).cut || other.pathTo(h).cut
	})
	if len(others) > 1 && s.chance(0.5) {
		others = []*Host{oneOf(s.random, others...)}
	}
	inward := func(a, b *Host) { s.PartitionOneWay(b, a) }
	cut := oneOf(s.random, s.Partition, s.Partition, s.PartitionOneWay, inward)
	for _, other := range others {
		cut(h, other)
	}
	return func() {
		for _, other := range others {
			s.Heal(h, other)
		}
	}
}
