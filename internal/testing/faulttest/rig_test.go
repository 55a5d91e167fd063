//go:build eddydebug

package faulttest

import (
	"syscall"
	"testing"

	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
)

// A faultyRig has a loop whose socket calls can be made to fail.
type faultyRig struct {
	*streamtest.Rig
	calls *faultyCalls
}

func newSimulatedRig(t *testing.T) faultyRig {
	host := sim.New(t, sim.Config{}).AddHost("host", sim.HostConfig{SocketBuffer: 768 << 10}, nil)
	return newFaultyRig(streamtest.NewRig(t, host.NewLoop()))
}

func newFaultyRig(rig *streamtest.Rig) faultyRig {
	e := *env.Of(rig.Loop)
	r := faultyRig{rig, &faultyCalls{Calls: e.Sockets}}
	r.answerEvery("", 0)
	e.Sockets = r.calls
	assert.OK(r.T, env.Attach(r.Loop, &e))
	return r
}

// answerEvery gives every call of one kind the same answer from now on, and counts them. With no errno
// they are made as usual, as all other calls are.
func (r faultyRig) answerEvery(kind call, errno syscall.Errno) (count *int) {
	count = new(int)
	r.calls.inject = func(c call, _, n int) (int, syscall.Errno) {
		if c != kind {
			return n, 0
		}
		*count++
		return n, errno
	}
	return count
}
