package eddy_test

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
)

func needEmbeddable(t *testing.T) {
	if !slices.ContainsFunc(eddy.Backends(), func(b eddy.Backend) bool { return b.Features&eddy.Embeddable != 0 }) {
		t.Skip("no backend of this system can be embedded")
	}
}

// embeddable returns a loop on the rig's clock, whatever backend the rig itself is on.
func (r *rig) embeddable() *eddy.Loop { return r.embeddableOn("") }

// nestable returns two on the system's own backend. Kernels limit how deep their sets nest, and a
// stand-in for another system's takes two levels.
func (r *rig) nestable() (middle, inner *eddy.Loop) {
	best := eddy.Backends()[0].Name
	return r.embeddableOn(best), r.embeddableOn(best)
}

func (r *rig) embeddableOn(backend string) *eddy.Loop {
	needEmbeddable(r.t)
	config := eddy.Config{Backend: backend, Require: eddy.Embeddable}
	if r.clock == nil {
		return eddytest.NewLoop(r.t, config)
	}
	return r.clock.NewLoop(r.t, config)
}

func embed(t *testing.T, outer, inner *eddy.Loop, callback func()) *eddy.Embed {
	w := new(eddy.Embed)
	w.Init(outer, callback)
	assert.OK(t, w.Start(inner))
	return w
}

// watchIn starts a one-shot reader on another loop than the rig's.
func (r *rig) watchIn(loop *eddy.Loop, e *end) *eddy.IO {
	w := new(eddy.IO)
	w.Init(loop, func(eddy.Events) { r.note("inner") })
	assert.OK(r.t, w.Start(e.fd, eddy.Read|eddy.Once))
	return w
}

func TestEmbeddedLoopIsSweptWhenItHasIO(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	near, far := socketPair(t)
	r.watchIn(inner, near)
	embed(t, r.Loop, inner, nil).SetPriority(1)
	r.wantSleep()
	assert.Equal(t, "the number of sweeps", inner.Iterations(), 0)
	far.send("x")
	r.watch("outer", r.readable(), eddy.Read|eddy.Once)
	r.once("inner outer:Read")
	r.wantSleep()
	assert.Equal(t, "the number of sweeps", inner.Iterations(), 1)
}

func TestEmbedCallbackRepeatsUntilItSweeps(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, r.logs("ready"))
	for _, cause := range []func(){
		func() { r.watchIn(inner, r.readable()) },
		func() { inner.After(time.Second, r.logs("inner")) },
		func() { assert.OK(t, inner.Remote().Post(r.logs("inner"))) },
	} {
		cause()
		r.once("ready")
		r.once("ready")
		assert.OK(t, w.Sweep())
		r.expect("inner")
		r.wantSleep()
	}
}

func TestInnerChangesTakeEffectBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil)
	w := r.watchIn(inner, r.readable())
	w.Modify(0)
	r.wantSleep()
	prepare(r.Loop, 0, func() { w.Modify(eddy.Read) })
	r.once("inner")
}

func TestChangesTwoLoopsDownTakeEffectBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	middle, inner := r.nestable()
	embed(t, r.Loop, middle, nil)
	embed(t, middle, inner, nil)
	near, far := socketPair(t)
	w := r.watchIn(inner, near)
	w.Modify(0)
	assert.OK(t, inner.RunNoWait())
	far.send("x")
	r.wantSleep()
	w.Modify(eddy.Read)
	r.runFor(time.Hour, "inner")
}

func TestInnerPrepareWatchersRunBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	prepare(inner, 0, r.logsTime("flush"))
	embed(t, r.Loop, inner, nil)
	inner.After(time.Second, r.logs("write"))
	r.After(time.Hour, r.Stop)
	r.runTo(eddy.ErrStopped, "flush@0s flush@1s write flush@1s")
}

func TestInnerPrepareWatcherStartedFromOutsideRunsBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil)
	r.After(time.Second, func() { prepare(inner, 0, r.logsTime("flush")) })
	r.runFor(time.Hour, "flush@1s")
}

func TestInnerDeadlinesWakeTheOuterLoop(t *testing.T) {
	r := newRig(t)
	middle, inner := r.nestable()
	w := embed(t, r.Loop, middle, nil)
	embed(t, middle, inner, nil)
	inner.After(time.Second, r.logsTime("inner"))
	r.After(2*time.Second, r.logsTime("outer"))
	var periodic eddy.Periodic
	periodic.Init(middle, func(error) { r.logsTime("middle", w.Stop)() })
	periodic.Start(eddy.Schedule{Every: time.Hour})
	r.run("inner@1s outer@2s middle@1h0m0s")
}

func TestInnerTimersAndPostsWakeARealLoop(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	middle, inner := r.nestable()
	embed(t, r.Loop, middle, nil)
	embed(t, middle, inner, nil)
	inner.After(5*ms, r.logs("timer"))
	r.once("timer")
	r.wantNoSpin(0)
	r.whenAsleep(func() { _ = inner.Remote().Post(r.logs("post")) })
	r.once("post")
}

func TestReinitReachesTheInnerLoop(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil)
	started[eddy.Fork](inner, 0, r.logs("fork"))
	for _, loop := range []*eddy.Loop{r.Loop, inner} {
		near, far := socketPair(t)
		r.watchIn(inner, near)
		assert.OK(t, loop.Reinit())
		r.once("fork")
		r.wantSleep()
		far.send("x")
		r.once("inner")
	}
}

func TestEmbedStopsWhenTheInnerLoopEnds(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, nil)
	inner.After(time.Second, r.logs("inner", inner.Stop))
	r.run("inner")
	assert.ErrorIs(t, w.Err(), eddy.ErrStopped)

	w.Init(r.Loop, r.logs("told"))
	assert.OK(t, w.Start(inner))
	assert.OK(t, w.Err())
	assert.OK(t, inner.Close())
	r.run("told")
	assert.ErrorIs(t, w.Sweep(), eddy.ErrClosed)
	assert.ErrorIs(t, w.Start(inner), eddy.ErrClosed)
}

func TestInnerPollFailureIsKept(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, nothing)
	spyOn(inner).beforeWait = func(int64) error { return io.ErrNoProgress }
	assert.ErrorIs(t, w.Sweep(), io.ErrNoProgress)
	wantState(t, w, "stopped")
}

func TestEmbedStopsWhenTheOuterBackendRefusesTheInner(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, r.logs("told"))
	for _, renewed := range []*eddy.Loop{inner, r.Loop} {
		assert.OK(t, renewed.Reinit())
		refuser := spyOn(r.Loop)
		refuser.refusal = io.ErrNoProgress
		r.run("told")
		assert.ErrorIs(t, w.Err(), io.ErrNoProgress)
		assert.ErrorIs(t, w.Start(inner), io.ErrNoProgress)
		refuser.refusal = nil
		assert.OK(t, w.Start(inner))
	}
}

func TestFedEmbedSweeps(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil).Feed()
	assert.Equal(t, "the listing", r.Watchers()[0].String(), "embedded "+inner.Backend().Name+" loop, pending")
	r.step("")
	assert.Equal(t, "the number of sweeps", inner.Iterations(), 1)
}

func TestClosingTheOuterLoopFreesTheInner(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, nil)
	inner.After(time.Second, r.logs("inner"))
	r.step("")
	assert.OK(t, r.Close())
	wantState(t, w, "stopped")
	assert.OK(t, inner.Run(r.ctx))
	r.expect("inner")
}

func TestBackendWithoutADescriptorCannotBeEmbedded(t *testing.T) {
	r := newRig(t)
	inner := r.clock.NewLoop(t, eddy.Config{})
	eddy.DropFeatures(inner)
	var w eddy.Embed
	w.Init(r.Loop, nil)
	assert.ErrorIs(t, w.Start(inner), errors.ErrUnsupported)
	wantState(t, &w, "stopped")
}

func TestImpossibleEmbeddingsPanic(t *testing.T) {
	r := newRig(t)
	inner, spare := r.embeddable(), r.embeddable()
	w := embed(t, r.Loop, inner, nil)
	assert.OK(t, w.Start(inner))
	assert.Panics(t, "active on another loop", func() { _ = w.Start(spare) })
	assert.Panics(t, "embedded already", func() { embed(t, spare, inner, nil) })
	assert.Panics(t, "cannot contain itself", func() { embed(t, spare, spare, nil) })
	assert.Panics(t, "cannot contain itself", func() { embed(t, inner, r.Loop, nil) })
	assert.Panics(t, "on one clock", func() { embed(t, r.Loop, eddytest.NewLoop(t, eddy.Config{}), nil) })
}
