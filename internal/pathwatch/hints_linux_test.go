package pathwatch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func newHints(t *testing.T) *Hints {
	h, err := openHints()
	assert.OK(t, err)
	t.Cleanup(h.Close)
	return h
}

func TestKernelWatchesAreSharedAndGivenBack(t *testing.T) {
	h, path := newHints(t), filepath.Join(t.TempDir(), "f")
	want := func(n int) {
		t.Helper()
		text, err := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", h.FD()))
		assert.OK(t, err)
		if got := strings.Count(string(text), "inotify wd:"); got != n {
			t.Errorf("the kernel has %d watches, want %d", got, n)
		}
	}
	assert.OK(t, os.WriteFile(path, nil, 0o600))
	a, b := &Target{Path: path}, &Target{Path: path}
	h.Watch(a)
	h.Watch(b)
	want(2) // the directory and the file
	h.Drop(a)
	h.Watch(a)
	want(2)
	assert.OK(t, os.Rename(path, path+"~"))
	h.Watch(b)
	want(1)
	h.Drop(b)
	want(0)
}

func TestOverflowOfTheKernelsQueueIsAHintForAll(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || limit > 1<<17 {
		t.Skip("the kernel's queue is too long to fill:", limit, err)
	}
	h, dir := newHints(t), t.TempDir()
	hints := 0
	h.Watch(&Target{Path: filepath.Join(dir, "f"), Hint: func() { hints++ }})
	a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	assert.OK(t, os.WriteFile(a, nil, 0o600))
	if h.Read(); hints != 0 {
		t.Fatal("a neighbour gave a hint")
	}
	for range limit/4 + 1 { // a rename is two events
		assert.OK(t, errors.Join(os.Rename(a, b), os.Rename(b, a)))
	}
	for range limit {
		h.Read()
	}
	if hints != 1 {
		t.Errorf("got %d hints, want 1", hints)
	}
}
