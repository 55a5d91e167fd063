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
	r.After(time.Minute, r.stamp("a"))
	r.After(time.Minute, r.stamp("b"))
	r.After(time.Second, r.stamp("soon"))
	r.watch("io", near, eddy.Read|eddy.Once, r.stamp("")).SetTimeout(2 * time.Minute)
	forever := r.After(1<<63-1, r.say("never"))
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
	r.After(time.Second, r.stamp("timer"))
	r.Suspend()
	r.run("timer@1s")
}

func TestSpentBudgetLetsUrgentWorkIn(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Callbacks: 2}})
	near, far := socketPair(t)
	r.watch("urgent", near, eddy.Read|eddy.Once).SetPriority(1)
	r.timer(-1, r.say("low")).Start(0)
	r.After(0, r.say("a", func() { far.send("x") }))
	for _, name := range []string{"b", "c", "d"} {
		r.After(0, r.say(name))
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
		r.After(0, r.say(took.String(), func() { r.clock.Advance(took) }))
	}
	r.step("6ms 4ms")
	r.step("1s")
	r.step("0s 0s 0s")
	r.step("1ms")
}

func TestPrioritiesAboveTheThresholdAreExempt(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Callbacks: 1, UpTo: -1}})
	started[eddy.Check](r.Loop, -2, r.say("check"))
	late := r.timer(0, r.say("late"))
	r.After(0, r.say("a"))
	r.After(0, r.say("b"))
	r.timer(-1, r.say("c", late.Feed)).Start(0)
	r.timer(-1, r.say("d")).Start(0)
	r.step("check a b c late")
	r.step("check d")
}

func TestPostsAndPanicsCountAgainstTheBudget(t *testing.T) {
	r := newRigWith(t, eddy.Config{Budget: eddy.Budget{Callbacks: 2}, OnPanic: func(*eddy.PanicError) {}})
	r.After(0, r.say("timer", boom))
	for _, name := range []string{"a", "b", "c", "d"} {
		r.post(r.say(name))
	}
	r.step("timer a")
	r.step("b c")
	r.step("d")
}

func TestCollectIOSpacesPollsButDelaysNoTimer(t *testing.T) {
	r := newRigWith(t, eddy.Config{CollectIO: 10 * ms})
	w := r.watch("io", r.readable(), eddy.Read, r.stamp(""))
	r.After(25*ms, r.stamp("timer", w.Stop)).SetPriority(1)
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

	patient := newRealRig(t, eddy.Config{CollectIO: time.Hour})
	patient.After(ms, patient.say("timer"))
	patient.run("timer")
}

func TestCollectTimersBatchesTimersButDelaysNoIO(t *testing.T) {
	r := newRigWith(t, eddy.Config{CollectTimers: 10 * ms})
	r.After(ms, r.stamp("a"))
	r.After(9*ms, r.stamp("b"))
	r.After(11*ms, r.stamp("c", r.timer(0, r.stamp("fed")).Feed))
	r.After(time.Second, r.stamp("d"))
	r.watch("io", r.readable(), eddy.Read|eddy.Once, r.stamp(""))
	r.run("io:Read @0s a@10ms b@10ms c@20ms fed@20ms d@1s")
}
