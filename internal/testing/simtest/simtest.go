// Package simtest helps to test simulations: those that are meant to fail, and that a seed repeats.
package simtest

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/eddytest/sim"
)

// Failure runs a test without failing t, and returns all that it has reported, or "" if it has passed.
func Failure(t *testing.T, test func(t testing.TB)) string {
	r := &recorder{TB: t}
	run := func(fn func()) { // on a goroutine that Fatal may end
		done := make(chan struct{})
		go func() {
			defer close(done)
			fn()
		}()
		<-done
	}
	run(func() { test(r) })
	for _, cleanup := range slices.Backward(r.cleanups) {
		run(cleanup)
	}
	if !r.failed {
		return ""
	}
	return r.report.String()
}

type recorder struct {
	testing.TB
	report   strings.Builder
	cleanups []func()
	failed   bool
}

func (r *recorder) Cleanup(fn func())               { r.cleanups = append(r.cleanups, fn) }
func (r *recorder) Failed() bool                    { return r.failed }
func (r *recorder) Logf(format string, args ...any) { fmt.Fprintf(&r.report, format+"\n", args...) }
func (r *recorder) Error(args ...any)               { r.Errorf("%s", fmt.Sprint(args...)) }
func (r *recorder) Fatal(args ...any)               { r.Fatalf("%s", fmt.Sprint(args...)) }

func (r *recorder) Errorf(format string, args ...any) {
	r.failed = true
	r.Logf(format, args...)
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

// Repeats checks that each seed gives one trace with GOMAXPROCS 1 and 8, and that no two seeds give the same.
func Repeats(t *testing.T, config sim.Config, test func(*testing.T, *sim.Sim)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var trace strings.Builder
	config.Twice, config.Trace = true, &trace
	runs, last := 0, ""
	sim.Run(t, config, func(t *testing.T, s *sim.Sim) {
		runtime.GOMAXPROCS([]int{1, 8}[runs%2])
		trace.Reset() // without the line that names the seed
		test(t, s)
		if runs++; runs%2 == 0 {
			if trace.String() == last {
				t.Error("the trace is that of the seed before")
			}
			last = trace.String()
		}
	})
}
