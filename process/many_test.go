package process_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

// runMany runs total children with all three streams, so many at a time, and checks the output of each.
func runMany(t testing.TB, loop *eddy.Loop, total, atOnce int) {
	started, finished, ignore := 0, 0, new(stream.Handler)
	var next func()
	next = func() {
		if started == total {
			return
		}
		started++
		text, out := strconv.Itoa(started), new(capture)
		config := process.Config{Stdin: ignore, Stdout: out.handler(), Stderr: ignore}
		_, err := process.Start(t.Context(), loop, echo(t, text), config, func(_ eddy.ChildStatus, err error) {
			assert.OK(t, err)
			assert.MustEqual(t, "the output", strings.TrimSpace(out.String()), text)
			finished++
			next()
		})
		assert.OK(t, err)
	}
	for range atOnce {
		next()
	}
	assert.OK(t, loop.Run(t.Context()))
	assert.Equal(t, "the children that finished", finished, total)
}

// The rig checks for zombies, descriptors and goroutines.
func TestManyShortChildrenLeaveNothingBehind(t *testing.T) {
	r := newRig(t)
	total, atOnce := 10_000, 500
	if testing.Short() {
		total, atOnce = 300, 100
	}
	if runtime.GOOS == "windows" { // where a start takes many times as long
		total, atOnce = total/10, atOnce/10
	} else if r.Backend().Name == "select" {
		atOnce = 100 // its descriptors must stay below 1,024
	}
	runMany(t, r.Loop, total, atOnce)
}
