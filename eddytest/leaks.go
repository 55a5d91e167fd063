package eddytest

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is how long a goroutine may take to end, and to close what it holds.
var patience = 5 * time.Second

// checked holds the tests that have a check to come.
var checked sync.Map

// CheckLeaks fails the test if it ends with a goroutine or a descriptor that was not there at this
// call, and names them. It looks at the whole process, so it does not suit parallel tests. Further
// calls for the same test do nothing, since the first check runs last and covers them.
//
// On Windows it checks only goroutines. The goroutine that os/signal starts on first use, and never
// ends, is no leak.
func CheckLeaks(t testing.TB) {
	t.Helper()
	if _, again := checked.LoadOrStore(t, true); again {
		return
	}
	if r, w, err := os.Pipe(); err == nil { // the runtime opens its poller on first use
		r.Close()
		w.Close()
	}
	oldDescriptors, oldGoroutines := descriptors(), goroutines()
	t.Cleanup(func() {
		t.Helper()
		checked.Delete(t)
		for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
			leaks := append(newDescriptors(oldDescriptors), newGoroutines(oldGoroutines)...)
			if len(leaks) == 0 {
				return
			}
			if time.Now().After(deadline) {
				slices.Sort(leaks)
				t.Errorf("the test left behind:\n%s", strings.Join(leaks, "\n"))
				return
			}
		}
	})
}

func newDescriptors(old map[string]string) (leaks []string) {
	for identity, description := range descriptors() {
		if old[identity] == "" {
			leaks = append(leaks, description)
		}
	}
	return leaks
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
		number, _, _ := bytes.Cut(bytes.TrimPrefix(stack, []byte("goroutine ")), []byte(" "))
		stacks[string(number)] = stack
	}
	return stacks
}

func newGoroutines(old map[string][]byte) (leaks []string) {
	for number, stack := range goroutines() {
		if old[number] == nil && !bytes.Contains(stack, []byte("\ncreated by os/signal.Notify.")) {
			leaks = append(leaks, string(stack))
		}
	}
	return leaks
}
