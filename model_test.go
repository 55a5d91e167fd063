package eddy_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/assert"
)

// One seeded script drives a loop and a model of it. The script goes on inside the callbacks, so
// the two logs stay equal only while they agree on which callbacks run, when and in what order.

type kind int

const (
	timerKind kind = iota
	idleKind
	prepareKind
	checkKind
	asyncKind
)

var kinds = []kind{
	timerKind, timerKind, timerKind, timerKind, timerKind, timerKind, timerKind, timerKind,
	idleKind, idleKind, prepareKind, prepareKind, checkKind, checkKind, asyncKind, asyncKind,
}

// A scriptedWatcher is a watcher as the script sees it. Only a timer uses the durations.
type scriptedWatcher interface {
	lifecycle
	Stop()
	Feed()
	Clear() bool
	SetPriority(eddy.Priority)
	SetKeepLoopAlive(bool)
	start(delay time.Duration)
	trigger(delay, repeat time.Duration) // resets a timer, or sends to an async watcher
}

type script struct {
	random  *rand.Rand
	puppets []scriptedWatcher
	log     []string

	elapsed func() time.Duration
	advance func(time.Duration)
	iterate func()
	wait    func() // runs until a callback has run
}

func (s *script) duration() time.Duration { // few values, for ties; far apart, for the wheel's levels
	return []time.Duration{0, 0, 1, ms, ms, 2 * ms, 70 * ms, time.Second, time.Hour}[s.random.IntN(9)]
}

func (s *script) act() {
	i := s.random.IntN(len(s.puppets))
	switch w := s.puppets[i]; s.random.IntN(12) {
	case 0, 1:
		w.start(s.duration())
	case 2, 3:
		w.trigger(s.duration(), s.duration())
	case 4, 5, 6:
		w.Stop()
	case 7:
		w.Feed()
	case 8:
		s.log = append(s.log, fmt.Sprint("clear ", i, w.Clear(), w.Active()))
	case 9:
		if !w.Pending() {
			w.SetPriority(eddy.Priority(s.random.IntN(5) - 2))
		}
	case 10:
		w.SetKeepLoopAlive(s.random.IntN(2) == 0)
	case 11:
		s.advance(s.duration() / 10)
	}
}

func (s *script) callback(i int) {
	s.log = append(s.log, fmt.Sprint("callback ", i, " at ", s.elapsed(), s.puppets[i].Active()))
	for range s.random.IntN(4) {
		s.act()
	}
}

func (s *script) play(seed uint64) []string {
	s.random = rand.New(rand.NewPCG(seed, 0))
	for range 300 {
		for range s.random.IntN(6) {
			s.act()
		}
		if s.random.IntN(3) > 0 {
			s.iterate()
		} else {
			s.runOnce()
		}
		s.log = append(s.log, fmt.Sprint("returned at ", s.elapsed()))
	}
	return s.log
}

// runOnce lets the loop block. A loop may wake and find nothing, which the model cannot foresee, so
// the watchers that would notice are stopped; and one timer makes sure that the wait ends.
func (s *script) runOnce() {
	for i, k := range kinds {
		if k == prepareKind || k == checkKind {
			s.puppets[i].Stop()
		}
	}
	s.puppets[0].start(time.Hour)
	s.wait()
}

func TestLoopAgreesWithItsModel(t *testing.T) {
	for seed := range uint64(60) {
		config := eddy.Config{MaxBatch: 1 + int(seed%5)}
		config.Budget = eddy.Budget{Callbacks: int(seed % 3), UpTo: eddy.Priority(seed%4) - 1}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			got, want := realScript(t, config).play(seed), modelScript(config).play(seed)
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("after %q\ngot %q, want %q", got[max(i-5, 0):i], got[i], want[i])
				}
			}
			assert.Equal(t, "the length of the log", len(got), len(want))
		})
	}
}

type realTimer struct{ eddy.Timer }

func (w *realTimer) start(delay time.Duration) { w.Start(delay) }

func (w *realTimer) trigger(delay, repeat time.Duration) {
	w.SetRepeat(repeat)
	w.Reset(delay)
}

type realHook struct{ hook }

func (w realHook) start(time.Duration) { w.Start() }

func (w realHook) trigger(_, _ time.Duration) {
	if async, ok := w.hook.(*eddy.Async); ok {
		async.Sender().Send()
	}
}

func realScript(t *testing.T, config eddy.Config) *script {
	loop, clock, ctx := newFastLoop(t, config), env.NewVirtualClock(1, midnight), timeoutContext(t)
	assert.OK(t, env.Attach(loop, clock.Env()))
	s := &script{
		elapsed: func() time.Duration { return clock.Wall().Sub(midnight) },
		advance: clock.Advance,
		iterate: func() { assert.OK(t, loop.RunNoWait()) },
		wait:    func() { assert.OK(t, loop.RunOnce(ctx)) },
	}
	for i, k := range kinds {
		callback := func() { s.callback(i) }
		var w scriptedWatcher
		switch k {
		case timerKind:
			timer := new(realTimer)
			timer.Init(loop, callback)
			w = timer
		case idleKind:
			w = realHook{started[eddy.Idle](loop, 0, callback)}
		case prepareKind:
			w = realHook{prepare(loop, 0, callback)}
		case checkKind:
			w = realHook{started[eddy.Check](loop, 0, callback)}
		case asyncKind:
			w = realHook{started[eddy.Async](loop, 0, callback)}
		}
		w.Stop()
		w.SetKeepLoopAlive(true)
		s.puppets = append(s.puppets, w)
	}
	return s
}
