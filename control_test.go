package eddy_test

import (
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestResumePostponesTimersAndTimeouts(t *testing.T) {
	r := newRig(t)
	near, _ := socketPair(t)
	r.After(time.Minute, r.logsTime("a"))
	r.After(time.Minute, r.logsTime("b"))
	r.After(time.Second, r.logsTime("soon"))
	r.watch("io", near, eddy.Read|eddy.Once, r.logsTime("")).SetTimeout(2 * time.Minute)
	forever := r.After(1<<63-1, r.logs("never"))
	forever.SetKeepLoopAlive(false)
	r.Resume()
	r.Suspend()
	r.clock.Advance(time.Hour)
	r.Suspend()
	r.Resume()
	r.Resume()
	r.run("soon@1h0m1s a@1h1m0s b@1h1m0s io:Timeout @1h2m0s")
	wantState(t, forever, "active")
}

func TestPostponedAddsUpTheSuspensions(t *testing.T) {
	r := newRig(t)
	for i := range time.Duration(3) {
		r.clock.Advance(time.Minute)
		r.Suspend()
		r.clock.Advance(time.Hour)
		assert.Equal(t, "Postponed", r.Postponed(), i*time.Hour)
		r.Resume()
	}
}

func TestResumeSkipsTheOccurrencesInBetween(t *testing.T) {
	r := newRig(t)
	w := r.periodic(eddy.Schedule{Every: time.Hour})
	r.periodic(eddy.Schedule{At: midnight.Add(time.Hour)})
	r.Suspend()
	r.clock.Advance(150 * time.Minute)
	r.Resume()
	r.expect("")
	assert.Equal(t, "Next", w.Next(), midnight.Add(3*time.Hour))
	r.runFor(time.Hour, "02:30:00 03:00:00")
}

func TestSuspendAloneChangesNothing(t *testing.T) {
	r := newRig(t)
	r.After(time.Second, r.logsTime("timer"))
	r.Suspend()
	r.run("timer@1s")
}

func TestSpentBudgetLetsUrgentWorkIn(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Callbacks: 2}})
	near, far := socketPair(t)
	r.watch("urgent", near, eddy.Read|eddy.Once).SetPriority(1)
	r.timer(-1, r.logs("low")).Start(0)
	r.After(0, r.logs("a", func() { far.send("x") }))
	for _, name := range []string{"b", "c", "d"} {
		r.After(0, r.logs(name))
	}
	r.After(time.Hour, nothing)
	r.once("a b")
	r.once("urgent:Read c d")
	r.once("low")
	assert.Equal(t, "the time", r.clock.Elapsed(), 0)
}

func TestTimeBudgetCountsFromThePoll(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Time: 10 * ms, Callbacks: 3}})
	for _, took := range []time.Duration{6 * ms, 4 * ms, time.Second, 0, 0, 0, ms} {
		r.After(0, r.logs(took.String(), func() { r.clock.Advance(took) }))
	}
	r.step("6ms 4ms")
	r.step("1s")
	r.step("0s 0s 0s")
	r.step("1ms")
}

func TestPrioritiesAboveTheThresholdAreExempt(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Callbacks: 1, UpTo: -1}})
	started[eddy.Check](r.Loop, -2, r.logs("check"))
	late := r.timer(0, r.logs("late"))
	r.After(0, r.logs("a"))
	r.After(0, r.logs("b"))
	r.timer(-1, r.logs("c", late.Feed)).Start(0)
	r.timer(-1, r.logs("d")).Start(0)
	r.step("check a b c late")
	r.step("check d")
}

func TestPostsAndPanicsCountAgainstTheBudget(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Callbacks: 2}, OnPanic: func(*eddy.PanicError) {}})
	r.After(0, r.logs("timer", boom))
	for _, name := range []string{"a", "b", "c", "d"} {
		r.post(r.logs(name))
	}
	r.step("timer a")
	r.step("b c")
	r.step("d")
}

func TestCollectIOSpacesPollsButDelaysNoTimer(t *testing.T) {
	r := newRigWith(t, eddy.Config{CollectIO: 10 * ms})
	w := r.watch("io", r.readable(), eddy.Read, r.logsTime(""))
	r.After(25*ms, r.logsTime("timer", w.Stop)).SetPriority(1)
	r.run("io:Read @10ms io:Read @20ms timer@25ms")
}

func TestCollectIOSpacesRealPolls(t *testing.T) {
	r := newRealRig(t, eddy.Config{CollectIO: 2 * ms})
	last := r.Now()
	r.watch("io", r.readable(), eddy.Read, func() {
		if gap := r.Now().Sub(last); gap < 2*ms {
			t.Errorf("two polls were %v apart", gap)
		}
		last = r.Now()
	})
	for range 5 {
		r.once("io:Read")
	}

	timeoutContext := newRealRig(t, eddy.Config{CollectIO: time.Hour})
	timeoutContext.After(ms, timeoutContext.logs("timer"))
	timeoutContext.run("timer")
}

func TestCollectTimersBatchesTimersButDelaysNoIO(t *testing.T) {
	r := newRigWith(t, eddy.Config{CollectTimers: 10 * ms})
	r.After(ms, r.logsTime("a"))
	r.After(9*ms, r.logsTime("b"))
	r.After(11*ms, r.logsTime("c", r.timer(0, r.logsTime("fed")).Feed))
	r.After(time.Second, r.logsTime("d"))
	r.watch("io", r.readable(), eddy.Read|eddy.Once, r.logsTime(""))
	r.run("io:Read @0s a@10ms b@10ms c@20ms fed@20ms d@1s")
}
