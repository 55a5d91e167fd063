package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/testing/assert"
)

// background runs the loop on another goroutine until the test ends.
func background(t testing.TB, loop *eddy.Loop) {
	var runner sync.WaitGroup
	runner.Go(func() { assert.ErrorIs(t, loop.RunForever(noDeadline), eddy.ErrStopped) })
	t.Cleanup(func() {
		loop.Remote().Stop()
		runner.Wait()
	})
}

func TestManyPostsCostOneWakeUp(t *testing.T) {
	r := newRig(t)
	ran := 0
	postMany := func() {
		for range 100 {
			r.post(func() { ran++ })
		}
	}
	backend := spyOn(r.Loop)
	backend.beforeWait = func(deadline int64) error {
		if deadline != poller.NoWait {
			onOtherGoroutine(postMany)
		}
		return nil
	}
	r.Hold()
	assert.OK(t, r.RunOnce(r.ctx))
	assert.Equal(t, "the wake-ups of a sleeping loop", backend.wakes.Swap(0), 1)
	postMany()
	assert.OK(t, r.RunOnce(r.ctx))
	assert.Equal(t, "the wake-ups of a loop that is awake", backend.wakes.Load(), 0)
	assert.Equal(t, "the number that ran", ran, 200)
}

func TestPostRacingSleepAlwaysWakesTheLoop(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	background(t, loop)
	for i, ctx := range rounds(t, 10_000) {
		seen := -1
		assert.OK(t, loop.Remote().Call(ctx, func() { seen = i }))
		assert.Equal(t, "what the call wrote", seen, i)
	}
}

func TestPostsOfEachGoroutineRunInOrder(t *testing.T) {
	const each = 5000
	loop := newFastLoop(t, eddy.Config{MaxPosts: 100, MaxBatch: 7})
	background(t, loop)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			next := 0
			for i, ctx := range rounds(t, each) {
				assert.ErrorIs(t, loop.Remote().PostWait(ctx, func() {
					if next == i {
						next++
					}
				}), nil)
			}
			assert.ErrorIs(t, loop.Remote().Call(timeoutContext(t), nothing), nil)
			assert.Equal(t, "the number that ran in order", next, each)
		})
	}
	senders.Wait()
}

func TestWhatAPostChangesGovernsTheNextWait(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	socket, far, w := r.readable(), r.After(time.Hour, nothing), r.io("io")
	for _, c := range []struct {
		change func()
		result error
		want   string
	}{
		{func() { assert.OK(t, w.Start(socket.fd, eddy.Read|eddy.Once)); r.After(0, r.Stop) }, eddy.ErrStopped, "io:Read"},
		{func() { r.After(ms, r.logs("timer", r.Stop)) }, eddy.ErrStopped, "timer"},
		{far.Stop, nil, ""},
	} {
		r.whenAsleep(func() { r.post(c.change) })
		r.runTo(c.result, c.want)
	}
}

func TestFullQueueRefusesPostsButNotDeliveries(t *testing.T) {
	r := newRigWith(t, eddy.Config{MaxPosts: 2, MaxBatch: 1})
	r.post(r.logs("a"))
	r.post(r.logs("b"))
	assert.ErrorIs(t, r.Remote().Post(r.logs("refused")), eddy.ErrFull)
	assert.OK(t, r.Remote().Deliver(r.logs("c")))
	r.step("a")
	assert.ErrorIs(t, r.Remote().Post(r.logs("refused")), eddy.ErrFull)
	r.step("b")
	r.post(r.logs("d"))
	r.run("c d")
}

func TestAboutAMillionPostsMayWait(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	for range 1 << 20 {
		assert.OK(t, loop.Remote().Post(nothing))
	}
	assert.ErrorIs(t, loop.Remote().Post(nothing), eddy.ErrFull)
}

func TestPostWaitEndsWithItsContextOrTheLoop(t *testing.T) {
	r := newRigWith(t, eddy.Config{MaxPosts: 1})
	r.post(r.logs("first"))
	ctx, cancel := context.WithTimeout(r.ctx, 5*ms)
	defer cancel()
	assert.ErrorIs(t, r.Remote().PostWait(ctx, r.logs("refused")), context.DeadlineExceeded)

	var closer sync.WaitGroup
	closer.Go(func() {
		time.Sleep(5 * ms)
		assert.ErrorIs(t, r.Close(), nil)
	})
	assert.ErrorIs(t, r.Remote().PostWait(r.ctx, r.logs("refused")), eddy.ErrClosed)
	closer.Wait()
	r.expect("first")
}

func TestCallThatFailsNeverRuns(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(r.ctx, 5*ms)
	defer cancel()
	assert.ErrorIs(t, r.Remote().Call(ctx, r.logs("abandoned")), context.DeadlineExceeded)
	r.run("")
}

func TestCallThatPanicsIsNoSuccess(t *testing.T) {
	var r *rig
	r = newRigWith(t, eddy.Config{OnPanic: func(*eddy.PanicError) { r.logs("recovered", r.Stop)() }})
	result := make(chan error)
	go func() { result <- r.Remote().Call(r.ctx, boom) }()
	assert.ErrorIs(t, r.RunForever(r.ctx), eddy.ErrStopped)
	r.expect("recovered")
	assert.ErrorIs(t, <-result, eddy.ErrPanicked)
}

func TestCallThatHasBegunIsWaitedFor(t *testing.T) {
	r := newRig(t)
	background(t, r.Loop)
	ctx, cancel := context.WithCancel(r.ctx)
	assert.OK(t, r.Remote().Call(ctx, func() {
		cancel()
		time.Sleep(5 * ms)
		r.note("finished")
	}))
	r.expect("finished")
}

func TestPostRacingCloseIsRefusedOrRunsOnce(t *testing.T) {
	for range 20 {
		loop := newFastLoop(t, eddy.Config{MaxPosts: 500, MaxBatch: 10})
		var accepted, ran atomic.Int64
		var senders sync.WaitGroup
		for range 4 {
			senders.Go(func() {
				for {
					if err := loop.Remote().PostWait(t.Context(), func() { ran.Add(1) }); err != nil {
						assert.ErrorIs(t, err, eddy.ErrClosed)
						return
					}
					accepted.Add(1)
				}
			})
		}
		loop.Hold()
		assert.OK(t, errors.Join(loop.RunOnce(timeoutContext(t)), loop.Close()))
		ranByClose := ran.Load()
		senders.Wait()
		assert.Equal(t, "the number that ran", ranByClose, accepted.Load())
	}
}

func TestStopDoesNotWaitForTheRunningCallback(t *testing.T) {
	r := newRig(t)
	r.After(0, func() {
		onOtherGoroutine(func() {
			r.post(r.logs("post"))
			r.Remote().Stop()
		})
	})
	r.runTo(eddy.ErrStopped, "")
	r.run("post")
}

func TestCallbackPostsAHundredThousandToItsOwnLoop(t *testing.T) {
	r := newRig(t)
	next := 0
	r.After(0, func() {
		for i := range 100_000 {
			r.post(func() {
				if next == i {
					next++
				}
			})
		}
	})
	r.run("")
	assert.Equal(t, "the number that ran in order", next, 100_000)
	assert.Equal(t, "the number of polls", r.Iterations(), 1+(100_000+1023)/1024)
}

func TestEchoAnswersBesideEndlessWork(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	var timer, feeder *eddy.Timer
	timer = r.After(0, func() { timer.Start(0) })
	feeder = r.timer(0, func() { feeder.Feed() })
	feeder.Feed()
	var repost func()
	repost = func() { _ = r.Remote().Post(repost) }
	repost()

	server, client := socketPair(t)
	r.watch("server", server, eddy.Read, func() {
		text, _ := server.receive()
		server.send(text)
	})
	r.watch("client", client, eddy.Read, func() { onOtherGoroutine(r.Remote().Stop) })
	client.send("hello")
	r.runTo(eddy.ErrStopped, "server:Read client:Read")
	text, _ := client.receive()
	assert.Equal(t, "the echo", text, "hello")
}

// A countingContext counts how often it is waited for.
type countingContext struct {
	context.Context
	waits atomic.Int64
}

func (c *countingContext) Done() <-chan struct{} {
	c.waits.Add(1)
	return c.Context.Done()
}

func TestRoomForOnePostWakesOneWaiterInOrder(t *testing.T) {
	const waiters = 50
	r := newRigWith(t, eddy.Config{MaxPosts: 1})
	ctx := &countingContext{Context: r.ctx}
	var wg sync.WaitGroup
	var want []string
	r.post(nothing)
	for i := range int64(waiters) {
		want = append(want, fmt.Sprint(i))
		wg.Go(func() { assert.ErrorIs(t, r.Remote().PostWait(ctx, r.logs(fmt.Sprint(i))), nil) })
		for ctx.waits.Load() <= i {
			runtime.Gosched()
		}
	}
	r.run(strings.Join(want, " "))
	wg.Wait()
	assert.Equal(t, "the number of waits", ctx.waits.Load(), waiters)
}
