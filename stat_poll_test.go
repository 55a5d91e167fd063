package eddy_test

import (
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/pathwatch"
	"example.com/eddy/internal/testing/assert"
)

// failChecks makes each check of a path, the baseline first, fail in the next way. The last way stays.
func failChecks(t *testing.T, failures ...syscall.Errno) {
	var looks atomic.Int32
	alterFiles(t, func(files *pathwatch.FileSystem) {
		files.Lstat = func(path string) (fs.FileInfo, error) {
			return nil, &fs.PathError{Op: "lstat", Path: path, Err: failures[min(int(looks.Add(1)), len(failures))-1]}
		}
	})
}

func TestPollingIntervals(t *testing.T) {
	for _, c := range []struct {
		interval time.Duration
		remote   bool
		want     time.Duration
	}{
		{0, false, 5 * time.Second},
		{0, true, 30 * time.Second},
		{time.Second, true, time.Second},
		{time.Minute, false, time.Minute},
		{1, false, 100 * ms},
		{-time.Second, false, 100 * ms},
	} {
		t.Run(fmt.Sprint(c.interval, c.remote), func(t *testing.T) {
			s := newStatRig(t)
			s.interval = c.interval
			// The baseline, the check that follows it at once, and two polls.
			failChecks(t, syscall.ENOENT, syscall.ENOENT, syscall.ENOENT, syscall.EIO)
			alterFiles(t, func(files *pathwatch.FileSystem) {
				files.Locate = func(string) pathwatch.Volume { return pathwatch.Volume{Remote: c.remote} }
			})
			s.stat("f")
			s.next("absent>" + syscall.EIO.Error())
			assert.Equal(t, "the time of the second poll", s.clock.Elapsed(), 2*c.want)
		})
	}
}

func TestChangeThatCausesNoHintIsFoundByPolling(t *testing.T) {
	s := &statRig{newRig(t), t.TempDir(), 0}
	failChecks(t, syscall.ENOENT, syscall.ENOENT, syscall.EIO)
	s.stat("f")
	s.next("absent>" + syscall.EIO.Error())
}

func TestChangeThatIsUndoneBeforeItsCallbackIsNotReported(t *testing.T) {
	s := newStatRig(t)
	failChecks(t, syscall.ENOENT, syscall.EIO, syscall.ENOENT)
	w := s.stat("f")
	w.SetPriority(eddy.MinPriority)
	ahead := s.timer(eddy.MinPriority+1, s.Break)
	for _, pending := range []bool{true, false} {
		for w.Pending() != pending {
			s.clock.Advance(time.Minute)
			ahead.Feed()
			assert.ErrorIs(t, s.RunNoWait(), eddy.ErrBreak)
			assert.OK(t, s.ctx.Err())
			time.Sleep(ms)
		}
	}
	s.quiet()
}

// A gate holds up each check of a path that ends in "slow", once it is closed.
type gate struct {
	shut             atomic.Bool
	arrived, release chan struct{}
}

func newGate(t *testing.T) *gate {
	g := &gate{arrived: make(chan struct{}), release: make(chan struct{})}
	alterFiles(t, func(files *pathwatch.FileSystem) {
		lstat := files.Lstat
		files.Lstat = func(path string) (fs.FileInfo, error) {
			if strings.HasSuffix(path, "slow") && g.shut.Load() {
				select {
				case g.arrived <- struct{}{}:
					<-g.release
				case <-g.release:
				}
			}
			return lstat(path)
		}
		files.Locate = func(path string) pathwatch.Volume {
			return pathwatch.Volume{Remote: strings.HasSuffix(path, "slow")}
		}
	})
	t.Cleanup(func() { close(g.release) })
	return g
}

// catch closes the gate, and runs the loop until a check waits there.
func (g *gate) catch(s *statRig) {
	s.t.Helper()
	g.shut.Store(true)
	go func() {
		<-g.arrived
		s.Remote().Stop()
	}()
	s.runTo(eddy.ErrStopped, "")
}

func TestHungFileSystemHoldsUpNeitherTheLoopNorOtherPaths(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		g := newGate(t)
		s.interval = 100 * ms
		slow, fast := s.stat("slow"), s.stat("fast")
		g.catch(s)
		s.write("slow", "1")
		s.write("fast", "12")
		fast.becomes("2")
		s.write("slow", "123")
		s.quiet()

		g.shut.Store(false)
		g.release <- struct{}{}
		s.next("absent>3") // the changes have merged

		g.catch(s)
		slow.Stop()
		assert.OK(t, s.Close())
	})
}
