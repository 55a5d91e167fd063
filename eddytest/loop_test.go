package eddytest_test

import (
	"math"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
)

func run(t *testing.T, loop *eddy.Loop) {
	t.Helper()
	if err := loop.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestAnHourOfTimersRunsExactlyOnTime(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{Spin: time.Second})
	var ticks time.Duration
	ticker := loop.Every(time.Second, func() {
		if ticks++; clock.Elapsed() != ticks*time.Second {
			t.Fatalf("tick %d came at %v", ticks, clock.Elapsed())
		}
	})
	loop.After(time.Hour+1, ticker.Stop)
	run(t, loop)
	if ticks != 3600 {
		t.Errorf("%d ticks", ticks)
	}
}

func TestTimeStandsStillWhilePostsWait(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	timeout := loop.After(time.Second, func() { t.Error("timed out") })
	if err := loop.Remote().Post(timeout.Stop); err != nil {
		t.Fatal(err)
	}
	run(t, loop)
	if clock.Elapsed() != 0 {
		t.Errorf("%v passed", clock.Elapsed())
	}
}

func TestWithNoDeadlineTheLoopBlocks(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{Spin: time.Second})
	endless := loop.After(math.MaxInt64, func() { t.Error("never came") })
	time.AfterFunc(20*time.Millisecond, func() { _ = loop.Remote().Post(endless.Stop) })
	run(t, loop)
	if loop.Iterations() > 3 || clock.Elapsed() != 0 {
		t.Errorf("%d iterations, and %v passed", loop.Iterations(), clock.Elapsed())
	}
}

func TestAdvanceRunsNoCallbacks(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	var firedAt time.Duration
	loop.After(time.Second, func() { firedAt = clock.Elapsed() })
	if clock.Advance(time.Minute); firedAt != 0 {
		t.Error("fired inside Advance")
	}
	if run(t, loop); firedAt != time.Minute {
		t.Errorf("fired at %v", firedAt)
	}
}

func TestTimeNeverGoesBack(t *testing.T) {
	_, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	clock.Advance(math.MaxInt64)
	end := clock.Elapsed()
	if clock.Advance(math.MaxInt64); end <= 0 || clock.Elapsed() != end {
		t.Errorf("time went from %v to %v", end, clock.Elapsed())
	}
	defer func() {
		if recover() == nil {
			t.Error("a negative advance did not panic")
		}
	}()
	clock.Advance(-1)
}

func TestWallClockFollowsTimeAndSteps(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	clock.Advance(time.Second)
	clock.StepWall(-time.Hour)
	loop.After(time.Minute, func() {})
	run(t, loop)
	if wall := clock.Wall().Format(time.RFC3339); wall != "1999-12-31T23:01:01Z" || clock.Elapsed() != 61*time.Second {
		t.Errorf("it is %s after %v", wall, clock.Elapsed())
	}
}

// The first loop's new descriptors are still open when the second loop closes.
func TestLoopsOfOneTestShareAClockAndALeakCheck(t *testing.T) {
	first, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	second := clock.NewLoop(t, eddy.Config{})
	if err := first.Reinit(); err != nil {
		t.Fatal(err)
	}
	second.After(time.Hour, func() {})
	if run(t, second); first.Clock() != second.Clock() || !first.WallClock().Equal(clock.Wall()) || clock.Elapsed() != time.Hour {
		t.Errorf("after %v the loops read %v and %v", clock.Elapsed(), first.Clock(), second.Clock())
	}
}
