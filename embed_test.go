package eddy_test

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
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
	must(t, w.Start(inner))
	return w
}

// watchIn starts a one-shot reader on another loop than the rig's.
func (r *rig) watchIn(loop *eddy.Loop, e *end) *eddy.IO {
	w := new(eddy.IO)
	w.Init(loop, func(eddy.Events) { r.note("inner") })
	must(r.t, w.Start(e.fd, eddy.Read|eddy.Once))
	return w
}

func TestEmbeddedLoopIsSweptWhenItHasIO(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	near, far := socketPair(t)
	r.watchIn(inner, near)
	embed(t, r.Loop, inner, nil).SetPriority(1)
	r.sleeps()
	equal(t, "the number of sweeps", inner.Iterations(), 0)
	far.send("x")
	r.watch("outer", r.readable(), eddy.Read|eddy.Once)
	r.once("inner outer:Read")
	r.sleeps()
	equal(t, "the number of sweeps", inner.Iterations(), 1)
}

func TestEmbedCallbackRepeatsUntilItSweeps(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, r.say("ready"))
	for _, cause := range []func(){
		func() { r.watchIn(inner, r.readable()) },
		func() { inner.After(time.Second, r.say("inner")) },
		func() { must(t, inner.Remote().Post(r.say("inner"))) },
	} {
		cause()
		r.once("ready")
		r.once("ready")
		must(t, w.Sweep())
		r.expect("inner")
		r.sleeps()
	}
}

func TestInnerChangesTakeEffectBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil)
	w := r.watchIn(inner, r.readable())
	w.Modify(0)
	r.sleeps()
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
	must(t, inner.RunNoWait())
	far.send("x")
	r.sleeps()
	w.Modify(eddy.Read)
	r.runFor(time.Hour, "inner")
}

func TestInnerPrepareWatchersRunBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	prepare(inner, 0, r.stamp("flush"))
	embed(t, r.Loop, inner, nil)
	inner.After(time.Second, r.say("write"))
	r.After(time.Hour, r.Stop)
	r.runTo(eddy.ErrStopped, "flush@0s flush@1s write flush@1s")
}

func TestInnerPrepareWatcherStartedFromOutsideRunsBeforeTheOuterLoopBlocks(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil)
	r.After(time.Second, func() { prepare(inner, 0, r.stamp("flush")) })
	r.runFor(time.Hour, "flush@1s")
}

func TestInnerDeadlinesWakeTheOuterLoop(t *testing.T) {
	r := newRig(t)
	middle, inner := r.nestable()
	w := embed(t, r.Loop, middle, nil)
	embed(t, middle, inner, nil)
	inner.After(time.Second, r.stamp("inner"))
	r.After(2*time.Second, r.stamp("outer"))
	var periodic eddy.Periodic
	periodic.Init(middle, func(error) { r.stamp("middle", w.Stop)() })
	periodic.Start(eddy.Schedule{Every: time.Hour})
	r.run("inner@1s outer@2s middle@1h0m0s")
}

func TestInnerTimersAndPostsWakeARealLoop(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	middle, inner := r.nestable()
	embed(t, r.Loop, middle, nil)
	embed(t, middle, inner, nil)
	inner.After(5*ms, r.say("timer"))
	r.once("timer")
	r.hardlyWoke(0)
	r.whenAsleep(func() { _ = inner.Remote().Post(r.say("post")) })
	r.once("post")
}

func TestReinitReachesTheInnerLoop(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil)
	started[eddy.Fork](inner, 0, r.say("fork"))
	for _, loop := range []*eddy.Loop{r.Loop, inner} {
		near, far := socketPair(t)
		r.watchIn(inner, near)
		must(t, loop.Reinit())
		r.once("fork")
		r.sleeps()
		far.send("x")
		r.once("inner")
	}
}

func TestEmbedStopsWhenTheInnerLoopEnds(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, nil)
	inner.After(time.Second, r.say("inner", inner.Stop))
	r.run("inner")
	wantError(t, w.Err(), eddy.ErrStopped)

	w.Init(r.Loop, r.say("told"))
	must(t, w.Start(inner))
	must(t, w.Err())
	must(t, inner.Close())
	r.run("told")
	wantError(t, w.Sweep(), eddy.ErrClosed)
	wantError(t, w.Start(inner), eddy.ErrClosed)
}

func TestInnerPollFailureIsKept(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, nothing)
	spyOn(inner).beforeWait = func(int64) error { return io.ErrNoProgress }
	wantError(t, w.Sweep(), io.ErrNoProgress)
	wantState(t, w, "stopped")
}

func TestEmbedStopsWhenTheOuterBackendRefusesTheInner(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, r.say("told"))
	for _, renewed := range []*eddy.Loop{inner, r.Loop} {
		must(t, renewed.Reinit())
		refuser := spyOn(r.Loop)
		refuser.refusal = io.ErrNoProgress
		r.run("told")
		wantError(t, w.Err(), io.ErrNoProgress)
		wantError(t, w.Start(inner), io.ErrNoProgress)
		refuser.refusal = nil
		must(t, w.Start(inner))
	}
}

func TestFedEmbedSweeps(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	embed(t, r.Loop, inner, nil).Feed()
	equal(t, "the listing", r.Watchers()[0].String(), "embedded "+inner.Backend().Name+" loop, pending")
	r.step("")
	equal(t, "the number of sweeps", inner.Iterations(), 1)
}

func TestClosingTheOuterLoopFreesTheInner(t *testing.T) {
	r := newRig(t)
	inner := r.embeddable()
	w := embed(t, r.Loop, inner, nil)
	inner.After(time.Second, r.say("inner"))
	r.step("")
	must(t, r.Close())
	wantState(t, w, "stopped")
	must(t, inner.Run(r.ctx))
	r.expect("inner")
}

func TestBackendWithoutADescriptorCannotBeEmbedded(t *testing.T) {
	r := newRig(t)
	inner := r.clock.NewLoop(t, eddy.Config{})
	eddy.DropFeatures(inner)
	var w eddy.Embed
	w.Init(r.Loop, nil)
	wantError(t, w.Start(inner), errors.ErrUnsupported)
	wantState(t, &w, "stopped")
}

func TestImpossibleEmbeddingsPanic(t *testing.T) {
	r := newRig(t)
	inner, spare := r.embeddable(), r.embeddable()
	w := embed(t, r.Loop, inner, nil)
	must(t, w.Start(inner))
	wantPanic(t, "active on another loop", func() { _ = w.Start(spare) })
	wantPanic(t, "embedded already", func() { embed(t, spare, inner, nil) })
	wantPanic(t, "cannot contain itself", func() { embed(t, spare, spare, nil) })
	wantPanic(t, "cannot contain itself", func() { embed(t, inner, r.Loop, nil) })
	wantPanic(t, "on one clock", func() { embed(t, r.Loop, eddytest.NewLoop(t, eddy.Config{}), nil) })
}
