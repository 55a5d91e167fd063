package eddy_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestSendWakesTheLoopAndPublishesWhatWasWritten(t *testing.T) {
	r := newRig(t)
	var text string
	var w *eddy.Async
	w = started[eddy.Async](r.Loop, 0, func() { r.note(text); w.Stop() })
	r.whenAsleep(func() {
		text = "written"
		w.Sender().Send()
	})
	r.run("written")
	r.wantNoSpin(0)
}

func TestSendsMergeAndReachOnlyTheirWatcher(t *testing.T) {
	r := newRig(t)
	a, b := started[eddy.Async](r.Loop, 0, r.logs("a")), started[eddy.Async](r.Loop, 0, r.logs("b"))
	started[eddy.Async](r.Loop, 0, r.logs("c"))
	for range 3 {
		b.Sender().Send()
		a.Sender().Send()
	}
	r.expect("")
	r.step("b a")
	r.wantSleep()
}

func TestSendDuringTheCallbackBringsAnother(t *testing.T) {
	r := newRig(t)
	var w *eddy.Async
	w = started[eddy.Async](r.Loop, 0, r.logs("async", func() { onOtherGoroutine(w.Sender().Send) }))
	w.Sender().Send()
	r.step("async")
	r.step("async")
}

func TestManySendsCostOneWakeUp(t *testing.T) {
	r := newRig(t)
	a, b := started[eddy.Async](r.Loop, 0, r.logs("a")), started[eddy.Async](r.Loop, 0, r.logs("b"))
	backend := spyOn(r.Loop)
	backend.beforeWait = func(int64) error { // the loop has decided to sleep, and has not begun to
		for range 100 {
			a.Sender().Send()
			b.Sender().Send()
		}
		return nil
	}
	assert.OK(t, r.RunOnce(r.ctx))
	r.expect("a b")
	assert.Equal(t, "the number of wake-ups", backend.wakes.Load(), 1)
	r.step("a b")
	assert.Equal(t, "the number after sends to a loop that is awake", backend.wakes.Load(), 1)
}

func TestNoSendIsLostToALoopGoingToSleep(t *testing.T) {
	const senders, rounds = 4, 2000
	loop, ctx := newFastLoop(t, eddy.Config{}), timeoutContext(t)
	var asked [senders]atomic.Bool
	var answers [senders]chan struct{}
	w := started[eddy.Async](loop, 0, func() {
		for i := range asked {
			if asked[i].Swap(false) {
				answers[i] <- struct{}{}
			}
		}
	})
	var group sync.WaitGroup
	for i := range senders {
		answers[i] = make(chan struct{}, 1)
		group.Go(func() {
			for range rounds {
				asked[i].Store(true)
				w.Sender().Send()
				select {
				case <-answers[i]:
				case <-ctx.Done():
				}
			}
		})
	}
	go func() {
		group.Wait()
		loop.Remote().Stop()
	}()
	assert.ErrorIs(t, loop.Run(ctx), eddy.ErrStopped)
	assert.OK(t, ctx.Err())
}

func TestSendToAStoppedWatcherIsDropped(t *testing.T) {
	r := newRig(t)
	var w eddy.Async
	w.Sender().Send()
	w.Init(r.Loop, r.logs("async"))
	w.Sender().Send()
	assert.Equal(t, "Sent while stopped", w.Sender().Sent(), false)
	w.Start()
	r.step("")

	w.Sender().Send()
	w.Stop()
	r.step("")
	w.Start()
	w.Sender().Send()
	w.Stop()
	w.Start()
	assert.Equal(t, "Sent after a start", w.Sender().Sent(), false)
	r.step("")

	w.Sender().Send()
	w.Start()
	r.step("async")
}

func TestSentIsFalseOnceTheLoopHasNoticed(t *testing.T) {
	r := newRig(t)
	w := started[eddy.Async](r.Loop, 0, r.logs("async"))
	started[eddy.Check](r.Loop, 0, r.logs("check", func() {
		assert.Equal(t, "Sent after the poll", w.Sender().Sent(), false)
		wantState(t, w, "active and pending")
	}))
	w.Sender().Send()
	assert.Equal(t, "Sent", w.Sender().Sent(), true)
	r.step("check async")
}

func TestSendFollowsAWatcherToAnotherLoop(t *testing.T) {
	r := newRig(t)
	other := r.clock.NewLoop(t, eddy.Config{})
	w := started[eddy.Async](other, 0, r.logs("old"))
	w.Sender().Send()
	w.Stop()
	w.Init(r.Loop, r.logs("new"))
	w.Start()
	w.Sender().Send()
	assert.OK(t, other.RunNoWait())
	wantState(t, w, "active")
	r.step("new")
}

func TestSendsMayRaceWithRestartsReinitAndClose(t *testing.T) {
	loop, ctx := newFastLoop(t, eddy.Config{}), timeoutContext(t)
	w := started[eddy.Async](loop, 0, nothing)
	var done atomic.Bool
	var group sync.WaitGroup
	group.Go(func() {
		for ; !done.Load(); runtime.Gosched() {
			w.Sender().Send()
		}
	})
	defer group.Wait()
	defer done.Store(true)
	for range 20 {
		w.Stop()
		w.Start()
		assert.OK(t, loop.Reinit())
		assert.OK(t, loop.RunOnce(ctx))
	}
	assert.OK(t, loop.Close())
	w.Sender().Send()
	assert.Equal(t, "Sent after Close", w.Sender().Sent(), false)
}
