package eddy_test

import (
	"errors"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestWindowsHasNeitherTracingNorAnyChild(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	w := r.child("w")
	assert.ErrorIs(t, w.StartPid(eddy.AnyChild), errors.ErrUnsupported)
	w.SetTrace(true)
	assert.ErrorIs(t, w.Start(spawn(t, 0).Process), errors.ErrUnsupported)
}

func TestExitCodeThatWindowsAlsoUsesForARunningProcessIsReported(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	k := spawn(t, 259)
	assert.OK(t, r.child("w").Start(k.Process))
	k.exit()
	r.run("w:exit status 259")
}
