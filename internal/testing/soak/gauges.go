package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
)

// A sample is the state of the server's process.
type sample struct {
	open            int
	accepted, bytes uint64
	heap            int // alive after a collection
	memory          int // all that the runtime holds of the system's
	descriptors     int // zero where the system does not list them
	goroutines      int
}

// A gauge is a part of a sample that must stay flat.
type gauge struct {
	name  string
	read  func(sample) int
	share float64 // by how much it may vary under load
	slack int     // and by so much more
}

var gauges = []gauge{
	{"bytes of live heap", func(s sample) int { return s.heap }, 0.2, 8 << 20},
	{"bytes of memory", func(s sample) int { return s.memory }, 0.5, 64 << 20},
	{"descriptors", func(s sample) int { return s.descriptors }, 0.02, 64},
	{"goroutines", func(s sample) int { return s.goroutines }, 0, 64},
}

// keptHeap is how much the loops' tables, queues and read buffers may have grown by for good.
const keptHeap = 8 << 20

func (srv *server) measure() sample {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	plain, secure := srv.plain.Stats(), srv.secure.Stats()
	files, _ := os.ReadDir("/proc/self/fd")
	return sample{
		open:        plain.Open + secure.Open,
		accepted:    plain.Accepted + secure.Accepted,
		bytes:       plain.BytesWritten + secure.BytesWritten,
		heap:        int(m.HeapAlloc),
		memory:      int(m.Sys - m.HeapReleased),
		descriptors: len(files),
		goroutines:  runtime.NumGoroutine(),
	}
}

func (s sample) print(when string) {
	const mb = 1 << 20
	fmt.Printf("%8s %7d %9d %10d %8.1f %10.1f %12d %11d\n", when, s.open, s.accepted, s.bytes/mb,
		float64(s.heap)/mb, float64(s.memory)/mb, s.descriptors, s.goroutines)
}

// watch takes and prints samples until the time is up or ctx ends.
func (srv *server) watch(ctx context.Context, length time.Duration) (samples []sample) {
	fmt.Println("    time    open  accepted  echoed MB  heap MB  memory MB  descriptors  goroutines")
	count, began := max(20, length/(15*time.Second)), time.Now()
	for i := range count {
		select {
		case <-time.After(time.Until(began.Add(length / count * (i + 1)))):
		case <-ctx.Done():
			return samples
		}
		s := srv.measure()
		s.print(time.Since(began).Round(100 * time.Millisecond).String())
		samples = append(samples, s)
	}
	return samples
}

// awaitIdle gives the server time to close the last connections, and returns its state then.
func (srv *server) awaitIdle(before sample, patience time.Duration) sample {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if s := srv.measure(); checkReturn(before, s) == nil || time.Now().After(deadline) {
			return s
		}
	}
}

// checkGrowth compares the least of the last quarter with the most of the second, so that neither
// warming up nor a burst counts.
func checkGrowth(samples []sample) error {
	quarter := len(samples) / 4
	for _, g := range gauges {
		var values []int
		for _, s := range samples {
			values = append(values, g.read(s))
		}
		early, late := slices.Max(values[quarter:2*quarter]), slices.Min(values[len(values)-quarter:])
		if late > early+int(g.share*float64(early))+g.slack {
			return fmt.Errorf("growth: from %d to %d %s under a steady load", early, late, g.name)
		}
	}
	return nil
}

// checkReturn finds the leaks that are too slow for checkGrowth.
func checkReturn(before, after sample) error {
	switch {
	case after.open > 0:
		return fmt.Errorf("stall: %d streams are open after the last client has left", after.open)
	case after.descriptors > before.descriptors:
		return fmt.Errorf("growth: %d descriptors before the clients came, and %d after", before.descriptors, after.descriptors)
	case after.goroutines > before.goroutines:
		return fmt.Errorf("growth: %d goroutines before the clients came, and %d after", before.goroutines, after.goroutines)
	case after.heap > before.heap+keptHeap:
		return fmt.Errorf("growth: %d bytes of live heap before the clients came, and %d after", before.heap, after.heap)
	}
	return nil
}
