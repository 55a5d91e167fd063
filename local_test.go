package eddy_test

import (
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestEachLoopOpensItsOwnLocalOnce(t *testing.T) {
	opened := 0
	local := eddy.NewLocal(func(*eddy.Loop) int { opened++; return opened }, nil)
	a, b := newRig(t), newRig(t)
	assert.Equal(t, "the values", [...]int{local.Get(b.Loop), local.Get(a.Loop), local.Get(b.Loop)}, [...]int{1, 2, 1})
}

func (r *rig) local(name string, onClose ...func()) *eddy.Local[string] {
	return eddy.NewLocal(func(*eddy.Loop) string { return name }, func(v string) { r.logs(v, onClose...)() })
}

func TestLocalsCloseNewestFirstOnAUsableLoop(t *testing.T) {
	r := newRig(t)
	timer := r.timer(0, r.logs("timer"))
	r.local("unused")
	r.local("old", func() { timer.Start(0) }).Get(r.Loop)
	r.local("new", func() { r.local("newer").Get(r.Loop) }).Get(r.Loop)
	r.post(r.logs("post"))
	assert.OK(t, r.Close())
	r.expect("post new newer old")
	wantState(t, timer, "stopped")
}

func TestLocalOfAClosedLoopIsClosedOnce(t *testing.T) {
	r := newRig(t)
	assert.OK(t, r.Close())
	local := r.local("late")
	assert.Equal(t, "the value", local.Get(r.Loop), "late")
	local.Get(r.Loop)
	r.expect("late")
}
