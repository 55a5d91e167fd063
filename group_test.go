package eddy_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
)

// idleGroup returns a group that is not running.
func idleGroup(t *testing.T, n int) *eddy.Group {
	eddytest.CheckLeaks(t)
	g, err := eddy.NewGroup(n, eddy.Config{})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, g.Close()) })
	return g
}

func groupIsDone(g *eddy.Group) bool {
	select {
	case <-g.Done():
		return true
	default:
		return false
	}
}

func TestGroupHasALoopForEachProcessorByDefault(t *testing.T) {
	assert.Equal(t, "the number of loops", len(idleGroup(t, 0).Loops()), runtime.GOMAXPROCS(0))
}

func TestGroupRefusesBadSettings(t *testing.T) {
	eddytest.CheckLeaks(t)
	if _, err := eddy.NewGroup(-1, eddy.Config{}); err == nil {
		t.Error("a group has -1 loops")
	}
	_, err := eddy.NewGroup(2, eddy.Config{Backend: "none"})
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestGroupRunsItsLoopsAtOnce(t *testing.T) {
	g := idleGroup(t, 4)
	var meeting sync.WaitGroup
	meeting.Add(4)
	for _, loop := range g.Loops() {
		loop.After(0, func() {
			meeting.Done()
			meeting.Wait()
			g.Stop()
		})
	}
	assert.OK(t, g.Run(timeoutContext(t)))
}

func TestGroupReturnsTheFirstFailureAndStopsTheRest(t *testing.T) {
	cause := errors.New("cause")
	for name, c := range map[string]struct {
		fail func(*eddy.Loop)
		want string
	}{
		"poll":   {func(l *eddy.Loop) { spyOn(l).beforeWait = func(int64) error { return cause } }, "eddy: poll: cause"},
		"panic":  {func(l *eddy.Loop) { l.After(0, func() { panic(cause) }) }, "panic: cause"},
		"Goexit": {func(l *eddy.Loop) { l.After(0, runtime.Goexit) }, "eddy: runtime.Goexit was called"},
		"panic with a harmless error": {
			func(l *eddy.Loop) { l.After(0, func() { panic(eddy.ErrStopped) }) }, "panic: eddy: loop stopped",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx := idleGroup(t, 3), timeoutContext(t)
			c.fail(g.Loops()[1])
			err := g.Run(ctx)
			assert.OK(t, ctx.Err())
			if err == nil || err.Error() != c.want {
				t.Errorf("got error %v, want %s", err, c.want)
			}
			if p, ok := errors.AsType[*eddy.PanicError](err); ok && !strings.Contains(string(p.Stack), "group_test.go") {
				t.Errorf("the stack does not show the panic:\n%s", p.Stack)
			}
		})
	}
}

func TestGroupStopsWithAnyOfItsLoops(t *testing.T) {
	g := idleGroup(t, 3)
	last := g.Loops()[2]
	last.After(0, last.Stop)
	assert.OK(t, g.Run(timeoutContext(t)))
}

func TestGroupStopsWithItsContext(t *testing.T) {
	g := idleGroup(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	g.Loops()[1].After(0, cancel)
	assert.ErrorIs(t, g.Run(ctx), context.Canceled)
}

func TestGroupStopEndsOneRunOnly(t *testing.T) {
	g := idleGroup(t, 2)
	g.Stop()
	assert.OK(t, g.Run(timeoutContext(t)))

	first, second := g.Loops()[0], g.Loops()[1]
	second.After(0, func() {
		for range 100 { // some come after the other loop has returned
			g.Stop()
			runtime.Gosched()
		}
	})
	assert.OK(t, g.Run(timeoutContext(t)))

	ran := false
	first.After(ms, func() { ran = true; g.Stop() })
	assert.OK(t, g.Run(timeoutContext(t)))
	assert.Equal(t, "whether the third run got anywhere", ran, true)
}

func TestGroupStopRacingTheRunAlwaysEndsIt(t *testing.T) {
	g := idleGroup(t, 2)
	for _, ctx := range rounds(t, 10_000) {
		go g.Stop()
		assert.OK(t, g.Run(ctx))
	}
}

func TestGroupIsDoneAfterEachRunAndOnceClosed(t *testing.T) {
	g := idleGroup(t, 2)
	assert.Equal(t, "done before the run", groupIsDone(g), false)
	for range 2 {
		g.Loops()[0].After(0, func() {
			assert.Equal(t, "done during the run", groupIsDone(g), false)
			g.Stop()
		})
		assert.OK(t, g.Run(timeoutContext(t)))
		assert.Equal(t, "done after the run", groupIsDone(g), true)
	}
	unused := idleGroup(t, 2)
	assert.OK(t, unused.Close())
	assert.Equal(t, "done after closing", groupIsDone(unused), true)
	assert.ErrorIs(t, unused.Run(timeoutContext(t)), eddy.ErrClosed)
}

func TestRunningOrClosingARunningGroupPanics(t *testing.T) {
	g := eddytest.StartGroup(t, 2, eddy.Config{})
	assert.Panics(t, "eddy: Group.Run: the group is running", func() { _ = g.Run(t.Context()) })
	assert.Panics(t, "eddy: Group.Close: the group is running", func() { _ = g.Close() })
	assert.Equal(t, "done", groupIsDone(g), false)
}

func TestDebugCatchesOneLoopUsingAnother(t *testing.T) {
	loops := eddytest.StartGroup(t, 2, eddy.Config{}).Loops()
	assert.OK(t, loops[0].Remote().Call(timeoutContext(t), func() {
		assert.Panics(t, "eddy: Loop.After: called from another goroutine", func() { loops[1].After(0, nothing) })
	}))
}
