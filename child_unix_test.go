//go:build unix

package eddy_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/child"
	"example.com/eddy/internal/testing/assert"
)

func TestChildReportsTheSignalThatKilledIt(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 0)
		var got eddy.ChildStatus
		var w eddy.Child
		w.Init(r.Loop, func(s eddy.ChildStatus) { got = s })
		assert.OK(t, w.Start(k.Process))
		assert.OK(t, k.Process.Signal(syscall.SIGTERM))
		r.run("")
		assert.Equal(t, "the status", got, eddy.ChildStatus{Pid: k.pid(), State: eddy.ChildKilled, ExitCode: -1, Signal: syscall.SIGTERM})
	})
}

func TestOnlyATracingWatcherSeesStopsAndContinues(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 2)
		tracer := r.child("tracer")
		tracer.SetTrace(true)
		assert.OK(t, tracer.Start(k.Process))
		assert.OK(t, r.child("plain").Start(k.Process))
		for range 2 {
			assert.OK(t, k.Process.Signal(syscall.SIGSTOP))
			r.next(fmt.Sprint("tracer:stop signal: ", syscall.SIGSTOP))
			assert.OK(t, k.Process.Signal(syscall.SIGCONT))
			r.next("tracer:continued")
		}
		k.exit()
		r.run("tracer:exit status 2 plain:exit status 2")
		assert.Equal(t, "the owner's exit code", k.wait(), 2)
	})
}

func TestWatcherOfABareIDReapsThatChildAlone(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		watched, other := spawn(t, 1), spawn(t, 2)
		other.exit()
		r.awaitEnd(other)
		assert.OK(t, r.child("w").StartPid(watched.pid()))
		watched.exit()
		r.run("w:exit status 1")
		assert.ErrorIs(t, watched.reap(), syscall.ECHILD)
		assert.Equal(t, "the other's exit code", other.wait(), 2)
	})
}

func TestChildReapedByOtherCodeIsReportedLost(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 1)
		assert.OK(t, r.child("w").Start(k.Process))
		r.step("")
		k.exit()
		assert.Equal(t, "the owner's exit code", k.wait(), 1)
		r.run("w:status unknown")
	})
}

func TestAnyChildTakesOneStatusAtATimeAndOnlyWhileActive(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	var children []*testChild
	for code := range 5 {
		k := spawn(t, code)
		k.exit()
		r.awaitEnd(k)
		children = append(children, k)
	}
	var watchers [2]eddy.Child
	var seen [2][]int
	for i := range watchers {
		w := &watchers[i]
		w.Init(r.Loop, func(s eddy.ChildStatus) {
			assert.Equal(t, "the id", s.Pid, children[s.ExitCode].pid())
			seen[i] = append(seen[i], s.ExitCode)
			if len(seen[i]) == 3 {
				w.Stop()
			}
		})
		w.SetPriority([]eddy.Priority{eddy.MaxPriority, eddy.MinPriority}[i])
		assert.OK(t, w.StartPid(eddy.AnyChild))
	}
	r.run("")
	assert.Equal(t, "what the second saw", fmt.Sprint(seen[1]), fmt.Sprint(seen[0]))
	reaped := 0
	for code, k := range children {
		if k.wait() != code {
			reaped++
			assert.Equal(t, "reported", slices.Contains(seen[0], code), true)
		}
	}
	assert.Equal(t, "the number reaped", reaped, 3)
}

func TestAnyChildThatStopsAtOnceReapsOneHoweverOftenItIsPrompted(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	first, second, living := spawn(t, 1), spawn(t, 1), spawn(t, 0)
	for _, k := range []*testChild{first, second} {
		k.exit()
		r.awaitEnd(k)
	}
	all, tracer := new(eddy.Child), r.child("tracer")
	all.Init(r.Loop, func(eddy.ChildStatus) { r.logs("any", all.Stop, tracer.Stop)() })
	all.SetPriority(eddy.MinPriority)
	assert.OK(t, all.StartPid(eddy.AnyChild))
	tracer.SetTrace(true)
	r.timer(eddy.MinPriority, func() { assert.OK(t, tracer.Start(living.Process)) }).Feed() // as good as a SIGCHLD
	r.run("any")
	assert.Equal(t, "the status left for its owner", max(first.wait(), second.wait()), 1)
}

func TestAnyChildAndAWatcherOnAnotherLoopBothFireOnce(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		other := newRealRig(t, eddy.Config{})
		all := other.child("any")
		all.SetTrace(true)
		assert.OK(t, all.StartPid(eddy.AnyChild))
		other.step("") // having no child is no error
		for _, order := range [][]*rig{{r, other}, {other, r}} {
			k := spawn(t, 9)
			assert.OK(t, r.child("one").Start(k.Process))
			assert.OK(t, k.Process.Signal(syscall.SIGSTOP))
			other.next(fmt.Sprint("any:stop signal: ", syscall.SIGSTOP))
			assert.OK(t, k.Process.Kill())
			for _, loop := range order {
				loop.next(map[*rig]string{r: "one", other: "any"}[loop] + ":signal: killed")
			}
			other.step("")
			other.step("")
			wantState(t, all, "active")
		}
	})
}

func TestExitOfAnUnwatchedChildDoesNotEndRunOnce(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		watched, other := spawn(t, 0), spawn(t, 0)
		assert.OK(t, r.child("w").Start(watched.Process))
		other.exit()
		other.wait()
		r.After(20*ms, r.logs("timer"))
		r.next("timer")
	})
}

func TestNewWatcherChecksOnlyItsOwnChild(t *testing.T) {
	const watchers = 50
	disablePidfds(t)
	r, k, looks := newRealRig(t, eddy.Config{}), spawn(t, 0), 0
	collect := child.Collect
	child.Collect = func(pid int) bool {
		looks++
		return collect(pid)
	}
	defer func() { child.Collect = collect }()
	for range watchers {
		assert.OK(t, r.child("w").Start(k.Process))
		r.step("")
	}
	if looks > 3*watchers { // a late SIGCHLD of an earlier test costs a check for each
		t.Errorf("%d watchers took %d looks", watchers, looks)
	}
}

func TestWatchersOfAChildFireInStartOrder(t *testing.T) {
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		k := spawn(t, 1)
		a, b, c := r.child("a"), r.child("b"), r.child("c")
		for _, w := range []*eddy.Child{a, b, c} {
			assert.OK(t, w.Start(k.Process))
		}
		a.Stop()
		assert.OK(t, a.Start(k.Process))
		k.exit()
		r.run("b:exit status 1 c:exit status 1 a:exit status 1")
	})
}

// The children are cat, since a thousand test binaries would take gigabytes.
func TestAThousandChildrenOnOneLoopHoldNoThreads(t *testing.T) {
	n := 1000
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		n = 200 // an emulator is slow to fork
	}
	cat, err := exec.LookPath("cat")
	assert.OK(t, err)
	eachWaitMethod(t, func(t *testing.T, r *rig) {
		input, feed, err := os.Pipe()
		assert.OK(t, err)
		defer input.Close()
		defer feed.Close()
		threads, goroutines := pprof.Lookup("threadcreate").Count(), runtime.NumGoroutine()
		watchers, exits := make([]eddy.Child, n), 0
		for i := range watchers {
			pid, err := syscall.ForkExec(cat, []string{"cat"}, &syscall.ProcAttr{Files: []uintptr{input.Fd(), 2, 2}})
			assert.OK(t, err)
			watchers[i].Init(r.Loop, func(s eddy.ChildStatus) {
				assert.Equal(t, "the status", s, eddy.ChildStatus{Pid: pid, State: eddy.ChildExited})
				exits++
			})
			assert.OK(t, watchers[i].StartPid(pid))
		}
		r.step("")
		if added := pprof.Lookup("threadcreate").Count() - threads; added > n/20 {
			t.Errorf("the watchers took %d threads", added)
		}
		assert.GoroutinesAtMost(t, goroutines+2)
		feed.Close()
		assert.OK(t, r.Run(timeoutContext(t))) // starting them may have used up the rig's timeout
		assert.Equal(t, "the number of exits", exits, n)
	})
}

func TestExpectedChildIsReportedThoughAnyChildHasReapedIt(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	early, late, all := r.child("early"), r.child("late"), r.child("any")
	early.Expect()
	k := spawn(t, 4)
	assert.OK(t, all.StartPid(eddy.AnyChild))
	k.exit()
	r.next("any:exit status 4")
	all.Stop()
	late.Expect()
	assert.ErrorIs(t, late.Start(k.Process), syscall.ECHILD)
	assert.OK(t, early.Start(k.Process))
	r.run("early:exit status 4")
	assert.ErrorIs(t, early.Start(k.Process), syscall.ECHILD)
}
