package eddy_test

import (
	"os"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestMistakesPanicNamingTheCall(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	w, timer := r.watch("io", near, eddy.Read), r.After(time.Second, nothing)
	for want, mistake := range map[string]func(){
		"Timer.Start: Init must come first":         func() { new(eddy.Timer).Start(0) },
		"IO.Start: Init must come first":            func() { _ = new(eddy.IO).Start(near.fd, eddy.Read) },
		"Timer.Init: the loop and the callback":     func() { new(eddy.Timer).Init(nil, nothing) },
		"IO.Init: the loop and the callback":        func() { new(eddy.IO).Init(r.Loop, nil) },
		"Loop.After: the loop and the callback":     func() { r.After(0, nil) },
		"Loop.Every: the interval must be positive": func() { r.Every(0, nothing) },
		"Timer.Init: the watcher must be stopped":   func() { timer.Init(r.Loop, nothing) },
		"IO.Start: the watcher is active on":        func() { _ = w.Start(far.fd, eddy.Read) },
		"IO.Start: only Read":                       func() { _ = r.io("io").Start(far.fd, eddy.Timeout) },
		"IO.Modify: only Read":                      func() { w.Modify(eddy.Edge) },
		"IO.Modify: the watcher must be active":     func() { r.io("io").Modify(eddy.Read) },
		"Remote.Post: the function must not be nil": func() { _ = r.Remote().Post(nil) },
		"Remote.Call: the function must not be nil": func() { _ = r.Remote().Call(r.ctx, nil) },
		"NewLocal: open must not be nil":            func() { eddy.NewLocal[int](nil, nil) },
	} {
		assert.Panics(t, "eddy: "+want, mistake)
	}
}

func TestDebugCatchesCallsFromAnotherGoroutine(t *testing.T) {
	r := newRig(t)
	w, timer, release := r.io("io"), r.timer(0, nothing), r.Hold()
	periodic, signal, child := r.periodic(eddy.Schedule{}), r.signal("signal"), r.child("child")
	periodic.Stop()
	stat, embed := new(eddy.Stat), new(eddy.Embed)
	stat.Init(r.Loop, func(_, _ eddy.FileState) {})
	embed.Init(r.Loop, nil)
	calls := map[string]func(){
		"Loop.After":           func() { r.After(0, nothing) },
		"Loop.Every":           func() { r.Every(ms, nothing) },
		"Loop.Now":             func() { r.Now() },
		"Loop.Refresh":         func() { r.Refresh() },
		"Loop.Iterations":      func() { r.Iterations() },
		"Loop.Suspend":         r.Suspend,
		"Loop.Resume":          r.Resume,
		"Loop.Reinit":          func() { _ = r.Reinit() },
		"Loop.Meter":           func() { r.Meter() },
		"Loop.Watchers":        func() { r.Watchers() },
		"Loop.Hold":            func() { r.Hold() },
		"release of Loop.Hold": release,
		"Local.Get":            func() { r.local("local").Get(r.Loop) },
		"Layer.Method":         func() { r.AssertOwner("Layer.Method") },
		"SetPriority":          func() { w.SetPriority(1) },
		"SetKeepLoopAlive":     func() { w.SetKeepLoopAlive(false) },
		"Clear":                func() { timer.Clear() },
		"Timer.Init":           func() { timer.Init(r.Loop, nothing) },
		"Timer.Start":          func() { timer.Start(0) },
		"Timer.StartAt":        func() { timer.StartAt(0) },
		"Timer.Reset":          func() { timer.Reset(0) },
		"Timer.ResetAt":        func() { timer.ResetAt(0) },
		"Timer.SetRepeat":      func() { timer.SetRepeat(0) },
		"Timer.Remaining":      func() { timer.Remaining() },
		"Timer.Again":          timer.Again,
		"Timer.Feed":           timer.Feed,
		"Timer.Stop":           timer.Stop,
		"IO.Start":             func() { _ = w.Start(-1, eddy.Read) },
		"IO.Modify":            func() { w.Modify(0) },
		"IO.SetTimeout":        func() { w.SetTimeout(0) },
		"IO.Feed":              func() { w.Feed(0) },
		"IO.Clear":             func() { w.Clear() },
		"IO.Stop":              w.Stop,
		"Periodic.Start":       func() { periodic.Start(eddy.Schedule{}) },
		"Periodic.Reset":       func() { periodic.Reset(eddy.Schedule{}) },
		"Periodic.SetSchedule": func() { periodic.SetSchedule(eddy.Schedule{}) },
		"Periodic.Next":        func() { periodic.Next() },
		"Periodic.Stop":        periodic.Stop,
		"Signal.Start":         func() { _ = signal.Start(os.Interrupt) },
		"Signal.Stop":          signal.Stop,
		"Child.StartPid":       func() { _ = child.StartPid(-1) },
		"Child.SetTrace":       func() { child.SetTrace(true) },
		"Child.Feed":           func() { child.Feed(eddy.ChildStatus{}) },
		"Child.Stop":           child.Stop,
		"Stat.Start":           func() { _ = stat.Start("", 0) },
		"Stat.State":           func() { stat.State() },
		"Stat.Refresh":         stat.Refresh,
		"Stat.Feed":            stat.Feed,
		"Stat.Stop":            stat.Stop,
		"Embed.Start":          func() { _ = embed.Start(r.Loop) },
		"Embed.Sweep":          func() { _ = embed.Sweep() },
		"Embed.Stop":           embed.Stop,
	}
	for name, w := range everyHook(r.Loop, nothing) {
		w.Stop()
		calls[name+".Start"], calls[name+".Stop"], calls[name+".Feed"] = w.Start, w.Stop, w.Feed
	}
	r.After(0, r.logs("checked", release, func() {
		for name, call := range calls {
			onOtherGoroutine(func() { assert.Panics(t, "eddy: "+name+": called from another goroutine", call) })
		}
	}))
	r.run("checked")
}

func TestDebugCatchesTheLoopWaitingForItself(t *testing.T) {
	r := newRig(t)
	r.After(0, r.logs("checked", func() {
		assert.Panics(t, "Remote.Call: called from the loop", func() { _ = r.Remote().Call(r.ctx, nothing) })
		assert.Panics(t, "Remote.PostWait: called from the loop", func() { _ = r.Remote().PostWait(r.ctx, nothing) })
	}))
	r.run("checked")
}

func TestDebugAllowsWhatIsSafe(t *testing.T) {
	r := newRig(t)
	onOtherGoroutine(func() { // between runs any goroutine may use the loop
		r.After(0, func() {
			onOtherGoroutine(func() {
				r.Backend()
				r.Clock()
				r.post(r.logs("post"))
			})
		})
	})
	r.run("post")
}
