package eddy_test

import (
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/assert"
)

func (r *rig) holdClock(at, lasts time.Duration) (release func()) {
	return env.Of(r.Loop).Clock.Hold(int64(r.Now().Add(at)), lasts)
}

func TestHeldClockWaitsForDescriptorsAndPosts(t *testing.T) {
	for _, config := range []eddy.Config{{}, {CollectIO: 2 * time.Hour}} {
		r := newRigWith(t, config)
		near, far := socketPair(t)
		release := r.holdClock(time.Hour, time.Hour)
		r.After(time.Second, r.logsTime("early"))
		r.After(time.Hour, r.logsTime("held"))
		r.once("early@1s")

		sent := make(chan struct{})
		r.whenAsleep(func() {
			defer close(sent)
			far.send("x")
		})
		r.watch("io", near, eddy.Read|eddy.Once)
		r.once("io:Read")
		<-sent
		r.whenAsleep(func() { r.post(r.logsTime("post", release, release)) })
		r.run("post@1s held@1h0m0s")
	}
}

func TestHoldsOnTheClockRunOutInRealTime(t *testing.T) {
	r := newRig(t)
	began := time.Now()
	for i := range 5000 {
		r.holdClock(time.Duration(i), 20*ms)
	}
	r.After(time.Hour, r.logsTime("held"))
	r.run("held@1h0m0s")
	assert.Equal(t, "the holds lasted", time.Since(began) >= 20*ms, true)
}

func TestOtherGoroutinesEndTheWaitForAHeldClock(t *testing.T) {
	r := newRig(t)
	r.whenAsleep(r.holdClock(time.Minute, time.Hour))
	r.After(time.Hour, r.logsTime("released"))
	r.run("released@1h0m0s")

	r.holdClock(time.Minute, time.Hour)
	r.whenAsleep(func() { r.clock.Advance(time.Hour) })
	r.After(time.Hour, r.logsTime("advanced"))
	r.run("advanced@2h0m0s")
}

func TestRealClockIsNotHeld(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	assert.Equal(t, "allocations", testing.AllocsPerRun(10, func() {
		assert.Equal(t, "there is a clock to hold", env.Of(loop).Clock != nil, false)
	}), 0)
}
