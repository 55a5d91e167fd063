package eddy_test

import (
	"math/bits"
	"reflect"
	"slices"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestWatchersStaySmall(t *testing.T) {
	if bits.UintSize != 64 {
		t.Skip("the sizes are those of 64-bit systems")
	}
	assert.Equal(t, "the size of an IO", reflect.TypeFor[eddy.IO]().Size(), 40)
	assert.Equal(t, "the size of a Timer", reflect.TypeFor[eddy.Timer]().Size(), 64)
}

func TestWatchersAndPostsAllocateNothing(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	near, far := socketPair(t)
	far.send("x")
	fired := 0
	count := func() { fired++ }
	var timer eddy.Timer
	var plain, timed eddy.IO
	timer.Init(loop, count)
	plain.Init(loop, func(eddy.Events) { count() })
	timed.Init(loop, func(eddy.Events) { count() })
	timed.SetTimeout(time.Hour)
	for name, cause := range map[string]func(){
		"Timer":             func() { timer.Start(time.Hour); timer.Reset(0) },
		"Timer after sleep": func() { timer.Start(50 * time.Microsecond) },
		"IO":                func() { assert.OK(t, plain.Start(near.fd, eddy.Write)); plain.Modify(eddy.Read) },
		"IO with a timeout": func() { assert.OK(t, timed.Start(near.fd, eddy.Read)) },
		"Feed":              timer.Feed,
		"Post":              func() { assert.OK(t, loop.Remote().Post(count)) },
	} {
		fired = 0
		allocations := testing.AllocsPerRun(100, func() {
			cause()
			assert.OK(t, loop.RunOnce(noDeadline))
			timer.Stop()
			plain.Stop()
			timed.Stop()
		})
		assert.Equal(t, name+": allocations", allocations, 0)
		assert.Equal(t, name+": callbacks", fired, 101)
	}
}

func TestHooksAllocateNothing(t *testing.T) {
	for _, metered := range []bool{false, true} {
		loop := newFastLoop(t, eddy.Config{})
		if metered {
			loop.Meter()
		}
		fired := 0
		all := everyHook(loop, func() { fired++ })
		for _, w := range all {
			w.Stop()
		}
		for name, w := range all {
			cause := nothing
			switch w := w.(type) {
			case *eddy.Async:
				cause = w.Sender().Send
			case *eddy.Fork, *eddy.Cleanup: // their real causes open or close a backend
				cause = w.Feed
			}
			fired = 0
			allocations := testing.AllocsPerRun(100, func() {
				w.Start()
				cause()
				assert.OK(t, loop.RunNoWait())
				w.Stop()
			})
			assert.Equal(t, name+": allocations", allocations, 0)
			assert.Equal(t, name+": callbacks", fired, 101)
		}
	}
}

func TestSweepsAllocateNothing(t *testing.T) {
	needEmbeddable(t)
	outer, inner := newFastLoop(t, eddy.Config{}), newFastLoop(t, eddy.Config{Require: eddy.Embeddable})
	fired := 0
	started[eddy.Idle](inner, 0, func() { fired++ })
	w := embed(t, outer, inner, nil)
	assert.Equal(t, "allocations", testing.AllocsPerRun(100, func() {
		assert.OK(t, w.Start(inner))
		assert.OK(t, outer.RunNoWait())
		w.Stop()
	}), 0)
	assert.Equal(t, "callbacks", fired, 101)
}

func BenchmarkLatenessOfA100MicrosecondTimer(b *testing.B) {
	loop := newFastLoop(b, eddy.Config{})
	var lateness []time.Duration
	var deadline eddy.Instant
	var timer eddy.Timer
	timer.Init(loop, func() { lateness = append(lateness, loop.Clock().Sub(deadline)) })
	for b.Loop() {
		deadline = loop.Clock().Add(100 * time.Microsecond)
		timer.StartAt(deadline)
		assert.OK(b, loop.Run(noDeadline))
	}
	slices.Sort(lateness)
	b.ReportMetric(lateness[len(lateness)/2].Seconds()*1e6, "median-µs-late")
	b.ReportMetric(lateness[len(lateness)*99/100].Seconds()*1e6, "p99-µs-late")
}

// This is the loop's fixed cost: a poll that finds nothing, and one callback.
func BenchmarkIteration(b *testing.B) {
	loop := newFastLoop(b, eddy.Config{})
	left := b.N
	var timer eddy.Timer
	timer.Init(loop, func() {
		left--
		if left > 0 {
			timer.StartAt(loop.Now())
		}
	})
	timer.Start(0)
	b.ResetTimer()
	assert.OK(b, loop.Run(noDeadline))
}

func BenchmarkCallRoundTrip(b *testing.B) {
	loop := newFastLoop(b, eddy.Config{})
	background(b, loop)
	b.ReportAllocs()
	for b.Loop() {
		assert.OK(b, loop.Remote().Call(noDeadline, nothing))
	}
}
