package eddy_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestTimersIgnoreTheWallClock(t *testing.T) {
	r := newRig(t)
	r.After(time.Second, r.logsTime("a", func() { r.clock.StepWall(time.Hour) }))
	r.After(2*time.Second, r.logsTime("b", func() { r.clock.StepWall(-24 * time.Hour) }))
	r.After(3*time.Second, r.logsTime("c"))
	r.run("a@1s b@2s c@3s")
}

func TestTimerIsNotANanosecondEarly(t *testing.T) {
	r := newRig(t)
	r.After(time.Second, r.logs("timer"))
	r.clock.Advance(time.Second - 1)
	r.step("")
	r.clock.Advance(1)
	r.step("timer")
}

func TestTimersAreNeverEarlyOnTheRealClock(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	fired := 0
	for i := range 200 {
		delay, start := time.Duration(i)*77*time.Microsecond, time.Now()
		r.After(delay, func() {
			fired++
			if time.Since(start) < delay {
				t.Errorf("a timer for %v fired early", delay)
			}
		})
	}
	r.run("")
	assert.Equal(t, "the number fired", fired, 200)
}

func TestOneTimerWakesAnIdleLoopAtMostThreeTimes(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	start := time.Now()
	r.After(50*ms, r.logs("timer"))
	r.run("timer")
	assert.Equal(t, "early", time.Since(start) < 50*ms, false)
	r.wantNoSpin(0)
}

func TestDelayCountsFromTheCallAndDeadlineFromLoopTime(t *testing.T) {
	r := newRig(t)
	r.After(0, func() {
		r.clock.Advance(60 * ms)
		r.After(100*ms, r.logsTime("Start"))
		r.timer(0, r.logsTime("Reset")).Reset(100 * ms)
		r.timer(0, r.logsTime("StartAt")).StartAt(r.Now().Add(100 * ms))
		r.timer(0, r.logsTime("ResetAt")).ResetAt(r.Now().Add(100 * ms))
	})
	r.run("StartAt@100ms ResetAt@100ms Start@160ms Reset@160ms")
}

func TestTimersDueTogetherRunByDeadlineThenStartOrder(t *testing.T) {
	r := newRig(t)
	postponed := r.After(1, r.logs("e"))
	r.After(time.Minute, r.logs("f"))
	r.After(time.Second, r.logs("c"))
	r.After(3, r.logs("b"))
	r.After(time.Second, r.logs("d"))
	r.After(2, r.logs("a"))
	postponed.Reset(time.Second)
	r.clock.Advance(time.Hour)
	r.step("a b c d e f")
}

func TestZeroDelayMeansAfterTheNextPoll(t *testing.T) {
	r := newRig(t)
	var w *eddy.Timer
	w = r.After(0, r.logs("timer", func() { w.Start(0) }))
	r.watch("io", r.readable(), eddy.Read)
	r.step("io:Read timer")
	r.step("io:Read timer")
}

func TestSlowCallbackLeavesTicksOnTheGrid(t *testing.T) {
	r := newRig(t)
	var w *eddy.Timer
	w = r.Every(100*ms, r.logsTime("tick", func() {
		wantState(t, w, "active")
		r.clock.Advance(60 * ms)
		assert.Equal(t, "Remaining", w.Remaining(), 40*ms)
		r.After(10*ms, r.logsTime("after"))
	}))
	r.After(290*ms, w.Stop)
	r.run("tick@100ms after@170ms tick@200ms after@270ms")
}

func TestLateTickDoesNotShiftTheNext(t *testing.T) {
	r := newRig(t)
	r.After(350*ms, r.Every(100*ms, r.logsTime("tick")).Stop)
	r.clock.Advance(130 * ms)
	r.run("tick@130ms tick@200ms tick@300ms")
}

func TestRepeatingTimerCanResetAndStopItself(t *testing.T) {
	r := newRig(t)
	var w *eddy.Timer
	w = r.Every(time.Second, r.logsTime("tick", func() {
		switch len(r.log) {
		case 1:
			w.Reset(5 * time.Second)
		case 3:
			w.Stop()
		}
	}))
	r.run("tick@1s tick@6s tick@7s")
}

func TestMissedRepeatsAreNotReplayed(t *testing.T) {
	r := newRig(t)
	r.After(800*ms, r.Every(100*ms, r.logsTime("tick")).Stop)
	r.clock.Advance(550 * ms)
	r.run("tick@550ms tick@650ms tick@750ms")
}

func TestRepeatThatIsMissedExactlyIsNotReplayed(t *testing.T) {
	r := newRig(t)
	r.After(350, r.Every(100, r.logsTime("tick")).Stop)
	r.clock.Advance(200)
	r.run("tick@200ns tick@300ns")
}

func TestStartLeavesAnActiveTimerAlone(t *testing.T) {
	r := newRig(t)
	w := r.After(time.Second, r.logsTime("timer"))
	w.Start(time.Hour)
	w.StartAt(r.Now())
	w.Feed()
	r.run("timer@0s timer@1s")
}

func TestResetReplacesTheDeadline(t *testing.T) {
	r := newRig(t)
	r.After(time.Hour, r.logsTime("sooner")).Reset(time.Second)
	r.After(ms, r.logsTime("later")).Reset(time.Minute)
	r.run("sooner@1s later@1m0s")
}

func TestResetAndAgainCancelAQueuedExpiry(t *testing.T) {
	for name, restart := range map[string]func(*eddy.Timer){
		"Reset":   func(w *eddy.Timer) { w.Reset(time.Minute) },
		"ResetAt": func(w *eddy.Timer) { w.ResetAt(w.Loop().Now().Add(time.Minute)) },
		"Again":   func(w *eddy.Timer) { w.SetRepeat(time.Minute); w.Again(); w.SetRepeat(0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := r.timer(0, r.logsTime("timer"))
			r.After(time.Second, func() {
				wantState(t, w, "stopped and pending")
				restart(w)
			})
			w.Start(time.Second)
			r.run("timer@1m1s")
		})
	}
}

func TestAgainStopsATimerThatDoesNotRepeat(t *testing.T) {
	r := newRig(t)
	w := r.After(time.Second, r.logs("timer"))
	w.Feed()
	w.Again()
	r.run("")
}

func TestNewRepeatWaitsForTheNextExpiry(t *testing.T) {
	r := newRig(t)
	w := r.Every(time.Second, r.logsTime("tick"))
	w.SetRepeat(10 * time.Second)
	r.After(15*time.Second, func() { w.SetRepeat(0) })
	r.run("tick@1s tick@11s tick@21s")
}

func TestRestartTakesTheFullDelay(t *testing.T) {
	r := newRig(t)
	w := r.After(time.Second, r.logsTime("timer"))
	r.clock.Advance(300 * ms)
	assert.Equal(t, "Remaining", w.Remaining(), 700*ms)
	w.Stop()
	assert.Equal(t, "Remaining when stopped", w.Remaining(), 0)
	w.Start(time.Second)
	r.run("timer@1.3s")
	w.Start(time.Second)
	r.clock.Advance(time.Minute)
	assert.Equal(t, "Remaining when overdue", w.Remaining(), 0)
}

func TestAnyDurationWorks(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	r := newRig(t)
	forever, repeating := r.After(math.MaxInt64, r.logs("never")), r.After(0, r.logsTime("zero"))
	repeating.SetRepeat(math.MaxInt64)
	r.After(-1, r.logsTime("negative"))
	r.After(math.MinInt64, r.logsTime("least"))
	r.After(2*century, r.logsTime("far", r.Stop))
	r.runTo(eddy.ErrStopped, fmt.Sprint("least@0s negative@0s zero@0s far@", 2*century))
	wantState(t, forever, "active")
	wantState(t, repeating, "active")
}

func TestFarDeadlinesLetARealLoopSleep(t *testing.T) {
	for _, delay := range []time.Duration{math.MaxInt64, math.MaxInt64 / 2, 1<<32*ms + ms} {
		r := newRealRig(t, eddy.Config{})
		r.After(delay, r.logs("timer"))
		r.whenAsleep(r.Remote().Stop)
		r.runTo(eddy.ErrStopped, "")
		r.wantNoSpin(0)
	}
}

func TestInstantArithmeticSaturates(t *testing.T) {
	const first, last = eddy.Instant(math.MinInt64), eddy.Instant(math.MaxInt64)
	assert.Equal(t, "last+1", last.Add(1), last)
	assert.Equal(t, "first-1", first.Add(-1), first)
	assert.Equal(t, "last-first", last.Sub(first), math.MaxInt64)
	assert.Equal(t, "first-last", first.Sub(last), math.MinInt64)
	assert.Equal(t, "5-7", eddy.Instant(5).Sub(7), -2)
}
