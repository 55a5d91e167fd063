package eddy_test

import (
	"math"
	"os"
	"runtime"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/child"
	"example.com/eddy/internal/testing/assert"
)

// eachWaitMethod runs test as the system is, and where that has pidfds again with them refused.
func eachWaitMethod(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("default", func(t *testing.T) { test(t, newRealRig(t, eddy.Config{})) })
	if runtime.GOOS != "linux" {
		return
	}
	t.Run("no pidfd", func(t *testing.T) {
		disablePidfds(t)
		test(t, newRealRig(t, eddy.Config{}))
	})
}

func disablePidfds(t *testing.T) {
	open := child.Open
	child.Open = func(int) (int, func(), error) { return -1, nil, syscall.EPERM }
	t.Cleanup(func() { child.Open = open })
}

func TestChildReportsTheExitAndLeavesTheStatusToItsOwner(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 3)
		var w eddy.Child
		w.Init(r.Loop, func(s eddy.ChildStatus) {
			assert.Equal(t, "the status", s, eddy.ChildStatus{Pid: k.pid(), State: eddy.ChildExited, ExitCode: 3})
			wantState(t, &w, "stopped")
			assert.Equal(t, "the owner's exit code", k.wait(), 3)
			r.note("ended")
		})
		assert.OK(t, w.Start(k.Process))
		assert.OK(t, w.Start(k.Process))
		r.step("")
		wantState(t, &w, "active")
		k.exit()
		r.run("ended")
	})
}

func TestChildThatEndedLongBeforeIsStillReported(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 4)
		k.exit()
		r.awaitEnd(k)
		r.step("")
		assert.OK(t, r.child("late").Start(k.Process))
		r.next("late:exit status 4")
		assert.OK(t, r.child("later").StartPid(k.pid()))
		r.run("later:exit status 4")
	})
}

func TestEveryWatcherOfAChildFiresOnEveryLoop(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		other := newRealRig(t, eddy.Config{})
		k := spawn(t, 5)
		assert.OK(t, r.child("a").StartPid(k.pid()))
		assert.OK(t, r.child("b").Start(k.Process))
		assert.OK(t, other.child("c").StartPid(k.pid()))
		k.exit()
		r.run("a:exit status 5 b:exit status 5")
		other.run("c:exit status 5")
	})
}

func TestChildWatcherCanMoveOnFromItsCallback(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		children := []*testChild{spawn(t, 1), spawn(t, 2)}
		var w *eddy.Child
		proceed := func() {
			if len(children) > 0 {
				assert.OK(t, w.Start(children[0].Process))
				children[0].exit()
				children = children[1:]
			}
		}
		w = r.child("w", proceed)
		proceed()
		r.run("w:exit status 1 w:exit status 2")
	})
}

func TestStoppedChildWatcherNeitherReportsNorReaps(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 6)
		w := r.child("w")
		assert.OK(t, w.StartPid(k.pid()))
		r.step("")
		w.Stop()
		w.Stop()
		k.exit()
		r.awaitEnd(k)
		assert.OK(t, w.StartPid(k.pid()))
		assert.OK(t, r.Close())
		wantState(t, w, "stopped")
		r.expect("")
		assert.Equal(t, "the owner's exit code", k.wait(), 6)
		assert.ErrorIs(t, w.StartPid(k.pid()), eddy.ErrClosed)
	})
}

func TestStatusOnItsWayDoesNotReachAWatcherThatHasMovedOn(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		old, next := spawn(t, 1), spawn(t, 2)
		old.exit()
		r.awaitEnd(old)
		w := r.child("w")
		assert.OK(t, w.Start(old.Process))
		child.Collect(old.pid()) // as another loop may
		w.Stop()
		assert.OK(t, w.Start(next.Process))
		next.exit()
		r.run("w:exit status 2")
	})
}

func TestStopCancelsAStatusThatIsQueued(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 0)
		second := r.child("second")
		assert.OK(t, r.child("first", second.Stop).Start(k.Process))
		assert.OK(t, second.Start(k.Process))
		k.exit()
		r.run("first:exit status 0")
	})
}

func TestWatchedChildrenAndThoseOfExecEachReachTheirOwner(t *testing.T) {
	n := 50
	if testing.Short() {
		n = 5
	}
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		var children []*testChild
		for code := range 2 * n {
			children = append(children, spawn(t, code))
		}
		for _, k := range []*testChild{children[0], children[n]} { // one of each kind has exited already
			k.exit()
			r.awaitEnd(k)
		}
		codes := make([]chan int, len(children))
		for i, k := range children {
			codes[i] = make(chan int, 1)
			if i >= n {
				go func() { codes[i] <- k.wait() }()
				continue
			}
			w := new(eddy.Child)
			w.Init(r.Loop, func(s eddy.ChildStatus) { codes[i] <- s.ExitCode })
			assert.OK(t, w.StartPid(k.pid()))
		}
		for _, k := range children {
			k.exit()
		}
		assert.OK(t, r.Run(r.ctx))
		for i := range children {
			assert.Equal(t, "the exit code", <-codes[i], i)
		}
	})
}

func TestWhatIsNotOurChildIsRefused(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		w := r.child("w")
		for _, pid := range []int{os.Getpid(), os.Getppid(), -1, math.MaxInt32, math.MaxInt, math.MinInt} {
			if pid != eddy.AnyChild { // as the parent of a container's first process is
				assert.ErrorIs(t, w.StartPid(pid), syscall.ECHILD)
			}
		}
		gone := spawn(t, 0)
		gone.exit()
		gone.wait()
		assert.ErrorIs(t, w.Start(gone.Process), syscall.ECHILD)
		assert.ErrorIs(t, w.Start(new(os.Process)), syscall.ECHILD)
		wantState(t, w, "stopped")

		k := spawn(t, 7)
		assert.OK(t, w.Start(k.Process))
		k.exit()
		r.run("w:exit status 7")
	})
}

func TestFedStatusesDoNotMerge(t *testing.T) {
	r := newRig(t)
	w := r.child("w")
	exited := func(code int) eddy.ChildStatus { return eddy.ChildStatus{State: eddy.ChildExited, ExitCode: code} }
	w.Feed(exited(1))
	assert.Equal(t, "cleared", w.Clear(), true)
	w.Feed(exited(2))
	w.Feed(eddy.ChildStatus{State: eddy.ChildKilled, Signal: os.Kill, CoreDumped: true})
	wantState(t, w, "stopped and pending")
	r.run("w:exit status 2 w:signal: killed (core dumped)")
	w.Feed(exited(3))
	w.Stop()
	w.Feed(exited(4))
	r.run("w:exit status 4")
}

func TestStatusLeftByAClosedLoopDoesNotFollowTheWatcher(t *testing.T) {
	old, r := newRig(t), newRig(t)
	w := old.child("old")
	w.Feed(eddy.ChildStatus{State: eddy.ChildContinued})
	assert.OK(t, old.Close())
	w.Init(r.Loop, func(s eddy.ChildStatus) { r.note(s.String()) })
	w.Feed(eddy.ChildStatus{State: eddy.ChildExited})
	r.run("exit status 0")
}

func TestChildMisusePanics(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	k, w := spawn(t, 0), r.child("w")
	assert.Panics(t, "Child.StartPid: Init must come first", func() { _ = new(eddy.Child).StartPid(k.pid()) })
	assert.Panics(t, "Child.Start: the process must have been started", func() { _ = w.Start(nil) })
	assert.OK(t, w.Start(k.Process))
	assert.Panics(t, "active on another process", func() { _ = w.StartPid(k.pid() + 1) })
	assert.Panics(t, "Child.SetTrace: the watcher must not be active", func() { w.SetTrace(true) })
}
