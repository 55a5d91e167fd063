package eddy_test

import (
	"errors"
	"testing"

	"example.com/eddy"
)

func TestWindowsHasNeitherTracingNorAnyChild(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	w := r.child("w")
	wantError(t, w.StartPid(eddy.AnyChild), errors.ErrUnsupported)
	w.SetTrace(true)
	wantError(t, w.Start(spawn(t, 0).Process), errors.ErrUnsupported)
}

func TestExitCodeThatWindowsAlsoUsesForARunningProcessIsReported(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	k := spawn(t, 259)
	must(t, r.child("w").Start(k.Process))
	k.exit()
	r.run("w:exit status 259")
}
