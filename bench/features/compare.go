package main

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A row is one piece of work, done in two ways.
type row struct {
	name           string
	against        string // what the standard side uses
	eddy, standard side
	parts          int // the table divides the time of an operation by this, if it is set

	// What runs in the peer, the same for both sides.
	load   client
	origin server
}

// A side sets its work up, and returns a function that does it n times and checks the results.
type side func(*trial) (run func(n int))

// turnTime is about how long a side runs in each round.
const turnTime = 30 * time.Millisecond

const tableHead = "| Work | Against | Eddy | Standard | Ratio of rates | Middle half | Ratio of CPU |\n|---|---|---|---|---|---|---|\n"

// check runs each side briefly.
func (r row) check(p *peer) {
	p.within(r.name, func(t *trial) {
		for _, s := range []side{r.eddy, r.standard} {
			run := s(t)
			run(1)
			run(2)
		}
	})
}

// compare returns the row as a line of the table.
func (r row) compare(p *peer, rounds int) string {
	var elapsed, cpu [2][]float64 // for each side and round, the seconds that an operation took
	p.within(r.name, func(t *trial) {
		runs := [2]func(int){r.eddy(t), r.standard(t)}
		counts := [2]int{calibrate(runs[0]), calibrate(runs[1])}
		for round := range rounds {
			for _, i := range [2]int{round % 2, 1 - round%2} {
				runtime.GC() // or one side would pay for the other's garbage
				began, used := time.Now(), processorTime()
				runs[i](counts[i])
				parts := float64(counts[i] * max(r.parts, 1))
				elapsed[i] = append(elapsed[i], time.Since(began).Seconds()/parts)
				cpu[i] = append(cpu[i], (processorTime()-used).Seconds()/parts)
			}
		}
	})
	rates := ratios(elapsed[1], elapsed[0])
	return fmt.Sprintf("| %s | %s | %s | %s | %.2f | %.2f to %.2f | %.2f |\n", r.name, r.against,
		duration(quartile(elapsed[0], 2)), duration(quartile(elapsed[1], 2)),
		quartile(rates, 2), quartile(rates, 1), quartile(rates, 3), quartile(ratios(cpu[0], cpu[1]), 2))
}

// calibrate warms a side up, and returns how many operations fill a turn.
func calibrate(run func(int)) int {
	run(1)
	for n := 1; ; n *= 3 {
		began := time.Now()
		run(n)
		if took := time.Since(began); took > turnTime/3 && n > 1 {
			return max(int(float64(n)*turnTime.Seconds()/took.Seconds()), 2)
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func ratios(above, below []float64) []float64 {
	all := make([]float64, len(above))
	for i := range all {
		all[i] = above[i] / below[i]
	}
	return all
}

func quartile(values []float64, which int) float64 {
	return slices.Sorted(slices.Values(values))[(which*(len(values)-1)+2)/4]
}

func duration(seconds float64) string {
	value, units := seconds*1e9, []string{"ns", "µs", "ms"}
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", value, units[0])
}
