package eddy_test

import (
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// A hook is any of the kinds whose Start takes nothing.
type hook interface {
	lifecycle
	Start()
	Stop()
	Feed()
	Clear() bool
	SetPriority(eddy.Priority)
	SetKeepLoopAlive(bool)
}

// started returns an active watcher of a kind whose callback takes nothing.
func started[T any, W interface {
	*T
	hook
	Init(*eddy.Loop, func())
}](loop *eddy.Loop, priority eddy.Priority, callback func()) W {
	w := W(new(T))
	w.Init(loop, callback)
	w.SetPriority(priority)
	w.Start()
	return w
}

func prepare(loop *eddy.Loop, priority eddy.Priority, callback func()) *eddy.Prepare {
	w := new(eddy.Prepare)
	w.Init(loop, func(time.Duration) { callback() })
	w.SetPriority(priority)
	w.Start()
	return w
}

// everyHook returns an active watcher of each kind, by its name.
func everyHook(loop *eddy.Loop, callback func()) map[string]hook {
	return map[string]hook{
		"Idle":    started[eddy.Idle](loop, 0, callback),
		"Prepare": prepare(loop, 0, callback),
		"Check":   started[eddy.Check](loop, 0, callback),
		"Fork":    started[eddy.Fork](loop, 0, callback),
		"Cleanup": started[eddy.Cleanup](loop, 0, callback),
		"Async":   started[eddy.Async](loop, 0, callback),
	}
}

func TestHooksShareTheLifecycle(t *testing.T) {
	r := newRig(t)
	all := everyHook(r.Loop, r.logs("hook"))
	for _, w := range all {
		w.Start()
		w.Feed()
		wantState(t, w, "active and pending")
		assert.Equal(t, "Clear", w.Clear(), true)
		wantState(t, w, "active")
		w.Feed()
		w.Stop()
		w.Stop()
	}
	r.run("")
	for _, w := range all {
		w.Feed()
		w.Feed()
		wantState(t, w, "stopped and pending")
		r.run("hook")
	}
	for _, w := range all {
		w.Start()
	}
	assert.OK(t, r.Close())
	for name, w := range all {
		wantState(t, w, "stopped")
		assert.Panics(t, name+".Start: the loop is closed", w.Start)
	}
	for _, w := range []interface{ Stop() }{
		new(eddy.Idle), new(eddy.Prepare), new(eddy.Check), new(eddy.Fork), new(eddy.Cleanup),
		new(eddy.Async), new(eddy.Embed), new(eddy.Periodic),
	} {
		w.Stop()
	}
}

func TestIdleWatcherPreventsBlockingEvenIfItNeverRuns(t *testing.T) {
	r := newRig(t)
	r.After(time.Hour, r.logs("timer"))
	idle := started[eddy.Idle](r.Loop, 0, r.logs("idle"))
	started[eddy.Check](r.Loop, 0, func() {
		idle.Clear()
		if r.Iterations() == 100 {
			r.Stop()
		}
	})
	r.runTo(eddy.ErrStopped, "")
	assert.Equal(t, "the time", r.clock.Elapsed(), 0)
	idle.Stop()
	r.run("timer")
}

func TestIdleWatcherYieldsToEqualAndHigherPriorities(t *testing.T) {
	r := newRig(t)
	started[eddy.Idle](r.Loop, 0, r.logs("idle"))
	prepare(r.Loop, 2, nothing)
	started[eddy.Check](r.Loop, 2, nothing)
	r.step("idle")
	for priority, want := range map[eddy.Priority]string{1: "timer", 0: "timer", -1: "idle timer"} {
		r.timer(priority, r.logs("timer")).Start(0)
		r.step(want)
	}
	r.post(r.logs("post"))
	r.step("post")
	r.step("idle")
}

func TestOnlyTheMostUrgentIdleWatchersRun(t *testing.T) {
	r := newRig(t)
	started[eddy.Idle](r.Loop, -1, r.logs("low"))
	a, b := started[eddy.Idle](r.Loop, 1, r.logs("a")), started[eddy.Idle](r.Loop, 1, r.logs("b"))
	r.step("a b")
	a.Stop()
	r.step("b")
	b.Stop()
	r.step("low")
}

func TestPrepareAndCheckSurroundEveryPoll(t *testing.T) {
	r := newRig(t)
	prepare(r.Loop, 0, r.logsTime("prepare"))
	started[eddy.Check](r.Loop, 0, r.logsTime("check"))
	r.step("prepare@0s check@0s")
	r.After(time.Second, r.logs("timer")).Reset(time.Minute) // leaves a wake-up that finds nothing
	assert.OK(t, r.RunOnce(r.ctx))
	r.expect("prepare@0s check@1s prepare@1s check@1m0s timer")
}

func TestHooksMayNotRunTheirLoop(t *testing.T) {
	r := newRig(t)
	nest := r.logs("tried", func() { assert.Panics(t, "the loop is running", func() { _ = r.RunNoWait() }) })
	prepare(r.Loop, 0, nest)
	started[eddy.Check](r.Loop, 0, nest)
	r.step("tried tried")
}

func TestPrepareIsShownThePlannedWait(t *testing.T) {
	r := newRig(t)
	var w eddy.Prepare
	w.Init(r.Loop, func(wait time.Duration) { r.logs(fmt.Sprint(wait), r.Stop)() })
	w.Start()
	w.SetKeepLoopAlive(true)
	r.runTo(eddy.ErrStopped, time.Duration(math.MaxInt64).String())
	r.After(time.Minute, nothing)
	r.clock.Advance(time.Second)
	r.runTo(eddy.ErrStopped, "59s")
	assert.ErrorIs(t, r.RunNoWait(), eddy.ErrStopped)
	r.expect("0s")
	r.timer(0, r.logs("fed")).Feed()
	r.runTo(eddy.ErrStopped, "0s fed")
	assert.Equal(t, "the time", r.clock.Elapsed(), time.Second)
}

func TestPollHonoursWhatPrepareDoes(t *testing.T) {
	for name, c := range map[string]struct {
		act    func(*rig, *eddy.Timer)
		result error
		want   string
	}{
		"start a timer": {func(r *rig, _ *eddy.Timer) { r.After(time.Second, r.logsTime("soon")) }, nil, "soon@1s"},
		"start an IO":   {func(r *rig, _ *eddy.Timer) { r.watch("io", r.readable(), 0).Modify(eddy.Read) }, nil, "io:Read"},
		"feed":          {func(_ *rig, w *eddy.Timer) { w.Feed() }, nil, "timer@0s"},
		"stop the last": {func(_ *rig, w *eddy.Timer) { w.Stop() }, nil, ""},
		"Stop":          {func(r *rig, _ *eddy.Timer) { r.Stop() }, eddy.ErrStopped, ""},
		"Break":         {func(r *rig, _ *eddy.Timer) { r.Break() }, eddy.ErrBreak, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			timer := r.After(time.Hour, r.logsTime("timer"))
			prepare(r.Loop, 0, func() { c.act(r, timer) })
			assert.ErrorIs(t, r.RunOnce(r.ctx), c.result)
			r.expect(c.want)
			assert.Equal(t, "the number of polls", r.Iterations(), 1)
		})
	}
}

func TestChecksRunFirstByPriorityThenStartOrder(t *testing.T) {
	r := newRig(t)
	urgent, fed := r.timer(2, r.logs("urgent")), r.timer(2, r.logs("fed"))
	urgent.Start(0)
	started[eddy.Check](r.Loop, -2, r.logs("d", func() { wantState(t, urgent, "stopped and pending") })).Feed()
	started[eddy.Check](r.Loop, 0, r.logs("b", fed.Feed))
	started[eddy.Check](r.Loop, 0, r.logs("c"))
	started[eddy.Check](r.Loop, -1, r.logs("a")).SetPriority(1)
	r.step("a b c d urgent fed")
}

func TestHookStoppedByAnEarlierOneDoesNotRun(t *testing.T) {
	r := newRig(t)
	var second *eddy.Prepare
	prepare(r.Loop, 0, r.logs("first", func() { second.Stop(); second.Start() }))
	second = prepare(r.Loop, 0, r.logs("second"))
	prepare(r.Loop, 0, r.logs("third"))
	r.step("first third")
}

func TestHooksStayPairedAcrossBreaksAndPanics(t *testing.T) {
	for _, culprit := range []string{"p1", "p2", "c1", "c2"} {
		for _, panics := range []bool{false, true} {
			r, armed := newRig(t), true
			logs := func(name string) func() {
				return r.logs(name, func() {
					if name == culprit && armed {
						armed = false
						if panics {
							boom()
						}
						r.Break()
					}
				})
			}
			prepare(r.Loop, 0, logs("p1"))
			prepare(r.Loop, 0, logs("p2"))
			started[eddy.Check](r.Loop, 0, logs("c1"))
			started[eddy.Check](r.Loop, 0, logs("c2"))
			if panics {
				assert.Panics(t, io.ErrNoProgress.Error(), func() { _ = r.RunNoWait() })
			} else {
				assert.ErrorIs(t, r.RunNoWait(), eddy.ErrBreak)
			}
			assert.Equal(t, "the last callback", r.log[len(r.log)-1], culprit)
			r.step("p1 p2 c1 c2 p1 p2 c1 c2")
		}
	}
}

func TestOnlyIdleAndAsyncHooksKeepTheLoopAlive(t *testing.T) {
	r := newRig(t)
	all := everyHook(r.Loop, r.Stop)
	for _, keeper := range []string{"Idle", "Async"} {
		all[keeper].Stop()
	}
	r.run("")
	assert.Equal(t, "the number of polls", r.Iterations(), 0)
	for _, keeper := range []string{"Idle", "Async"} {
		all[keeper].Start()
		r.runTo(eddy.ErrStopped, "")
		all[keeper].Stop()
	}
}

func TestCleanupsRunOnceWhileTheLoopIsUsable(t *testing.T) {
	r := newRig(t)
	r.local("local").Get(r.Loop)
	timer := r.After(time.Second, nothing)
	var first, dropped *eddy.Cleanup
	started[eddy.Cleanup](r.Loop, 0, r.logs("second", func() {
		wantState(t, timer, "active")
		timer.Reset(0)
		assert.Panics(t, "Cleanup.Start: the loop is being cleaned up", first.Start)
		dropped.Stop()
	})).Feed()
	dropped = started[eddy.Cleanup](r.Loop, 0, r.logs("dropped"))
	first = started[eddy.Cleanup](r.Loop, 1, r.logs("first", func() { wantState(t, first, "stopped") }))
	r.post(r.logs("post"))
	assert.OK(t, r.Close())
	assert.OK(t, r.Close())
	r.expect("post first second local")
	wantState(t, timer, "stopped")
}

func TestCleanupThatPanicsDoesNotRunAgain(t *testing.T) {
	r := newRig(t)
	started[eddy.Cleanup](r.Loop, 0, r.logs("a", boom))
	started[eddy.Cleanup](r.Loop, 0, r.logs("b"))
	assert.Panics(t, io.ErrNoProgress.Error(), func() { r.Close() })
	assert.OK(t, r.Close())
	r.expect("a b")
}

func TestReinitCarriesEverythingOverAndLeavesTheOldSetAlone(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	r.watch("io", near, eddy.Read|eddy.Once)
	stopped := r.watch("stopped", r.readable(), eddy.Read)
	r.After(time.Second, r.logsTime("timer"))
	r.timer(0, r.logs("fed")).Feed()
	r.post(r.logs("post"))
	async := started[eddy.Async](r.Loop, 0, r.logs("async"))
	async.Sender().Send()

	old := spyOn(r.Loop)
	old.beforeWait = func(int64) error { return io.ErrClosedPipe }
	assert.OK(t, r.Reinit())
	stopped.Stop()
	far.send("x")
	r.step("fed io:Read async post")
	assert.OK(t, r.RunOnce(r.ctx))
	r.expect("timer@1s")
	assert.Equal(t, "the number of edits to the old set", len(old.calls), 0)

	r.whenAsleep(func() { r.post(r.logs("woken", async.Stop)) })
	r.run("woken")
}

func TestForkWatchersRunOncePerReinitBeforePrepare(t *testing.T) {
	r := newRig(t)
	prepare(r.Loop, 2, r.logs("prepare"))
	started[eddy.Fork](r.Loop, -2, r.logs("fork"))
	r.step("prepare")
	assert.OK(t, r.Reinit())
	assert.OK(t, r.Reinit())
	r.expect("")
	r.run("fork fork prepare")
	r.After(0, r.logs("a", func() { assert.OK(t, r.Reinit()) }))
	r.After(0, r.logs("b"))
	r.run("prepare a b fork prepare")
}

func TestForkWatcherThatReinitialisesDoesNotPreventPolls(t *testing.T) {
	r := newRig(t)
	started[eddy.Fork](r.Loop, 0, r.logs("fork", func() { assert.OK(t, r.Reinit()) }))
	r.watch("io", r.readable(), eddy.Read)
	assert.OK(t, r.Reinit())
	r.step("fork io:Read")
	r.step("fork io:Read")
}

func TestBreakInAForkWatcherComesBeforeAnyPoll(t *testing.T) {
	r := newRig(t)
	started[eddy.Fork](r.Loop, 0, r.logs("a", r.Break))
	started[eddy.Fork](r.Loop, 0, r.logs("b"))
	prepare(r.Loop, 0, r.logs("prepare"))
	started[eddy.Check](r.Loop, 0, r.logs("check"))
	assert.OK(t, r.Reinit())
	r.runTo(eddy.ErrBreak, "a")
	r.run("b prepare check")
}

func TestFailedReinitLeavesTheLoopAsItWas(t *testing.T) {
	r := newRig(t)
	started[eddy.Fork](r.Loop, 0, r.logs("fork"))
	r.watch("io", r.readable(), eddy.Read)
	eddy.FailOpens(r.Loop, func() error { return io.ErrNoProgress })
	assert.ErrorIs(t, r.Reinit(), io.ErrNoProgress)
	r.step("io:Read")
	assert.OK(t, r.Close())
	assert.ErrorIs(t, r.Reinit(), eddy.ErrClosed)
}
