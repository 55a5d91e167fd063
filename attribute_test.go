package eddy_test

import (
	"context"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

const dawdle = "eddy_test.(*rig).dawdle"

func (r *rig) dawdleBriefly()        { r.clock.Advance(20 * ms) }
func (r *rig) dawdleOver(int, error) { r.dawdle() }

// callAsLayer calls the program's functions, after a second of work of its own.
func (r *rig) callAsLayer(functions ...func()) {
	r.clock.Advance(time.Second)
	for _, fn := range functions {
		eddy.Attribute(r.Loop, fn)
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
	r.After(0, func() { eddy.Attribute(r.Loop, nothing) })
	r.After(0, r.dawdle)
	r.run("")
	assert.Equal(t, "the name", meter.Read().SlowestCallback, dawdle)
	assert.Panics(t, "Attribute: fn must be a function", func() { eddy.Attribute(r.Loop, 1) })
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

func TestAttributeAllocatesNothing(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	for range 2 {
		assert.Equal(t, "allocations", testing.AllocsPerRun(100, func() {
			calls := 0
			fn := func() { calls++ }
			eddy.Attribute(loop, fn)
			fn()
		}), 0)
		loop.Meter()
	}
}
