package eddy

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/goroutine"
	"example.com/eddy/internal/queue"
)

// ErrPoolFull means that a job was refused because [PoolConfig.MaxQueue] are waiting.
var ErrPoolFull = errors.New("eddy: too many jobs waiting")

// PoolConfig holds a pool's limits. A field left zero takes its default.
type PoolConfig struct {
	// Workers is how many jobs run at once. The default is four for each of GOMAXPROCS, which suits
	// work that blocks; for heavy computing, leave the loops a core. In a simulation it is 16.
	Workers int

	// MaxQueue is how many jobs may wait for a worker. The default is 65,536.
	MaxQueue int
}

// A Pool runs blocking or heavy work off the loop: see [Submit]. Any number of loops may share one.
// It has goroutines only while it has jobs, so it needs no closing.
type Pool struct {
	config           PoolConfig
	simulatedWorkers int // replaces config.Workers, whose default differs among machines

	mu      sync.Mutex
	workers int
	waiting queue.List[*job]
}

// A job is a call of Submit.
type job struct {
	task
	loop    *Loop
	pool    *Pool
	ctx     context.Context
	cancel  context.CancelFunc
	unwatch func() bool // stops waiting for the end of the caller's context; nil unless it is watched
	err     error

	waiting     queue.Link[*job] // in the pool, under its lock
	outstanding queue.Link[*job] // in the loop
}

// A task is the part of a job that knows the type of the result.
type task interface {
	run() error
	deliver() // on the loop
	abandon() // on the loop, as it closes
}

type typedJob[T any] struct {
	job
	work   func(context.Context) (T, error)
	done   func(T, error)
	result T
}

func (j *typedJob[T]) run() (err error) {
	j.result, err = j.work(j.ctx)
	return err
}

func (j *typedJob[T]) deliver() {
	j.finish()
	MeterAs(j.loop, j.done)
	j.done(j.result, j.err)
}

func (j *typedJob[T]) abandon() {
	j.pool.withdraw(&j.job)
	j.finish()
	j.loop.callbacks++
	var none T // the work may be writing the result
	j.done(none, ErrClosed)
}

// report may be called on any goroutine. If the loop has closed, abandon runs instead of deliver.
func (j *job) report(err error) {
	j.err = err
	_ = j.loop.remote.Deliver(j.deliver)
}

func (j *job) finish() {
	j.loop.jobs.outstanding.Remove(&j.outstanding)
	j.loop.countHold(j.loop.jobs.holder[0], -1)
	if j.unwatch != nil {
		j.unwatch()
	}
	j.cancel()
}

// NewPool returns a pool. Any goroutine may call it.
func NewPool(config PoolConfig) (*Pool, error) {
	if config.Workers < 0 || config.MaxQueue < 0 {
		return nil, errors.New("eddy: the fields of PoolConfig must not be negative")
	}
	p := &Pool{simulatedWorkers: cmp.Or(config.Workers, 16)}
	p.config.Workers = cmp.Or(config.Workers, 4*runtime.GOMAXPROCS(0))
	p.config.MaxQueue = cmp.Or(config.MaxQueue, 1<<16)
	return p, nil
}

// Submit runs work on one of pool's workers, and then done, with the result, on loop. It belongs to
// the loop's goroutine, and never blocks. The job keeps the loop alive.
//
// Either Submit fails, with [ErrPoolFull] or [ErrClosed], or done runs exactly once. If work
// panics, done gets a [*PanicError]. Cancelling ctx withdraws a job that has not begun, and done
// gets the error of ctx; one that has begun sees the cancellation. If the loop closes first, the
// job is cancelled and done gets ErrClosed, without waiting for work to return. The context
// that work is given has ended by the time done runs, so the result must not depend on it.
func Submit[T any](ctx context.Context, loop *Loop, pool *Pool, work func(context.Context) (T, error), done func(T, error)) error {
	loop.AssertOwner("Submit")
	if work == nil || done == nil {
		misuse("Submit", "work and done must not be nil")
	}
	if pool == nil || pool.config.Workers == 0 {
		misuse("Submit", "the pool must come from NewPool")
	}
	if loop.jobs.closed {
		return ErrClosed
	}
	typed := &typedJob[T]{work: work, done: done}
	j := &typed.job
	j.task, j.loop, j.pool = typed, loop, pool
	j.ctx, j.cancel = context.WithCancel(ctx)
	loop.jobs.outstanding.Push(&j.outstanding, j)
	if loop.jobs.holder[0] == 0 {
		runtime.Callers(1, loop.jobs.holder[:])
	}
	loop.countHold(loop.jobs.holder[0], 1)
	waits, err := pool.add(j)
	if err != nil {
		j.finish()
	} else if waits && ctx.Done() != nil {
		j.unwatch = loop.env.AfterDone(ctx, func() {
			if pool.withdraw(j) {
				j.report(ctx.Err())
			}
		})
	}
	return err
}

// jobSet is the jobs whose results one loop waits for.
type jobSet struct {
	outstanding queue.List[*job]
	holder      [1]uintptr // Submit, as the caller of their holds; finding that takes longer than a small job
	closed      bool
}

// close resumes where it left off, if it is called again after a panic.
func (s *jobSet) close() {
	s.closed = true
	for s.outstanding.Len() > 0 {
		s.outstanding.Front().abandon()
	}
}

// add gives j to a new worker, or has it wait.
func (p *Pool) add(j *job) (waits bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e, maxWorkers := &j.loop.env, p.config.Workers
	if e.Simulated() {
		maxWorkers = p.simulatedWorkers
	}
	switch {
	case p.workers < maxWorkers:
		p.workers++
		e.Go(func() { p.serve(e, j) })
		return false, nil
	case p.waiting.Len() < p.config.MaxQueue:
		p.waiting.Push(&j.waiting, j)
		return true, nil
	}
	return false, ErrPoolFull
}

// withdraw reports whether j was still waiting.
func (p *Pool) withdraw(j *job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting.Remove(&j.waiting)
}

// take returns a worker's next job. If there is none, the worker must exit.
func (p *Pool) take() *job {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len() == 0 {
		p.workers--
		return nil
	}
	j := p.waiting.Front()
	p.waiting.Remove(&j.waiting)
	return j
}

func (p *Pool) serve(e *env.Env, j *job) {
	goroutine.GrowStack()
	defer func() {
		if j != nil { // the job called runtime.Goexit
			e.Go(func() { p.serve(e, p.take()) })
		}
	}()
	for ; j != nil; j = p.take() {
		if err := j.ctx.Err(); err != nil {
			j.report(err)
		} else {
			runAndReport(j.run, j.report)
		}
	}
}
