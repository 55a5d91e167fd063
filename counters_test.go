package eddy_test

import (
	"context"
	"encoding/json"
	"expvar"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func (r *rig) dawdle() { r.clock.Advance(30 * ms) }

func TestMeterSplitsTimeAndNamesTheSlowestCallback(t *testing.T) {
	r := newRig(t)
	meter := r.Meter()
	assert.Equal(t, "the meter the second time", r.Meter(), meter)
	r.After(time.Second, func() { r.clock.Advance(10 * ms) })
	r.After(time.Second, r.dawdle)
	for range 2 { // together they are the slowest
		r.post(func() { r.clock.Advance(20 * ms) })
	}
	r.run("")
	r.clock.Advance(time.Hour)
	assert.OK(t, r.Close())
	assert.Equal(t, "the counters", meter.Read(), eddy.Counters{
		Iterations: 2, Callbacks: 4, Waiting: 960 * ms, Working: 80 * ms,
		Slowest: 30 * ms, SlowestCallback: "eddy_test.(*rig).dawdle",
	})
}

func TestMeterCountsWatchersAndPosts(t *testing.T) {
	r := newRig(t)
	release := r.Hold()
	r.After(time.Hour, nothing)
	r.After(time.Hour, nothing).SetKeepLoopAlive(false)
	r.watch("io", r.readable(), eddy.Read)
	r.After(0, nothing)
	r.post(release)
	r.post(nothing)
	meter := r.Meter()
	assert.Equal(t, "before the run", meter.Read(), eddy.Counters{Active: 4, Posts: 2})
	started[eddy.Check](r.Loop, 0, func() {
		assert.Equal(t, "after the poll", meter.Read(), eddy.Counters{Iterations: 1, Active: 4, Pending: 2, Posts: 2})
	})
	r.step("io:Read")
	assert.Equal(t, "after the run", meter.Read(), eddy.Counters{Iterations: 1, Callbacks: 5, Active: 4})
}

func TestMeterShowsALoopThatIsStuck(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("stuck", func() {
		meter := r.Meter()
		r.clock.Advance(time.Minute)
		onOtherGoroutine(func() { assert.Equal(t, "Working", meter.Read().Working, time.Minute) })
	}))
	r.run("stuck")
}

func TestMeterCanBeReadWhileTheLoopRuns(t *testing.T) {
	loop, ctx := newFastLoop(t, eddy.Config{}), timeoutContext(t)
	meter := loop.Meter()
	loop.Every(ms/10, nothing)
	go func() {
		defer loop.Remote().Stop()
		for last := meter.Read(); last.Iterations < 10 && ctx.Err() == nil; time.Sleep(ms / 10) {
			c := meter.Read()
			if c.Iterations < last.Iterations || c.Waiting < last.Waiting || c.Working < last.Working {
				t.Errorf("%+v came after %+v", c, last)
			}
			last = c
		}
	}()
	assert.ErrorIs(t, loop.Run(ctx), eddy.ErrStopped)
}

func TestMeterDropsIntoExpvar(t *testing.T) {
	r := newRig(t)
	var vars expvar.Map
	vars.Set("loop", r.Meter())
	r.Every(time.Second, r.dawdle)
	r.once("")
	r.timer(0, nothing).Feed()
	r.step("")
	r.post(nothing)
	want, err := json.Marshal(r.Meter().Read())
	assert.OK(t, err)
	assert.Equal(t, "the variables", vars.String(), `{"loop": `+string(want)+`}`)
}

func TestEveryHookIsListedByKindAndCallback(t *testing.T) {
	r := newRig(t)
	for name, w := range everyHook(r.Loop, nothing) {
		listed := slices.ContainsFunc(r.Watchers(), func(info eddy.WatcherInfo) bool {
			return info.What == strings.ToLower(name) && strings.HasPrefix(info.Func, "eddy_test.")
		})
		assert.Equal(t, name+" is listed", listed, true)
		w.Stop()
	}
	assert.Equal(t, "the number left", len(r.Watchers()), 0)
}

func holdOn(loop *eddy.Loop) (release func()) { return loop.Hold() }

func TestWatchersSayWhyTheLoopDoesNotExit(t *testing.T) {
	r := newRig(t)
	near, _ := socketPair(t)
	r.watch("io", near, eddy.Read).SetTimeout(time.Hour)
	r.Every(time.Second, nothing)
	r.After(time.Minute, r.dawdle).SetKeepLoopAlive(false)
	r.timer(0, nothing).Feed()
	r.periodic(eddy.Schedule{Every: time.Hour})
	started[eddy.Async](r.Loop, 0, nothing).Feed()
	started[eddy.Cleanup](r.Loop, 0, nothing)
	holdOn(r.Loop)
	holdOn(r.Loop)()
	r.post(nothing)

	var got strings.Builder
	for _, w := range r.Watchers() {
		got.WriteString("\n" + w.String())
	}
	incidental := regexp.MustCompile(`:\d+\)|\d+ for|eddy_test\.\S*func\d+`)
	assert.Equal(t, "the listing", incidental.ReplaceAllString(got.String(), "…"), `
async, pending: eddy_test.nothing (helpers_test.go…
descriptor … Read: … (helpers_test.go…
hold: eddy_test.holdOn (counters_test.go…
inactive timer, pending: eddy_test.nothing (helpers_test.go…
periodic due at 2000-01-01T01:00:00Z: … (periodic_test.go…
posts (1), pending
timer due in 1s, then every 1s: eddy_test.nothing (helpers_test.go…
cleanup, not keeping the loop alive: eddy_test.nothing (helpers_test.go…
timer due in 1m0s, not keeping the loop alive: eddy_test.(*rig).dawdle`)

	assert.OK(t, r.Close())
	assert.Equal(t, "the number after Close", len(r.Watchers()), 0)
}

const dawdle = "eddy_test.(*rig).dawdle"

func (r *rig) dawdleBriefly()        { r.clock.Advance(20 * ms) }
func (r *rig) dawdleOver(int, error) { r.dawdle() }

// callAsLayer calls the program's functions, after a second of work of its own.
func (r *rig) callAsLayer(functions ...func()) {
	r.clock.Advance(time.Second)
	for _, fn := range functions {
		eddy.MeterAs(r.Loop, fn)
		fn()
	}
}

func TestMeterNamesTheFunctionWithTheLongestShare(t *testing.T) {
	r := newRig(t)
	meter := r.Meter()
	r.After(0, func() { r.callAsLayer(r.dawdleBriefly, r.dawdle, r.dawdleBriefly) })
	r.run("")
	assert.Equal(t, "the name", meter.Read().SlowestCallback, dawdle)
	assert.Equal(t, "the time", meter.Read().Slowest, 1070*ms)

	r.post(func() { r.callAsLayer(r.dawdle, r.dawdleBriefly, r.dawdleBriefly, r.dawdleBriefly) })
	r.run("")
	assert.Equal(t, "the name after consecutive shares", meter.Read().SlowestCallback, dawdle+"Briefly")
}

func TestSharesEndWithTheirCallback(t *testing.T) {
	r := newRig(t)
	meter := r.Meter()
	r.After(0, func() { eddy.MeterAs(r.Loop, nothing) })
	r.After(0, r.dawdle)
	r.run("")
	assert.Equal(t, "the name", meter.Read().SlowestCallback, dawdle)
	assert.Panics(t, "MeterAs: fn must be a function", func() { eddy.MeterAs(r.Loop, 1) })
}

func TestMeterNamesNoWrapper(t *testing.T) {
	for name, test := range map[string]func(*rig) (want string){
		"Call": func(r *rig) string {
			release := r.Hold()
			go func() {
				assert.ErrorIs(r.t, r.Remote().Call(r.ctx, r.dawdle), nil)
				r.post(release)
			}()
			return dawdle
		},
		"Submit": func(r *rig) string {
			pool, err := eddy.NewPool(eddy.PoolConfig{})
			assert.OK(r.t, err)
			assert.OK(r.t, eddy.Submit(r.ctx, r.Loop, pool, func(context.Context) (int, error) { return 0, nil }, r.dawdleOver))
			return dawdle + "Over"
		},
		"Embed": func(r *rig) string {
			needEmbeddable(r.t)
			inner := r.clock.NewLoop(r.t, eddy.Config{Require: eddy.Embeddable})
			w := embed(r.t, r.Loop, inner, nil)
			inner.After(0, r.dawdle)
			inner.After(0, w.Stop)
			return dawdle
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			meter, want := r.Meter(), test(r)
			r.run("")
			assert.Equal(t, "the name", meter.Read().SlowestCallback, want)
		})
	}
}

func TestMeterAsAllocatesNothing(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	for range 2 {
		assert.Equal(t, "allocations", testing.AllocsPerRun(100, func() {
			calls := 0
			fn := func() { calls++ }
			eddy.MeterAs(loop, fn)
			fn()
		}), 0)
		loop.Meter()
	}
}
