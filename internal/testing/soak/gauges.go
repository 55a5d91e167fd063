package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const minSamples = 20

// A sample is the state of a server's process.
type sample struct {
	Open                           int
	Accepted, FailedAccepts, Bytes uint64
	Heap                           int // alive after a collection
	Memory                         int // all that the runtime holds of the system's
	Descriptors, Pipes             int // zero where the system does not list them
	Goroutines                     int
}

// A gauge is a part of a sample that must stay flat.
type gauge struct {
	name  string
	read  func(sample) int
	share float64 // by how much it may vary under load
	slack int     // and by so much more
}

var gauges = []gauge{
	{"bytes of live heap", func(s sample) int { return s.Heap }, 0.2, 8 << 20},
	{"bytes of memory", func(s sample) int { return s.Memory }, 0.5, 64 << 20},
	{"descriptors", func(s sample) int { return s.Descriptors }, 0.02, 64},
	{"goroutines", func(s sample) int { return s.Goroutines }, 0, 64},
}

// keptHeap is how much the loops' tables, queues and read buffers may have grown by for good.
const keptHeap = 8 << 20

func (s sample) print(when string, who role) {
	const mb = 1 << 20
	fmt.Printf("%8s %9s %7d %9d %8d %8.1f %10.1f %12d %11d\n", when, who, s.Open, s.Accepted, s.Bytes/mb,
		float64(s.Heap)/mb, float64(s.Memory)/mb, s.Descriptors, s.Goroutines)
}

// watch samples the servers until the time is up, has the clients leave, and gives the verdict. It calls
// disturb before each sample.
func watch(ctx context.Context, o options, servers []*process, disturb func(round int) error, leave func()) error {
	fmt.Println("    time    server    open  accepted  sent MB  heap MB  memory MB  descriptors  goroutines")
	samples, began := map[*process][]sample{}, time.Now()
	for i := 0; i < minSamples || time.Since(began) < o.length; i++ {
		if err := disturb(i); err != nil {
			return err
		}
		sleep(ctx, time.Until(began.Add(o.interval()*time.Duration(i+1))))
		for _, p := range servers {
			s, err := p.measure()
			if err != nil {
				return err
			}
			s.print(time.Since(began).Round(100*time.Millisecond).String(), p.Role)
			samples[p] = append(samples[p], s)
		}
	}
	leave()
	for _, p := range servers {
		p.before.print("before", p.Role)
		after, err := p.await(func(s sample) error { return checkReturn(p.before, s, o.loops) })
		after.print("after", p.Role)
		if err != nil {
			return err
		}
		if err := checkGrowth(samples[p]); err != nil {
			return fmt.Errorf("%w (%s)", err, p.Role)
		}
	}
	for _, p := range servers {
		fmt.Printf("%s: %s\n", p.Role, describeRanges(samples[p]))
	}
	return nil
}

func (g gauge) values(samples []sample) (values []int) {
	for _, s := range samples {
		values = append(values, g.read(s))
	}
	return values
}

// describeRanges gives the least and the most of each gauge.
func describeRanges(samples []sample) string {
	var ranges []string
	for _, g := range gauges {
		values := g.values(samples)
		ranges = append(ranges, fmt.Sprintf("%d to %d %s", slices.Min(values), slices.Max(values), g.name))
	}
	return strings.Join(ranges, ", ")
}

// checkGrowth compares the least of the last quarter with the most of the second, so that neither
// warming up nor a burst counts.
func checkGrowth(samples []sample) error {
	quarter := len(samples) / 4
	for _, g := range gauges {
		values := g.values(samples)
		early, late := slices.Max(values[quarter:2*quarter]), slices.Min(values[len(values)-quarter:])
		if late > early+int(g.share*float64(early))+g.slack {
			return fmt.Errorf("growth: from %d to %d %s under a steady load", early, late, g.name)
		}
	}
	return nil
}

// checkReturn finds the leaks that are too slow for checkGrowth.
func checkReturn(before, after sample, loops int) error {
	keptPipes := min(after.Pipes-before.Pipes, 2*loops) // a loop that has spliced keeps both ends of one
	switch {
	case after.Open > 0:
		return fmt.Errorf("stall: %d streams are open after the last client has left", after.Open)
	case after.Descriptors > before.Descriptors+keptPipes:
		return fmt.Errorf("growth: %d descriptors before the clients came, and %d after", before.Descriptors, after.Descriptors)
	case after.Goroutines > before.Goroutines:
		return fmt.Errorf("growth: %d goroutines before the clients came, and %d after", before.Goroutines, after.Goroutines)
	case after.Heap > before.Heap+keptHeap:
		return fmt.Errorf("growth: %d bytes of live heap before the clients came, and %d after", before.Heap, after.Heap)
	}
	return nil
}
