package eddy_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
)

const ms = time.Millisecond

// noDeadline is the context that costs a run nothing: no allocation, and no runtime timer.
var noDeadline = context.Background()

// A rig is a loop under test, and a log of what its callbacks saw.
type rig struct {
	*eddy.Loop
	t     *testing.T
	ctx   context.Context // ends if the test hangs
	clock *eddytest.Clock // nil on the real clock
	log   []string
}

func newRig(t *testing.T) *rig { return newRigWith(t, eddy.Config{}) }

func newRigWith(t *testing.T, config eddy.Config) *rig {
	wine.PinThread(t)
	loop, clock := eddytest.NewVirtualLoop(t, config)
	return &rig{Loop: loop, t: t, ctx: timeoutContext(t), clock: clock}
}

func newRealRig(t *testing.T, config eddy.Config) *rig {
	wine.PinThread(t)
	return &rig{Loop: eddytest.NewLoop(t, config), t: t, ctx: timeoutContext(t)}
}

// newFastLoop returns a loop without the cost of Config.Debug.
func newFastLoop(t testing.TB, config eddy.Config) *eddy.Loop {
	eddytest.CheckLeaks(t)
	loop, err := eddy.New(config)
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, loop.Close()) })
	return loop
}

func timeoutContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// rounds counts to n, with a context that ends if the count stalls, however slow the system is.
func rounds(t *testing.T, n int) iter.Seq2[int, context.Context] {
	return func(yield func(int, context.Context) bool) {
		var ctx context.Context
		for i := range n {
			if i%100 == 0 {
				ctx = timeoutContext(t)
			}
			if !yield(i, ctx) {
				return
			}
		}
	}
}

func nothing() {}

func (r *rig) note(entry string) { r.log = append(r.log, entry) }

// logs returns a callback that logs name, and then does the rest.
func (r *rig) logs(name string, rest ...func()) func() {
	return func() {
		r.note(name)
		for _, fn := range rest {
			fn()
		}
	}
}

// logsTime is like logs, but logs the virtual time too.
func (r *rig) logsTime(name string, rest ...func()) func() {
	return func() { r.logs(fmt.Sprint(name, "@", r.clock.Elapsed()), rest...)() }
}

// expect checks and empties the log.
func (r *rig) expect(want string) {
	r.t.Helper()
	assert.Equal(r.t, "the log", strings.Join(r.log, " "), want)
	r.log = nil
}

// timer returns one that is not started.
func (r *rig) timer(priority eddy.Priority, callback func()) *eddy.Timer {
	w := new(eddy.Timer)
	w.Init(r.Loop, callback)
	w.SetPriority(priority)
	return w
}

// io returns a watcher, not started, that logs its name and events, and then does the rest.
func (r *rig) io(name string, rest ...func()) *eddy.IO {
	w := new(eddy.IO)
	w.Init(r.Loop, func(events eddy.Events) { r.logs(name+":"+events.String(), rest...)() })
	return w
}

// watch is like io, but starts the watcher.
func (r *rig) watch(name string, e *end, interest eddy.Events, rest ...func()) *eddy.IO {
	r.t.Helper()
	w := r.io(name, rest...)
	assert.OK(r.t, w.Start(e.fd, interest))
	return w
}

// readable returns a socket with a byte waiting.
func (r *rig) readable() *end {
	near, far := socketPair(r.t)
	far.send("x")
	return near
}

func (r *rig) post(fn func()) {
	if err := r.Remote().Post(fn); err != nil {
		r.t.Error(err)
	}
}

// run runs the loop until it is empty, and checks the log.
func (r *rig) run(want string) {
	r.t.Helper()
	r.runTo(nil, want)
}

func (r *rig) runTo(result error, want string) {
	r.t.Helper()
	assert.ErrorIs(r.t, r.Run(r.ctx), result)
	r.expect(want)
}

// step runs one iteration, and checks the log.
func (r *rig) step(want string) {
	r.t.Helper()
	assert.OK(r.t, r.RunNoWait())
	r.expect(want)
}

// once runs the loop until a callback has run, and checks the log.
func (r *rig) once(want string) {
	r.t.Helper()
	assert.OK(r.t, r.RunOnce(r.ctx))
	r.expect(want)
}

// runFor lets d pass, and checks the log.
func (r *rig) runFor(d time.Duration, want string) {
	r.t.Helper()
	r.After(d, r.Stop)
	r.runTo(eddy.ErrStopped, want)
}

// wantSleep checks that the loop has nothing to do: only then does virtual time pass.
func (r *rig) wantSleep() {
	r.t.Helper()
	before := r.Iterations()
	r.After(time.Hour, r.logs("slept"))
	assert.OK(r.t, r.RunOnce(r.ctx))
	r.expect("slept")
	r.wantNoSpin(before)
}

// wantNoSpin checks that the loop did not spin after the given iteration.
func (r *rig) wantNoSpin(since uint64) {
	r.t.Helper()
	if n := r.Iterations() - since; n > 3 {
		r.t.Errorf("%d iterations, want at most 3", n)
	}
}

func (r *rig) need(feature eddy.Features, name string) {
	if b := r.Backend(); b.Features&feature == 0 {
		r.t.Skipf("%s has no %s", b.Name, name)
	}
}

// A spy stands between a loop and its backend.
type spy struct {
	poller.Backend
	calls      []string // to Add, Modify and Remove
	refusal    error    // what Add fails with
	wakes      atomic.Int64
	beforeWait func(deadline int64) error
}

func spyOn(loop *eddy.Loop) *spy {
	s := &spy{beforeWait: func(int64) error { return nil }}
	eddy.WrapBackend(loop, func(b poller.Backend) poller.Backend {
		s.Backend = b
		return s
	})
	return s
}

func (s *spy) Add(fd int, gen uint32, interest poller.Events) error {
	s.calls = append(s.calls, "add")
	if s.refusal != nil {
		return s.refusal
	}
	return s.Backend.Add(fd, gen, interest)
}

func (s *spy) Modify(fd int, gen uint32, interest poller.Events) error {
	s.calls = append(s.calls, "modify")
	return s.Backend.Modify(fd, gen, interest)
}

func (s *spy) Remove(fd int) {
	s.calls = append(s.calls, "remove")
	s.Backend.Remove(fd)
}

func (s *spy) Wake() {
	s.wakes.Add(1)
	s.Backend.Wake()
}

func (s *spy) Wait(deadline int64) ([]poller.Event, error) {
	if err := s.beforeWait(deadline); err != nil {
		return nil, err
	}
	return s.Backend.Wait(deadline)
}

// whenAsleep runs fn on another goroutine once the loop has decided to block.
func (r *rig) whenAsleep(fn func()) {
	started := false
	spyOn(r.Loop).beforeWait = func(deadline int64) error {
		if deadline != poller.NoWait && !started {
			started = true
			time.AfterFunc(5*ms, fn) // time enough for a loop that spins to show it
		}
		return nil
	}
}

type lifecycle interface {
	Active() bool
	Pending() bool
}

func wantState(t testing.TB, w lifecycle, want string) {
	t.Helper()
	got := "stopped"
	if w.Active() {
		got = "active"
	}
	if w.Pending() {
		got += " and pending"
	}
	assert.Equal(t, "the watcher", got, want)
}

func onOtherGoroutine(fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	<-done
}
