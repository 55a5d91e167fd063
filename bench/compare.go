package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// An outcome is a workload's samples.
type outcome struct {
	workload
	series  []series // Eddy's first
	control *series  // the first peer's again, if there is one
}

// A series is one contender's samples, one for each round.
type series struct {
	name    string
	samples []sample
}

func (ws *workspace) compare(w workload) (outcome, error) {
	o := outcome{workload: w}
	contenders, err := ws.available(w.contenders)
	switch {
	case err != nil:
		return o, err
	case strings.Contains(w.load, "redis") && len(contenders) < 2:
		return o, nil // redis-benchmark comes with redis-server
	case !w.isTimed():
		for _, c := range contenders { // one at a time, for there is no noise to cancel
			alone, err := ws.takeTurns(w, []contender{c}, 1)
			if err != nil {
				return o, err
			}
			o.series = append(o.series, alone...)
		}
		return o, nil
	}
	n := len(contenders)
	if n > 1 {
		contenders = append(contenders, contenders[1])
	}
	all, err := ws.takeTurns(w, contenders, cmp.Or(*rounds, w.rounds, 60))
	if err != nil {
		return o, err
	}
	o.series = all[:n]
	if n > 1 {
		o.control = &all[n]
	}
	return o, nil
}

// takeTurns runs a round to warm up, and then those that count, each in a new order.
func (ws *workspace) takeTurns(w workload, contenders []contender, rounds int) ([]series, error) {
	instances, all := make([]*instance, len(contenders)), make([]series, len(contenders))
	for i, c := range contenders {
		inst, err := ws.start(w, c)
		if err != nil {
			return nil, err
		}
		defer inst.end()
		instances[i], all[i].name = inst, c.name
	}
	for round := range 1 + rounds {
		for _, i := range rand.Perm(len(instances)) {
			s, err := instances[i].takeTurn()
			if err != nil {
				return nil, err
			}
			if round > 0 {
				all[i].samples = append(all[i].samples, s)
			}
		}
	}
	return all, nil
}

// A measure takes one figure from a sample.
type measure func(sample) float64

func rate(s sample) float64       { return float64(s.Ops) / s.Elapsed.Seconds() }
func cpuPerOp(s sample) float64   { return s.cpu.Seconds() / float64(s.Ops) }
func bytesPerOp(s sample) float64 { return float64(s.resident) / float64(s.Ops) }
func p50(s sample) float64        { return s.P50.Seconds() }
func p99(s sample) float64        { return s.P99.Seconds() }

// allocationsPerOp rounds to hundredths, which drops what it took to ask the server for its count.
func allocationsPerOp(s sample) float64 {
	return math.Round(100*float64(s.Allocations)/float64(s.Ops)) / 100
}

func (s series) median(of measure) float64 {
	return middle(len(s.samples), func(round int) float64 { return of(s.samples[round]) })
}

// ratio returns the median of the ratios to other within each round.
func (s series) ratio(of measure, other series) float64 {
	return middle(len(s.samples), func(round int) float64 { return of(s.samples[round]) / of(other.samples[round]) })
}

func middle(n int, value func(int) float64) float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return (values[(n-1)/2] + values[n/2]) / 2
}
