package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
)

// A poolRig is a rig with a pool.
type poolRig struct {
	*rig
	pool *eddy.Pool
}

func newPoolRig(t *testing.T, config eddy.PoolConfig) poolRig {
	pool, err := eddy.NewPool(config)
	assert.OK(t, err)
	return poolRig{newRealRig(t, eddy.Config{}), pool}
}

// submit has the job's outcome logged, as the result or else the error.
func (r poolRig) submit(ctx context.Context, work func(context.Context) (string, error), rest ...func()) error {
	return eddy.Submit(ctx, r.Loop, r.pool, work, func(result string, err error) {
		r.AssertOwner("done")
		if err != nil {
			result = "(" + err.Error() + ")"
		}
		r.logs(result, rest...)()
	})
}

func jobReturning(result string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return result, nil }
}

// occupy takes up a worker until release is called, whatever happens to the job's context.
func (r poolRig) occupy() (release func()) {
	begun, gate := make(chan struct{}), make(chan struct{})
	assert.OK(r.t, r.submit(r.ctx, func(context.Context) (string, error) {
		close(begun)
		<-gate
		return "occupier", nil
	}))
	<-begun
	release = sync.OnceFunc(func() { close(gate) })
	r.t.Cleanup(release)
	return release
}

func TestJobRunsOffTheLoopAndKeepsItAlive(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{})
	r.After(ms, r.logs("timer", r.occupy()))
	r.run("timer occupier")
}

func TestJobsRunInOrderAndSurviveEachOthersFailures(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{Workers: 1})
	release := r.occupy()
	for _, work := range []func(context.Context) (string, error){
		func(context.Context) (string, error) { return "", errors.New("failed") },
		func(context.Context) (string, error) { panic("boom") },
		func(context.Context) (string, error) { runtime.Goexit(); return "", nil },
		jobReturning("last"),
	} {
		assert.OK(t, r.submit(r.ctx, work))
	}
	release()
	r.run("occupier (failed) (panic: boom) (eddy: runtime.Goexit was called) last")
}

func TestJobsPanicComesBackWithItsValue(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{})
	assert.OK(t, eddy.Submit(r.ctx, r.Loop, r.pool, func(context.Context) (int, error) { panic(42) }, func(_ int, err error) {
		if p, ok := errors.AsType[*eddy.PanicError](err); ok {
			r.note(fmt.Sprint(p.Value))
		}
	}))
	r.run("42")
}

func TestFullPoolRefusesAJob(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{Workers: 1, MaxQueue: 1})
	release := r.occupy()
	assert.OK(t, r.submit(r.ctx, jobReturning("queued")))
	assert.ErrorIs(t, r.submit(r.ctx, jobReturning("refused")), eddy.ErrPoolFull)
	release()
	r.run("occupier queued")
}

func TestCancelledJobLeavesTheQueueAtOnce(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{Workers: 1, MaxQueue: 1})
	release := r.occupy()
	ctx, cancel := context.WithCancel(r.ctx)
	assert.OK(t, r.submit(ctx, jobReturning("cancelled"), func() { assert.OK(t, r.submit(r.ctx, jobReturning("next"))) }, release))
	cancel()
	r.run("(context canceled) occupier next")

	assert.OK(t, r.submit(ctx, jobReturning("too late")))
	r.run("(context canceled)")
}

func TestRunningJobSeesItsCancellation(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{})
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	assert.OK(t, r.submit(ctx, func(ctx context.Context) (string, error) {
		r.post(cancel)
		<-ctx.Done()
		return "saw it", nil
	}))
	r.run("saw it")
}

func TestClosingTheLoopCompletesItsJobsWithoutWaiting(t *testing.T) {
	r := newPoolRig(t, eddy.PoolConfig{Workers: 1})
	r.occupy()
	assert.OK(t, r.submit(r.ctx, func(context.Context) (string, error) {
		t.Error("a job began after its loop had closed")
		return "", nil
	}))
	assert.OK(t, r.Close())
	r.expect("(eddy: loop closed) (eddy: loop closed)")
	assert.ErrorIs(t, r.submit(r.ctx, jobReturning("late")), eddy.ErrClosed)
}

func TestJobsRacingCancelAndCloseCompleteOnce(t *testing.T) {
	eddytest.CheckLeaks(t)
	pool, err := eddy.NewPool(eddy.PoolConfig{Workers: 2})
	assert.OK(t, err)
	for range 50 {
		loop, err := eddy.New(eddy.Config{})
		assert.OK(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var answers [20]int
		for i := range answers {
			assert.OK(t, eddy.Submit(ctx, loop, pool, jobReturning(""), func(string, error) { answers[i]++ }))
		}
		go cancel()
		assert.OK(t, loop.RunNoWait())
		assert.OK(t, loop.Close())
		for _, n := range answers {
			assert.Equal(t, "answers to a job", n, 1)
		}
	}
}

func TestLoopsShareAPoolWithinItsBound(t *testing.T) {
	const workers, jobs = 3, 100
	g := eddytest.StartGroup(t, 4, eddy.Config{})
	pool, err := eddy.NewPool(eddy.PoolConfig{Workers: workers})
	assert.OK(t, err)
	var running atomic.Int64
	var answered sync.WaitGroup
	work := func(context.Context) (int64, error) {
		defer running.Add(-1)
		n := running.Add(1)
		runtime.Gosched()
		return n, nil
	}
	for _, loop := range g.Loops() {
		answered.Add(jobs)
		done := func(atOnce int64, err error) {
			defer answered.Done()
			loop.AssertOwner("done")
			if atOnce < 1 || atOnce > workers || err != nil {
				t.Errorf("%d jobs ran at once, with error %v", atOnce, err)
			}
		}
		for range jobs {
			assert.OK(t, loop.Remote().Post(func() { assert.ErrorIs(t, eddy.Submit(t.Context(), loop, pool, work, done), nil) }))
		}
	}
	answered.Wait()
}

func TestPoolMistakesAreNamed(t *testing.T) {
	if _, err := eddy.NewPool(eddy.PoolConfig{Workers: -1}); err == nil {
		t.Error("a pool has -1 workers")
	}
	r := newPoolRig(t, eddy.PoolConfig{})
	assert.Panics(t, "Submit: work and done must not be nil", func() { _ = r.submit(r.ctx, nil) })
	assert.Panics(t, "Submit: the pool must come from NewPool", func() { _ = poolRig{r.rig, new(eddy.Pool)}.submit(r.ctx, jobReturning("")) })
	assert.OK(t, r.submit(r.ctx, func(ctx context.Context) (string, error) {
		_ = r.Remote().Call(ctx, nothing) // the loop is running now
		assert.Panics(t, "Submit: called from another goroutine", func() { _ = r.submit(ctx, jobReturning("")) })
		return "checked", nil
	}))
	r.run("checked")
}

func TestCloseCompletesJobsInOrderBetweenCleanupsAndLocals(t *testing.T) {
	var r *rig
	r = newRigWith(t, eddy.Config{OnPanic: func(*eddy.PanicError) { r.note("panic") }})
	pool, err := eddy.NewPool(eddy.PoolConfig{Workers: 1})
	assert.OK(t, err)
	r.local("older", nothing).Get(r.Loop)
	for i := range 12 {
		assert.OK(t, eddy.Submit(r.ctx, r.Loop, pool, func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 0, nil
		}, func(int, error) {
			r.note(fmt.Sprint(i))
			if i%5 == 0 {
				boom()
			}
		}))
	}
	r.local("newer", nothing).Get(r.Loop)
	started[eddy.Cleanup](r.Loop, 0, r.logs("cleanup"))
	r.post(r.logs("post"))
	assert.OK(t, r.Close())
	r.expect("post cleanup 0 panic 1 2 3 4 5 panic 6 7 8 9 10 panic 11 newer older")
}
