package eddytest_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
)

// An errorRecorder records a test's failures.
type errorRecorder struct {
	testing.TB
	said string
}

func (w *errorRecorder) Errorf(format string, args ...any) { w.said += fmt.Sprintf(format, args...) }

func TestStartGroupReportsALoopUsedFromAnother(t *testing.T) {
	w := new(errorRecorder)
	t.Run("misuse", func(t *testing.T) {
		w.TB = t
		loops := eddytest.StartGroup(w, 2, eddy.Config{}).Loops()
		_ = loops[0].Remote().Call(t.Context(), func() { loops[1].Now() })
	})
	if !strings.Contains(w.said, "Loop.Now: called from another goroutine") {
		t.Errorf("the test was told %q", w.said)
	}
}
