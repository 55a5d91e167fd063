//go:build unix

package eddy_test

import (
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestUrgentSystemEventsDoNotWaitForPosts(t *testing.T) {
	for name, start := range map[string]func(*rig){
		"signal": func(r *rig) {
			w := r.signal("told", r.Stop)
			w.SetPriority(eddy.MaxPriority)
			assert.OK(r.t, w.Start(syscall.SIGUSR1))
			raise(syscall.SIGUSR1)
		},
		"child": func(r *rig) {
			k, w := spawn(r.t, 0), new(eddy.Child)
			w.Init(r.Loop, func(eddy.ChildStatus) { r.logs("told", r.Stop)() })
			w.SetPriority(eddy.MaxPriority)
			assert.OK(r.t, w.Start(k.Process))
			k.exit()
		},
		"path": func(r *rig) {
			path, w := r.t.TempDir()+"/f", new(eddy.Stat)
			w.Init(r.Loop, func(_, _ eddy.FileState) { r.logs("told", r.Stop)() })
			w.SetPriority(eddy.MaxPriority)
			assert.OK(r.t, w.Start(path, ms))
			openPath(r.t, path)
		},
	} {
		t.Run(name, func(t *testing.T) { withBudgetAlwaysSpent(newRealRig(t, tinyBudget), start) })
		if name == "child" {
			t.Run("child without a pidfd", func(t *testing.T) {
				disablePidfds(t)
				withBudgetAlwaysSpent(newRealRig(t, tinyBudget), start)
			})
		}
	}
}

var tinyBudget = eddy.Config{Budget: eddy.Budget{Callbacks: 1, UpTo: 1}}

// withBudgetAlwaysSpent expects "told" of a loop on which nothing below priority 1 gets a turn.
func withBudgetAlwaysSpent(r *rig, start func(*rig)) {
	started[eddy.Idle](r.Loop, 1, nothing)
	start(r)
	r.runTo(eddy.ErrStopped, "told")
}
