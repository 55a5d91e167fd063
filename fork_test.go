package eddy_test

import (
	"io"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestReinitCarriesEverythingOverAndLeavesTheOldSetAlone(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	r.watch("io", near, eddy.Read|eddy.Once)
	stopped := r.watch("stopped", r.readable(), eddy.Read)
	r.After(time.Second, r.stamp("timer"))
	r.timer(0, r.say("fed")).Feed()
	r.post(r.say("post"))
	async := started[eddy.Async](r.Loop, 0, r.say("async"))
	async.Sender().Send()

	old := spyOn(r.Loop)
	old.beforeWait = func(int64) error { return io.ErrClosedPipe }
	assert.OK(t, r.Reinit())
	stopped.Stop()
	far.send("x")
	r.step("fed io:Read async post")
	assert.OK(t, r.RunOnce(r.ctx))
	r.expect("timer@1s")
	assert.Equal(t, "the number of edits to the old set", len(old.calls), 0)

	r.whenAsleep(func() { r.post(r.say("woken", async.Stop)) })
	r.run("woken")
}

func TestForkWatchersRunOncePerReinitBeforePrepare(t *testing.T) {
	r := newRig(t)
	prepare(r.Loop, 2, r.say("prepare"))
	started[eddy.Fork](r.Loop, -2, r.say("fork"))
	r.step("prepare")
	assert.OK(t, r.Reinit())
	assert.OK(t, r.Reinit())
	r.expect("")
	r.run("fork fork prepare")
	r.After(0, r.say("a", func() { assert.OK(t, r.Reinit()) }))
	r.After(0, r.say("b"))
	r.run("prepare a b fork prepare")
}

func TestForkWatcherThatReinitialisesDoesNotPreventPolls(t *testing.T) {
	r := newRig(t)
	started[eddy.Fork](r.Loop, 0, r.say("fork", func() { assert.OK(t, r.Reinit()) }))
	r.watch("io", r.readable(), eddy.Read)
	assert.OK(t, r.Reinit())
	r.step("fork io:Read")
	r.step("fork io:Read")
}

func TestBreakInAForkWatcherComesBeforeAnyPoll(t *testing.T) {
	r := newRig(t)
	started[eddy.Fork](r.Loop, 0, r.say("a", r.Break))
	started[eddy.Fork](r.Loop, 0, r.say("b"))
	prepare(r.Loop, 0, r.say("prepare"))
	started[eddy.Check](r.Loop, 0, r.say("check"))
	assert.OK(t, r.Reinit())
	r.runTo(eddy.ErrBreak, "a")
	r.run("b prepare check")
}

func TestFailedReinitLeavesTheLoopAsItWas(t *testing.T) {
	r := newRig(t)
	started[eddy.Fork](r.Loop, 0, r.say("fork"))
	r.watch("io", r.readable(), eddy.Read)
	eddy.FailOpens(r.Loop, func() error { return io.ErrNoProgress })
	assert.ErrorIs(t, r.Reinit(), io.ErrNoProgress)
	r.step("io:Read")
	assert.OK(t, r.Close())
	assert.ErrorIs(t, r.Reinit(), eddy.ErrClosed)
}
