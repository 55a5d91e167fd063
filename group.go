package eddy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"example.com/eddy/internal/guard"
)

// A Group is several loops that start and stop together, each on a goroutine of its own. Its
// methods are safe from any goroutine. Running or closing it while it is running panics.
type Group struct {
	loops []*Loop

	mu      sync.Mutex
	stopAll context.CancelFunc // nil unless the group is running
	stopped bool               // Stop came between runs
	done    chan struct{}
	ended   bool // done is closed
}

// NewGroup returns a group of n loops, or of one for each of [runtime.GOMAXPROCS] if n is zero. The
// caller must close it.
func NewGroup(n int, config Config) (*Group, error) {
	if n < 0 {
		return nil, fmt.Errorf("eddy: a group cannot have %d loops", n)
	}
	g := &Group{done: make(chan struct{})}
	for range cmp.Or(n, runtime.GOMAXPROCS(0)) {
		l, err := New(config)
		if err != nil {
			return nil, errors.Join(err, g.Close())
		}
		g.loops = append(g.loops, l)
	}
	return g, nil
}

// Loops returns the group's loops. While the group runs, reach them through their [Remote].
func (g *Group) Loops() []*Loop { return slices.Clone(g.loops) }

// Run runs every loop as [Loop.RunForever] does. When one returns, Run stops the others and waits
// for them. A Stop, of the group or of any loop, is the normal way for a group to end, so Run
// then returns nil and not [ErrStopped]. Otherwise it returns the first failure or the error of ctx.
// A panic that [Config.OnPanic] does not handle is returned as a [*PanicError].
func (g *Group) Run(ctx context.Context) error {
	together, stopAll := context.WithCancel(ctx)
	defer stopAll()
	g.begin(stopAll)
	defer g.end()
	results := make(chan error, len(g.loops))
	for _, l := range g.loops {
		l.env.Go(func() {
			runAndReport(func() error { return l.RunForever(together) }, func(err error) { results <- err })
		})
	}
	var first error
	for _, l := range g.loops {
		l.env.Await(func() bool { return len(results) > 0 })
		err := <-results
		stopAll()
		if first == nil && err != ErrStopped && err != together.Err() { //nolint:errorlint // a panic may wrap either
			first = err
		}
	}
	if first == nil {
		return ctx.Err()
	}
	return first
}

func (g *Group) begin(stopAll context.CancelFunc) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopAll != nil {
		misuse("Group.Run", "the group is running")
	}
	g.stopAll = stopAll
	if g.stopped {
		g.stopped = false
		stopAll()
	}
	if g.ended {
		g.done, g.ended = make(chan struct{}), false
	}
}

func (g *Group) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopAll = nil
	if !g.ended {
		g.ended = true
		close(g.done)
	}
}

// Done returns a channel that is closed once the latest Run has ended, or the group has closed. Before
// any Run it refers to the first. A goroutine that waits for work on the loops can use it to stop
// waiting.
func (g *Group) Done() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.done
}

// Stop makes Run return, without waiting for that. If the group is not running, the next Run
// returns at once.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopAll != nil {
		g.stopAll()
	} else {
		g.stopped = true
	}
}

// Close closes every loop, on the calling goroutine. Like [Loop.Close], it must not run
// concurrently with another Close.
func (g *Group) Close() error {
	g.mu.Lock()
	running := g.stopAll != nil
	g.mu.Unlock()
	if running {
		misuse("Group.Close", "the group is running")
	}
	defer g.end()
	var errs []error
	for _, l := range g.loops {
		errs = append(errs, l.Close())
	}
	return errors.Join(errs...)
}

var errGoexit = fmt.Errorf("eddy: %w", guard.ErrGoexit)

// runAndReport calls work and then report, even if work panics or ends the goroutine.
func runAndReport(work func() error, report func(error)) {
	err := errGoexit
	defer func() { report(err) }()
	guard.Run(func() { err = work() }, func(p *guard.Panic) {
		if !p.IsGoexit() {
			err = (*PanicError)(p)
		}
	})
}
