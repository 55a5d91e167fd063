package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestNegativeSettingsAreRefused(t *testing.T) {
	for _, config := range []eddy.Config{
		{Spin: -1}, {MaxPosts: -1}, {MaxBatch: -1}, {CollectIO: -1}, {CollectTimers: -1},
		{Budget: eddy.Budget{Callbacks: -1}}, {Budget: eddy.Budget{Time: -1}},
		{Budget: eddy.Budget{UpTo: eddy.MinPriority - 1}}, {Budget: eddy.Budget{UpTo: eddy.MaxPriority + 1}},
	} {
		if _, err := eddy.New(config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}

func TestIterationAppliesChangesThenQueuesAllThenCallsBack(t *testing.T) {
	r := newRig(t)
	r.post(r.logs("post"))
	timer := r.After(0, r.logs("timer"))
	w := r.watch("io", r.readable(), 0, func() { wantState(t, timer, "stopped and pending") })
	w.Modify(eddy.Read)
	r.step("io:Read timer post")
}

func TestRunReturnsWhenNothingKeepsItAlive(t *testing.T) {
	r := newRig(t)
	r.run("")
	assert.Equal(t, "the number of polls", r.Iterations(), 0)
	r.After(time.Second, r.logs("timer"))
	r.run("timer")
	r.timer(0, r.logs("fed")).Feed()
	r.run("fed")
	r.post(r.logs("post"))
	r.run("post")
}

func TestUnrefWatcherFiresButDoesNotKeepTheLoopAlive(t *testing.T) {
	r := newRig(t)
	tick := r.Every(time.Second, r.logsTime("tick"))
	tick.SetKeepLoopAlive(false)
	tick.SetKeepLoopAlive(false)
	r.run("")
	r.After(2500*ms, r.logs("end"))
	r.run("tick@1s tick@2s end")

	tick.SetKeepLoopAlive(true)
	r.After(time.Second, tick.Stop).SetKeepLoopAlive(false)
	r.run("tick@3s")
}

func TestUnrefWatcherThatStopsItselfLeavesTheCountRight(t *testing.T) {
	r := newRig(t)
	var unref *eddy.Timer
	unref = r.Every(time.Second, r.logs("unref", func() { unref.Stop() }))
	unref.SetKeepLoopAlive(false)
	r.After(time.Minute, r.logs("kept"))
	r.run("unref kept")
}

func TestHoldKeepsTheLoopAliveUntilItsFirstRelease(t *testing.T) {
	r := newRig(t)
	first, second := r.Hold(), r.Hold()
	first()
	first()
	r.whenAsleep(func() { r.post(r.logs("released", second)) })
	r.run("released")
}

func TestRunForeverSleepsOnAnEmptyLoop(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	r.whenAsleep(r.Remote().Stop)
	assert.ErrorIs(t, r.RunForever(r.ctx), eddy.ErrStopped)
	r.wantNoSpin(0)
}

func TestRunOnceOutlastsWakeUpsThatRunNoCallback(t *testing.T) {
	r := newRig(t)
	r.After(time.Second, r.logs("early")).Reset(time.Minute)
	r.After(time.Minute, r.logs("also"))
	r.After(time.Hour, r.logs("late"))
	assert.OK(t, r.RunOnce(r.ctx))
	r.expect("early also")
	assert.Equal(t, "the number of polls", r.Iterations(), 2)
}

func TestRunNoWaitPollsExactlyOnce(t *testing.T) {
	r := newRig(t)
	r.step("")
	r.After(time.Second, r.logs("timer"))
	r.step("")
	r.watch("io", r.readable(), eddy.Read)
	r.step("io:Read")
	assert.Equal(t, "the number of polls", r.Iterations(), 3)
	assert.Equal(t, "the time", r.clock.Elapsed(), 0)
}

func TestStopFinishesTheIteration(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("a", r.Stop))
	r.After(0, r.logs("b"))
	r.After(time.Second, r.logs("c"))
	r.runTo(eddy.ErrStopped, "a b")
	r.run("c")
}

func TestBreakKeepsTheRestQueued(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("a", r.Stop, r.Break))
	b := r.After(0, r.logs("b"))
	r.post(r.logs("c", r.Break))
	r.post(r.logs("d"))
	r.runTo(eddy.ErrBreak, "a")
	wantState(t, b, "stopped and pending")
	r.runTo(eddy.ErrBreak, "b c")
	r.run("d")
}

func TestStopBeforeTheRunIsKeptForOneRun(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("timer"))
	r.Stop()
	r.Stop()
	r.runTo(eddy.ErrStopped, "")
	onOtherGoroutine(r.Remote().Break)
	r.runTo(eddy.ErrBreak, "")
	r.run("timer")
}

func TestStopRacingTheRunAlwaysEndsIt(t *testing.T) {
	for _, spin := range []time.Duration{0, time.Microsecond} {
		loop := newFastLoop(t, eddy.Config{Spin: spin})
		var stoppers sync.WaitGroup
		for _, ctx := range rounds(t, 10_000) {
			stoppers.Go(loop.Remote().Stop)
			if err := loop.RunForever(ctx); !errors.Is(err, eddy.ErrStopped) || ctx.Err() != nil {
				t.Fatal(err, ctx.Err())
			}
		}
		stoppers.Wait()
	}
}

func TestCancellingTheContextEndsTheRun(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(r.ctx)
	r.whenAsleep(cancel)
	assert.ErrorIs(t, r.RunForever(ctx), context.Canceled)
	r.After(0, r.logs("timer"))
	assert.ErrorIs(t, r.Run(ctx), context.Canceled)
	r.expect("")
	r.run("timer")
}

func TestStopAfterADelay(t *testing.T) {
	r := newRig(t)
	r.Every(time.Second, r.logsTime("tick"))
	r.After(2500*ms, r.Stop)
	r.runTo(eddy.ErrStopped, "tick@1s tick@2s")
}

func TestSpinningLoopSeesDescriptorsTimersAndPosts(t *testing.T) {
	r := newRealRig(t, eddy.Config{Spin: time.Hour})
	near, far := socketPair(t)
	release := r.Hold()
	r.watch("io", near, eddy.Read|eddy.Once, func() {
		time.AfterFunc(ms, func() { r.post(r.logs("post", release)) })
	})
	r.After(ms, r.logs("timer", func() { far.send("x") }))
	r.run("timer io:Read post")
}

func TestRunningOrClosingARunningLoopPanics(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	tried := false
	loop.After(0, func() {
		assert.Panics(t, "Loop.RunNoWait: the loop is running", func() { _ = loop.RunNoWait() })
		assert.Panics(t, "Loop.Close: the loop is running", func() { loop.Close() })
		onOtherGoroutine(func() { assert.Panics(t, "Loop.Run: the loop is running", func() { _ = loop.Run(t.Context()) }) })
		tried = true
	})
	assert.OK(t, loop.Run(timeoutContext(t)))
	assert.Equal(t, "tried", tried, true)
}

func TestLoopRunsAgainOnAnotherGoroutine(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	for range 3 {
		r.After(ms, r.logs("timer"))
		onOtherGoroutine(func() { r.run("timer") })
	}
}

func TestLoopTimeDoesNotAdvanceDuringTheCallbacks(t *testing.T) {
	r := newRig(t)
	start := r.Now()
	r.After(time.Second, r.logs("slow", func() { r.clock.Advance(time.Minute) }))
	r.After(time.Second, r.logs("next", func() {
		assert.Equal(t, "Clock", r.Clock().Sub(start), 61*time.Second)
		assert.Equal(t, "Now", r.Now().Sub(start), time.Second)
		assert.Equal(t, "Refresh", r.Refresh().Sub(start), 61*time.Second)
		assert.Equal(t, "Now after Refresh", r.Now().Sub(start), 61*time.Second)
	}))
	r.run("slow next")
	assert.Equal(t, "the number of polls", r.Iterations(), 1)
}

func TestPollFailureIsReturned(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("timer"))
	failure := io.ErrNoProgress
	spyOn(r.Loop).beforeWait = func(int64) error { return failure }
	r.runTo(failure, "")
	failure = nil
	r.run("timer")
}

func boom() { panic(io.ErrNoProgress) }

func TestPanicLeavesTheLoopFitToRun(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("a", boom))
	r.After(0, r.logs("b"))
	r.post(r.logs("c", boom))
	r.post(r.logs("d"))
	for _, want := range []string{"a", "b c"} {
		assert.Panics(t, io.ErrNoProgress.Error(), func() { _ = r.Run(r.ctx) })
		r.expect(want)
	}
	r.run("d")
}

func TestOnPanicRecoversInPlace(t *testing.T) {
	var r *rig
	r = newRigWith(t, eddy.Config{OnPanic: func(err *eddy.PanicError) {
		assert.ErrorIs(t, err, io.ErrNoProgress)
		assert.Equal(t, "the message", err.Error(), "panic: "+io.ErrNoProgress.Error())
		assert.Equal(t, "boom is on the stack", strings.Contains(string(err.Stack), ".boom("), true)
		r.note("recovered")
	}})
	r.After(0, boom)
	r.After(0, r.logs("timer"))
	r.step("recovered timer")
	for _, finish := range []func() error{func() error { return r.Run(r.ctx) }, r.Close} {
		r.post(boom)
		r.post(r.logs("post"))
		assert.OK(t, finish())
		r.expect("recovered post")
	}
}

func TestCloseStopsEverythingAndRunsOnlyPosts(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	first, second := r.watch("first", socket, eddy.Read), r.watch("second", socket, eddy.Write)
	first.SetTimeout(time.Second)
	first.Feed(eddy.Read)
	due, fed, late := r.After(0, r.logs("due")), r.timer(0, r.logs("fed")), r.timer(0, r.logs("late"))
	fed.Feed()
	r.post(r.logs("post", func() { late.Start(0) }))
	assert.OK(t, r.Close())
	r.expect("post")
	for _, w := range []lifecycle{first, second, due, fed, late} {
		wantState(t, w, "stopped")
	}
	if text, _ := socket.receive(); text != "x" {
		t.Error("the caller's descriptor did not survive")
	}
}

func TestClosedLoopRefusesWork(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	w, timer := r.watch("io", socket, eddy.Read), r.After(0, nothing)
	assert.OK(t, r.Close())
	assert.OK(t, r.Close())
	w.Stop()
	timer.Stop()
	r.Stop()
	r.runTo(eddy.ErrClosed, "")
	assert.ErrorIs(t, w.Start(socket.fd, eddy.Read), net.ErrClosed)
	assert.ErrorIs(t, r.Remote().Post(nothing), eddy.ErrClosed)
	assert.ErrorIs(t, r.Remote().Deliver(nothing), eddy.ErrClosed)
	assert.ErrorIs(t, r.Remote().Call(r.ctx, nothing), eddy.ErrClosed)
	assert.Panics(t, "Timer.Start: the loop is closed", func() { timer.Start(0) })
	assert.Panics(t, "IO.Feed: the loop is closed", func() { w.Feed(eddy.Read) })
}

func TestCloseThatPanicsIsFinishedByTheNext(t *testing.T) {
	r := newRig(t)
	r.post(boom)
	r.post(r.logs("post"))
	assert.Panics(t, io.ErrNoProgress.Error(), func() { r.Close() })
	r.runTo(eddy.ErrClosed, "")
	assert.OK(t, r.Close())
	r.expect("post")
}

func TestEveryCallbackHasItsOwnNumber(t *testing.T) {
	r := newRig(t)
	number := func() { r.note(fmt.Sprint(r.Callbacks())) }
	r.After(0, number)
	r.post(number)
	r.post(number)
	r.run("1 2 3")
	r.post(number)
	r.local("local", number).Get(r.Loop)
	assert.OK(t, r.Close())
	r.expect("4 local 5")
}
