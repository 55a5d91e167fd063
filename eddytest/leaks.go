package eddytest

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// leakTimeout is how long a goroutine may take to end, and to close what it holds.
var leakTimeout = 5 * time.Second

// checked holds the tests whose check is pending.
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
		for deadline := time.Now().Add(leakTimeout); ; time.Sleep(time.Millisecond) {
			leaks := append(added(oldDescriptors, descriptors()), added(oldGoroutines, goroutines())...)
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

// added returns the values of now whose keys are not in old.
func added(old, now map[string]string) (values []string) {
	for key, value := range now {
		if old[key] == "" {
			values = append(values, value)
		}
	}
	return values
}

// goroutines returns the stacks of all goroutines but that of os/signal, by their number.
func goroutines() map[string]string {
	dump := make([]byte, 1<<16)
	n := runtime.Stack(dump, true)
	for ; n == len(dump); n = runtime.Stack(dump, true) {
		dump = make([]byte, 2*n)
	}
	stacks := make(map[string]string)
	for stack := range strings.SplitSeq(string(dump[:n]), "\n\n") {
		if !strings.Contains(stack, "\ncreated by os/signal.Notify.") {
			number, _, _ := strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
			stacks[number] = stack
		}
	}
	return stacks
}
