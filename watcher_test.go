package eddy_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestCallbackMayRestartItsWatcher(t *testing.T) {
	r := newRig(t)
	var w *eddy.Timer
	w = r.After(time.Second, r.logsTime("timer", func() {
		wantState(t, w, "stopped")
		if len(r.log) < 2 {
			w.Start(time.Second)
		}
	}))
	r.run("timer@1s timer@2s")
}

func TestStopCancelsAQueuedCallback(t *testing.T) {
	r := newRig(t)
	w, expired := r.watch("io", r.readable(), eddy.Read), r.After(0, r.logs("expired"))
	r.timer(0, r.logs("stopper", func() {
		wantState(t, w, "active and pending")
		wantState(t, expired, "stopped and pending")
	}, w.Stop, expired.Stop)).Feed()
	r.run("stopper")
}

func TestStopAndClearAreAlwaysHarmless(t *testing.T) {
	r := newRig(t)
	r.After(time.Second, r.logs("bystander"))
	for _, w := range []*eddy.Timer{{}, r.timer(0, nothing), r.After(0, nothing)} {
		w.Stop()
		w.Stop()
		assert.Equal(t, "Clear", w.Clear(), false)
	}
	for _, w := range []*eddy.IO{{}, r.io("io"), r.watch("io", r.readable(), eddy.Read)} {
		w.Stop()
		w.Stop()
		assert.Equal(t, "Clear", w.Clear(), 0)
	}
	r.run("bystander")
}

func TestCausesMergeAndKeepTheFirstPlace(t *testing.T) {
	r := newRig(t)
	a, b := r.watch("a", r.readable(), eddy.Read), r.io("b")
	a.Feed(eddy.Write)
	b.Feed(eddy.Read)
	a.Feed(eddy.Timeout)
	r.step("a:Read|Write|Timeout b:Read")
	r.step("a:Read")
}

func TestFeedNeitherStartsNorCallsNorWaits(t *testing.T) {
	r := newRig(t)
	r.After(time.Hour, nothing)
	w := r.timer(0, r.logsTime("fed"))
	w.Feed()
	r.expect("")
	wantState(t, w, "stopped and pending")
	assert.OK(t, r.RunOnce(r.ctx))
	r.expect("fed@0s")
	wantState(t, w, "stopped")
}

func TestClearCancelsTheCallbackAndLeavesTheWatcherActive(t *testing.T) {
	r := newRig(t)
	near, _ := socketPair(t)
	w, timer := r.watch("io", near, eddy.Read), r.After(time.Second, r.logs("timer"))
	w.Feed(eddy.Read | eddy.Write)
	timer.Feed()
	assert.Equal(t, "the events", w.Clear(), eddy.Read|eddy.Write)
	assert.Equal(t, "the events the second time", w.Clear(), 0)
	assert.Equal(t, "Clear", timer.Clear(), true)
	wantState(t, w, "active")
	wantState(t, timer, "active")
	r.step("")
}

func TestPriorityOrdersButDoesNotStarve(t *testing.T) {
	r := newRig(t)
	r.watch("low", r.readable(), eddy.Read).SetPriority(eddy.MinPriority)
	r.watch("default", r.readable(), eddy.Read)
	r.watch("high", r.readable(), eddy.Read).SetPriority(eddy.MaxPriority)
	r.step("high:Read default:Read low:Read")
	r.step("high:Read default:Read low:Read")
}

func TestUrgentFeedOvertakesTheRestOfTheLevel(t *testing.T) {
	r := newRig(t)
	urgent, peer := r.timer(1, r.logs("urgent")), r.timer(0, r.logs("peer"))
	r.After(0, r.logs("a", peer.Feed, urgent.Feed))
	r.After(0, r.logs("b"))
	r.step("a urgent b peer")
	r.post(r.logs("a", peer.Feed, urgent.Feed))
	r.post(r.logs("b"))
	r.step("a urgent b peer")
}

func TestBadPriorityChangesPanic(t *testing.T) {
	w := newRig(t).timer(1, nothing)
	assert.Panics(t, "SetPriority: the priority must be", func() { w.SetPriority(eddy.MaxPriority + 1) })
	assert.Panics(t, "SetPriority: the priority must be", func() { w.SetPriority(eddy.MinPriority - 1) })
	w.Feed()
	assert.Panics(t, "SetPriority: the watcher must not be pending", func() { w.SetPriority(0) })
	assert.Equal(t, "the priority", w.Priority(), 1)
}

func TestWatcherThatFeedsItselfStarvesNobody(t *testing.T) {
	r := newRigWith(t, eddy.Config{MaxBatch: 2})
	var greedy *eddy.Timer
	greedy = r.timer(1, r.logs("greedy", func() { greedy.Feed() }))
	greedy.Feed()
	r.watch("io", r.readable(), eddy.Read).SetPriority(1)
	r.timer(0, r.logs("low")).Feed()
	r.step("greedy io:Read greedy low")
	r.step("greedy io:Read greedy")
}

func TestExcessFeedsCarryOverInOrder(t *testing.T) {
	r := newRigWith(t, eddy.Config{MaxBatch: 2})
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		r.timer(0, r.logs(name)).Feed()
	}
	r.step("a b")
	r.run("c d e")
}

func TestQueueKeepsItsOrderThroughManyCancellations(t *testing.T) {
	loop, random := newFastLoop(t, eddy.Config{MaxBatch: 50}), rand.New(rand.NewPCG(1, 2))
	var queue []int
	watchers := make([]eddy.Timer, 300)
	for i := range watchers {
		watchers[i].Init(loop, func() {
			assert.Equal(t, "the next watcher", i, queue[0])
			queue = queue[1:]
		})
	}
	for range 50_000 {
		i := random.IntN(len(watchers))
		switch place := slices.Index(queue, i); {
		case random.IntN(2000) == 0:
			assert.OK(t, loop.RunNoWait())
		case place < 0:
			watchers[i].Feed()
			queue = append(queue, i)
		default:
			watchers[i].Stop()
			queue = slices.Delete(queue, place, place+1)
		}
	}
	assert.OK(t, loop.Run(timeoutContext(t)))
	assert.Equal(t, "the number left", len(queue), 0)
}
