package eddy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/pathwatch"
	"example.com/eddy/internal/testing/assert"
)

// alterFiles changes the file system that loops use, from their first Stat on, until the test ends.
func alterFiles(t *testing.T, alter func(*pathwatch.FileSystem)) {
	old := pathwatch.System
	t.Cleanup(func() { pathwatch.System = old })
	alter(&pathwatch.System)
}

func refuseHints(files *pathwatch.FileSystem) {
	files.OpenHints = func() (*pathwatch.Hints, error) { return nil, errors.ErrUnsupported }
}

// A statRig is a loop and a directory.
type statRig struct {
	*rig
	dir      string
	interval time.Duration
}

// newStatRig has no hints, so changes are found by polling. Its clock is virtual.
func newStatRig(t *testing.T) *statRig {
	alterFiles(t, refuseHints)
	return &statRig{newRig(t), t.TempDir(), 0}
}

// eachStatMode runs test with polls alone, and with hints and in effect no polls.
func eachStatMode(t *testing.T, test func(*testing.T, *statRig)) {
	t.Run("polling", func(t *testing.T) { test(t, newStatRig(t)) })
	if runtime.GOOS == "linux" {
		t.Run("inotify", func(t *testing.T) { test(t, &statRig{newRealRig(t, eddy.Config{}), t.TempDir(), time.Hour}) })
	}
}

func (s *statRig) at(name string) string { return filepath.Join(s.dir, name) }

func (s *statRig) write(name, text string) {
	s.t.Helper()
	s.do(func() error { return os.WriteFile(s.at(name), []byte(text), 0o600) })
}

func (s *statRig) rename(from, to string) {
	s.t.Helper()
	s.do(func() error { return os.Rename(s.at(from), s.at(to)) })
}

func (s *statRig) remove(name string) {
	s.t.Helper()
	s.do(func() error { return os.RemoveAll(s.at(name)) })
}

// do allows for Windows, which refuses some steps during a check.
func (s *statRig) do(step func() error) {
	s.t.Helper()
	err := step()
	for ; err != nil && runtime.GOOS == "windows" && s.ctx.Err() == nil; err = step() {
		time.Sleep(ms)
	}
	assert.OK(s.t, err)
}

// summary is a state's size, or what is wrong.
func summary(s eddy.FileState) string {
	switch {
	case (s.Info == nil) == (s.Err == nil):
		return "invalid"
	case errors.Is(s.Err, fs.ErrNotExist):
		return "absent"
	case s.Err != nil:
		return errors.Unwrap(s.Err).Error()
	}
	return strconv.FormatInt(s.Info.Size(), 10)
}

// A statRecorder is a started watcher, and the last state that it reported.
type statRecorder struct {
	eddy.Stat
	statRig *statRig
	told    eddy.FileState
}

// stat returns a watcher that logs each change, and checks that it follows from the one before.
func (s *statRig) stat(name string) *statRecorder {
	s.t.Helper()
	w := &statRecorder{statRig: s}
	w.Init(s.Loop, func(previous, current eddy.FileState) {
		assert.Equal(s.t, "the previous state", summary(previous), summary(w.told))
		w.told = current
		s.note(summary(previous) + ">" + summary(current))
	})
	assert.OK(s.t, w.Start(s.at(name), s.interval))
	w.told = w.State()
	return w
}

// until runs the loop until the watcher reports a matching state. With hints, a check may
// also catch the steps in between.
func (w *statRecorder) until(done func(eddy.FileState) bool) {
	w.statRig.t.Helper()
	for !done(w.told) {
		assert.OK(w.statRig.t, w.statRig.RunOnce(w.statRig.ctx))
	}
	w.statRig.log = nil
}

func (w *statRecorder) becomes(want string) {
	w.statRig.t.Helper()
	w.until(func(s eddy.FileState) bool { return summary(s) == want })
}

// quiet checks that there is nothing to report for a while, in which checks can finish. It waits in
// real time, since a virtual timer would fire before they finish.
func (s *statRig) quiet() {
	s.t.Helper()
	time.AfterFunc(20*ms, func() { s.post(s.logs("quiet")) })
	s.next("quiet")
}

func TestStatReportsNothingUntilSomethingChanges(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		s.write("f", "1")
		w := s.stat("f")
		assert.Equal(t, "the baseline", summary(w.State()), "1")
		s.write("neighbour", "12")
		s.quiet()
		s.write("f", "123")
		w.becomes("3")
	})
}

func TestChangeInTheStatementAfterStartIsReported(t *testing.T) {
	eachStatMode(t, func(_ *testing.T, s *statRig) {
		for i := range 100 {
			w := s.stat("f")
			s.write("f", strings.Repeat("x", i+1))
			w.becomes(strconv.Itoa(i + 1))
			w.Stop()
		}
	})
}

func TestStatWatchesTheNameAndNotTheFile(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		w := s.stat("a/b/f")
		assert.Equal(t, "the baseline", summary(w.State()), "absent")
		s.quiet()
		assert.OK(t, os.MkdirAll(s.at("a/b"), 0o700))
		s.write("a/b/f", "")
		w.becomes("0")
		s.write("new", "12")
		s.rename("new", "a/b/f")
		w.becomes("2")
		s.write("a/b/f", "123")
		w.becomes("3")
		s.rename("a/b", "a/c")
		w.becomes("absent")
		s.rename("a/c", "a/b")
		w.becomes("3")
		s.remove("a")
		w.becomes("absent")
		assert.OK(t, os.MkdirAll(s.at("a/b"), 0o700))
		s.write("a/b/f", "1234")
		w.becomes("4")
	})
}

func TestStoppingOneStatLeavesAnotherOnThePath(t *testing.T) {
	eachStatMode(t, func(_ *testing.T, s *statRig) {
		s.write("f", "1")
		stopped, kept := s.stat("f"), s.stat("f")
		s.quiet()
		stopped.Stop()
		s.write("f", "12")
		kept.becomes("2")
		s.remove("f")
		kept.becomes("absent")
		assert.Equal(s.t, "what the stopped one knows", summary(stopped.told), "1")
	})
}

func TestStatSeesTimesChangeWithinASecond(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		when := time.Unix(1e9, 0)
		s.write("f", "1")
		assert.OK(t, os.Chtimes(s.at("f"), when, when))
		w := s.stat("f")
		before := w.told
		assert.OK(t, os.Chtimes(s.at("f"), when, when.Add(ms)))
		w.until(func(now eddy.FileState) bool { return now.Info.ModTime().Equal(when.Add(ms)) })
		assert.Equal(t, "modified", w.told.ModifiedSince(before), true)
		assert.Equal(t, "modified since itself", w.told.ModifiedSince(w.told), false)
	})
}

func TestStatSeesAReplacementWithTheSameSizeAndTimes(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		for _, name := range []string{"f", "twin"} {
			s.write(name, "1")
			assert.OK(t, os.Chtimes(s.at(name), time.Unix(1e9, 0), time.Unix(1e9, 0)))
		}
		w := s.stat("f")
		before := w.told
		s.rename("twin", "f")
		w.until(func(now eddy.FileState) bool { return now.Info != nil && !os.SameFile(now.Info, before.Info) })
	})
}

func TestRefreshMovesTheBaselineSilently(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		w := s.stat("f")
		for i := range 50 { // so that Refresh meets checks at every stage
			s.write("f", strings.Repeat("x", i))
			w.Refresh()
			assert.Equal(t, "the state", summary(w.State()), strconv.Itoa(i))
			s.step("")
		}
		w.told = w.State()
		s.quiet()
		s.remove("f")
		w.becomes("absent")
	})
}

func TestRelativePathOutlastsAChangeOfDirectory(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		dir := s.dir
		t.Chdir(dir)
		s.dir = ""
		w := s.stat("f")
		t.Chdir(t.TempDir())
		s.dir = dir
		s.write("f", "12")
		w.becomes("2")
	})
}

func TestStatRefusesOnlyWhatIsNoPath(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		var w eddy.Stat
		w.Init(s.Loop, func(_, _ eddy.FileState) { s.note("changed") })
		for _, path := range []string{"", "a\x00b"} {
			assert.ErrorIs(t, w.Start(path, 0), fs.ErrInvalid)
			wantState(t, &w, "stopped")
		}
		assert.OK(t, w.Start(s.at(strings.Repeat("long/", 2000)), 0))
		if state := w.State(); state.Err == nil || state.Info != nil {
			t.Errorf("the state is %v", state)
		}
		s.quiet()
	})
}

func TestStatHasTheCommonLifecycle(t *testing.T) {
	s := newStatRig(t)
	assert.Panics(t, "Stat.Start: Init must come first", func() { _ = new(eddy.Stat).Start("f", 0) })
	w := s.stat("f")
	assert.OK(t, w.Start(s.at("f"), time.Hour))
	assert.Panics(t, "active on another path", func() { _ = w.Start(s.at("g"), 0) })
	w.Feed()
	w.Refresh()
	s.step("absent>absent")
	w.Feed()
	assert.Equal(t, "cleared", w.Clear(), true)
	s.step("")
	w.SetKeepLoopAlive(false)
	s.run("")
	w.Feed()
	w.Stop()
	s.run("")
	assert.Panics(t, "Stat.Refresh: the watcher must be active", w.Refresh)
	assert.OK(t, w.Start(s.at("g"), 0))
	assert.OK(t, s.Close())
	wantState(t, w, "stopped")
	assert.ErrorIs(t, w.Start(s.at("g"), 0), eddy.ErrClosed)
}

func TestTenThousandStatsOnOneLoop(t *testing.T) {
	n := 10000
	if runtime.GOOS == "windows" && testing.Short() {
		n = 500 // Wine reads the whole directory for each name that is missing
	}
	eachStatMode(t, func(t *testing.T, s *statRig) {
		loop := newFastLoop(t, eddy.Config{})
		watchers, left := make([]eddy.Stat, n), 0
		before, most := runtime.NumGoroutine(), 0
		for i := range watchers {
			w := &watchers[i]
			w.Init(loop, func(previous, current eddy.FileState) {
				assert.Equal(t, "the change", fmt.Sprint(i%10, summary(previous), summary(current)), "0absent0")
				most = max(most, runtime.NumGoroutine())
				w.Stop()
				left--
				if left == 0 {
					loop.Stop()
				}
			})
			assert.OK(t, w.Start(s.at(strconv.Itoa(i)), max(s.interval, 100*ms)))
		}
		for i := 0; i < n; i += 10 {
			s.write(strconv.Itoa(i), "")
			left++
		}
		assert.ErrorIs(t, loop.Run(timeoutContext(t)), eddy.ErrStopped)
		if extra := most - before; extra > 10 {
			t.Errorf("the watchers took %d goroutines", extra)
		}
	})
}
