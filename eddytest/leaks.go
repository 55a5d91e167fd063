// Package eddytest helps to test programs that run on an event loop.
package eddytest

import (
	"bytes"
	"os"
	"runtime"
	"testing"
	"time"

	"example.com/eddy"
)

// NewLoop returns a loop with [eddy.Config.Debug] set. When the test ends, the loop is closed and
// [CheckLeaks] applies.
func NewLoop(t testing.TB, config eddy.Config) *eddy.Loop {
	t.Helper()
	CheckLeaks(t)
	config.Debug = true
	loop, err := eddy.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := loop.Close(); err != nil {
			t.Error(err)
		}
	})
	return loop
}

// CheckLeaks fails the test if it ends with a goroutine that was not there at this call, or with
// more descriptors. It looks at the whole process, so it does not suit parallel tests.
func CheckLeaks(t testing.TB) {
	t.Helper()
	if r, w, err := os.Pipe(); err == nil { // the runtime opens its poller on first use
		r.Close()
		w.Close()
	}
	descriptors, before := countDescriptors(), goroutines()
	t.Cleanup(func() {
		var extra int
		var stacks []byte
		for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			extra, stacks = countDescriptors()-descriptors, nil
			for id, stack := range goroutines() {
				if before[id] == nil {
					stacks = append(append(stacks, "\n\n"...), stack...)
				}
			}
			if extra <= 0 && stacks == nil {
				return
			}
		}
		t.Errorf("left behind %d descriptors, and these goroutines:%s", max(extra, 0), stacks)
	})
}

func countDescriptors() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}

// goroutines returns the stacks of all goroutines by their number.
func goroutines() map[string][]byte {
	dump := make([]byte, 1<<16)
	n := runtime.Stack(dump, true)
	for ; n == len(dump); n = runtime.Stack(dump, true) {
		dump = make([]byte, 2*n)
	}
	stacks := make(map[string][]byte)
	for stack := range bytes.SplitSeq(dump[:n], []byte("\n\n")) {
		id, _, _ := bytes.Cut(stack, []byte(" ["))
		stacks[string(id)] = stack
	}
	return stacks
}
