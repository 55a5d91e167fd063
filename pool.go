package eddy

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"example.com/eddy/internal/env"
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
	waiting queue.Set[*job]
}

type job struct {
	ctx     context.Context
	cancel  context.CancelFunc
	unwatch func() bool // stops waiting for the cancellation of ctx
	work    func() error
	report  func(error) // on any goroutine
	abandon func()      // on the loop, as it closes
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
	jobs := &loop.jobs
	if jobs.closed {
		return ErrClosed
	}
	j := new(job)
	j.ctx, j.cancel = context.WithCancel(ctx)
	release := loop.Hold()
	finish := func() {
		jobs.outstanding.Delete(j)
		j.cancel()
		release()
	}
	var result, none T
	j.work = func() (err error) {
		result, err = work(j.ctx)
		return err
	}
	j.report = func(err error) {
		_ = loop.remote.Deliver(func() { // if the loop has closed, abandon runs instead
			finish()
			Attribute(loop, done)
			done(result, err)
		})
	}
	j.abandon = func() {
		finish()
		loop.callbacks++
		done(none, ErrClosed)
	}
	if !pool.add(&loop.env, j) {
		finish()
		return ErrPoolFull
	}
	jobs.outstanding.Add(j)
	return nil
}

// jobSet is the jobs whose results one loop waits for.
type jobSet struct {
	outstanding queue.Set[*job]
	closed      bool
}

// close resumes where it left off, if it is called again after a panic.
func (s *jobSet) close() {
	s.closed = true
	for s.outstanding.Len() > 0 {
		j, _ := s.outstanding.First()
		j.abandon()
	}
}

func (p *Pool) add(e *env.Env, j *job) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maxWorkers := p.config.Workers
	if e.Simulated() {
		maxWorkers = p.simulatedWorkers
	}
	switch {
	case p.workers < maxWorkers:
		p.workers++
		e.Go(func() { p.serve(e, j) })
	case p.waiting.Len() < p.config.MaxQueue:
		p.waiting.Add(j)
		j.unwatch = e.AfterDone(j.ctx, func() { p.withdraw(j) })
	default:
		return false
	}
	return true
}

func (p *Pool) withdraw(j *job) {
	p.mu.Lock()
	wasWaiting := p.waiting.Delete(j)
	p.mu.Unlock()
	if wasWaiting {
		j.report(j.ctx.Err())
	}
}

// take returns a worker's next job. If there is none, the worker must exit.
func (p *Pool) take() *job {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Len() == 0 {
		p.workers--
		return nil
	}
	j, _ := p.waiting.First()
	p.waiting.Delete(j)
	j.unwatch()
	return j
}

func (p *Pool) serve(e *env.Env, j *job) {
	defer func() {
		if j != nil { // the job called runtime.Goexit
			e.Go(func() { p.serve(e, p.take()) })
		}
	}()
	for ; j != nil; j = p.take() {
		if err := j.ctx.Err(); err != nil {
			j.report(err)
		} else {
			runAndReport(j.work, j.report)
		}
	}
}
