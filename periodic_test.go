package eddy_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// midnight is where a virtual wall clock starts.
var midnight = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// periodic starts a watcher that logs the wall clock or "failed", and then does the rest.
func (r *rig) periodic(s eddy.Schedule, rest ...func(*eddy.Periodic)) *eddy.Periodic {
	w := new(eddy.Periodic)
	w.Init(r.Loop, func(err error) {
		if err != nil {
			r.note("failed")
			return
		}
		r.note(r.WallClock().Format("15:04:05.999999999"))
		for _, fn := range rest {
			fn(w)
		}
	})
	w.Start(s)
	return w
}

func TestAbsolutePeriodicFiresOnce(t *testing.T) {
	r := newRig(t)
	r.periodic(eddy.Schedule{At: midnight.Add(90*time.Minute + 1)}, func(w *eddy.Periodic) {
		wantState(t, w, "stopped")
		assert.Equal(t, "Next", w.Next(), time.Time{})
	})
	r.run("01:30:00.000000001")
	for _, past := range []time.Time{r.WallClock(), midnight, {}} {
		r.periodic(eddy.Schedule{At: past})
		r.expect("")
		r.step("01:30:00.000000001")
	}
}

func TestIntervalKeepsThePhaseOfItsOffset(t *testing.T) {
	for _, years := range []int{0, 1, -30, 5000, -5000} {
		r := newRig(t)
		r.periodic(eddy.Schedule{At: midnight.Add(5*time.Minute).AddDate(years, 0, 0), Every: 20 * time.Minute})
		r.runFor(time.Hour, "00:05:00 00:25:00 00:45:00")
	}
	r := newRig(t)
	r.periodic(eddy.Schedule{Every: time.Hour})
	r.periodic(eddy.Schedule{At: midnight.Add(time.Hour), Every: 47 * time.Minute})
	r.runFor(2*time.Hour, "00:13:00 01:00:00 01:00:00 01:47:00 02:00:00")
}

func TestMissedOccurrencesCollapse(t *testing.T) {
	r := newRig(t)
	r.periodic(eddy.Schedule{Every: time.Minute})
	r.clock.Advance(330 * time.Second)
	r.runFor(time.Minute, "00:05:30 00:06:00")
}

func TestPeriodicsDueTogetherRunByTimeThenStartOrder(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	var got, want [][2]int
	var dropped []*eddy.Periodic
	for i := range 500 {
		w, second := new(eddy.Periodic), random.IntN(50)
		w.Init(r.Loop, func(error) { got = append(got, [2]int{second, i}) })
		w.Start(eddy.Schedule{At: midnight.Add(time.Duration(second) * time.Second)})
		if random.IntN(3) == 0 {
			dropped = append(dropped, w)
		} else {
			want = append(want, [2]int{second, i})
		}
	}
	for _, w := range dropped {
		w.Stop()
	}
	r.clock.Advance(time.Minute)
	r.step("")
	slices.SortStableFunc(want, func(a, b [2]int) int { return a[0] - b[0] })
	assert.Equal(t, "in order", slices.Equal(got, want), true)
}

func TestScheduleFunctionIsAskedAtStartBeforeCallbacksAndAfterJumps(t *testing.T) {
	r := newRig(t)
	r.periodic(eddy.Schedule{At: midnight, Every: time.Second, Func: func(now time.Time) time.Time {
		r.note("asked@" + now.Format("15:04"))
		return now.Add(10 * time.Minute)
	}})
	r.expect("asked@00:00")
	r.runFor(15*time.Minute, "asked@00:10 00:10:00")
	r.clock.StepWall(time.Hour)
	r.runFor(15*time.Minute, "asked@01:15 asked@01:25 01:25:00")
}

func TestScheduleThatLooksBackStopsTheWatcher(t *testing.T) {
	r := newRig(t)
	stuck := eddy.Schedule{Func: func(time.Time) time.Time { return midnight.Add(time.Minute) }}
	w := r.periodic(stuck)
	r.run("00:01:00 failed")
	w.Start(stuck)
	wantState(t, w, "stopped and pending")
	r.run("failed")

	w.Start(stuck)
	w.Start(eddy.Schedule{At: midnight.Add(time.Hour)})
	r.run("01:00:00")
}

func TestScheduleThatPanicsLeavesTheOthersRunning(t *testing.T) {
	r := newRig(t)
	asked := 0
	culprit := r.periodic(eddy.Schedule{Func: func(now time.Time) time.Time {
		asked++
		if asked > 1 {
			boom()
		}
		return now.Add(time.Minute)
	}})
	r.periodic(eddy.Schedule{Every: time.Minute})
	assert.Panics(t, io.ErrNoProgress.Error(), func() { _ = r.Run(r.ctx) })
	r.runFor(time.Minute, "00:01:00 00:01:00 00:02:00")
	wantState(t, culprit, "stopped")
}

func TestJumpRecomputesRepeatingSchedulesOnly(t *testing.T) {
	hourly, absolute := eddy.Schedule{Every: time.Hour}, eddy.Schedule{At: midnight.Add(time.Hour)}
	for name, c := range map[string]struct {
		schedule eddy.Schedule
		step     time.Duration
		want     string
	}{
		"repeating, forward":     {hourly, 3 * time.Hour, "04:00:00"},
		"repeating, back":        {hourly, -3 * time.Hour, "22:00:00"},
		"repeating, by a second": {hourly, time.Second, "02:00:00"},
		"repeating, by less":     {hourly, 900 * ms, "01:00:00.4"},
		"absolute, forward":      {absolute, 3 * time.Hour, "03:59:59.5"},
		"absolute, back":         {absolute, -3 * time.Hour, "01:00:00"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.periodic(c.schedule, (*eddy.Periodic).Stop)
			r.After(time.Hour-500*ms, func() { r.clock.StepWall(c.step) })
			r.run(c.want)
		})
	}
}

func TestJumpWhileAsleepIsNoticedWithinAMinute(t *testing.T) {
	r := newRig(t)
	r.periodic(eddy.Schedule{At: midnight.Add(5 * time.Hour)})
	step := 6 * time.Hour
	spyOn(r.Loop).beforeWait = func(int64) error {
		r.clock.StepWall(step)
		step = 0
		return nil
	}
	r.run("06:01:00")
}

func TestWatcherStartedAfterAJumpMissesNothing(t *testing.T) {
	r := newRig(t)
	r.periodic(eddy.Schedule{Every: 24 * time.Hour})
	r.clock.StepWall(time.Hour)
	r.periodic(eddy.Schedule{Every: time.Second})
	r.clock.Advance(time.Second)
	r.step("01:00:01")
}

func TestScheduleEditsWaitForTheNextFiringOrAReset(t *testing.T) {
	r := newRig(t)
	w := r.periodic(eddy.Schedule{Every: 10 * time.Minute}, func(w *eddy.Periodic) { r.note(w.Next().Format("(15:04)")) })
	w.Start(eddy.Schedule{Every: time.Second})
	w.SetSchedule(eddy.Schedule{Every: time.Hour})
	assert.Equal(t, "Next", w.Next(), midnight.Add(10*time.Minute))
	r.runFor(time.Hour, "00:10:00 (01:00) 01:00:00 (02:00)")
	w.Feed()
	w.Reset(eddy.Schedule{Every: time.Minute})
	r.runFor(time.Minute, "01:01:00 (01:02)")
	w.SetSchedule(eddy.Schedule{})
	w.Feed()
	r.run("01:01:00 (01:02) 01:02:00 (00:00)")
	assert.Panics(t, "Periodic.Start: Schedule.Every must not be negative", func() { w.Start(eddy.Schedule{Every: -1}) })

	w.Start(eddy.Schedule{Every: time.Hour})
	assert.OK(t, r.Close())
	wantState(t, w, "stopped")
}

func TestPeriodicFollowsTheRealWallClock(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	at := time.Now().Add(20 * ms).Round(0)
	var w eddy.Periodic
	w.Init(r.Loop, func(error) {
		r.note("fired")
		assert.Equal(t, "early", time.Now().Before(at), false)
	})
	w.Start(eddy.Schedule{At: at})
	r.run("fired")
}
