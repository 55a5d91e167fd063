package eddy

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
)

// A Group is several loops that start and stop together, each on a goroutine of its own. Its
// methods are safe from any goroutine, but Close must not overlap Run.
type Group struct{ loops []*Loop }

// NewGroup returns a group of n loops, or of one for each of [runtime.GOMAXPROCS] if n is zero. The
// caller must close it.
func NewGroup(n int, config Config) (*Group, error) {
	if n < 0 {
		return nil, fmt.Errorf("eddy: a group cannot have %d loops", n)
	}
	if n == 0 {
		n = runtime.GOMAXPROCS(0)
	}
	g := new(Group)
	for range n {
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
// for them. It returns nil after a Stop, and otherwise the first failure or the error of ctx. A
// panic that [Config.OnPanic] does not take is returned as a [*PanicError].
func (g *Group) Run(ctx context.Context) error {
	together, stopAll := context.WithCancel(ctx)
	defer stopAll()
	results := make(chan error, len(g.loops))
	for _, l := range g.loops {
		go guard(func() error { return l.RunForever(together) }, func(err error) { results <- err })
	}
	var first error
	for range g.loops {
		err := <-results
		stopAll()
		var panicked *PanicError
		if first == nil && (errors.As(err, &panicked) || !errors.Is(err, ErrStopped) && !errors.Is(err, together.Err())) {
			first = err
		}
	}
	if first == nil {
		return ctx.Err()
	}
	return first
}

// Stop makes Run return, without waiting for that. If the group is not running, the next Run
// returns at once.
func (g *Group) Stop() { g.loops[0].remote.Stop() }

// Close closes every loop, on the calling goroutine.
func (g *Group) Close() error {
	var errs []error
	for _, l := range g.loops {
		errs = append(errs, l.Close())
	}
	return errors.Join(errs...)
}

var errGoexit = errors.New("eddy: runtime.Goexit was called")

// guard calls work and then report, however work ends.
func guard(work func() error, report func(error)) {
	err := errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value, debug.Stack()}
		}
		report(err)
	}()
	err = work()
}
