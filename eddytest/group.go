package eddytest

import (
	"context"
	"testing"

	"example.com/eddy"
)

// StartGroup returns a running group of n loops with [eddy.Config.Debug] set. When the test ends,
// the group is stopped and closed, and [CheckLeaks] applies. The test fails if the run does.
func StartGroup(t testing.TB, n int, config eddy.Config) *eddy.Group {
	t.Helper()
	CheckLeaks(t)
	config.Debug = true
	group, err := eddy.NewGroup(n, config)
	if err != nil {
		t.Fatal(err)
	}
	result := make(chan error)
	go func() { result <- group.Run(context.Background()) }()
	t.Cleanup(func() {
		group.Stop()
		switch err := (<-result).(type) { //nolint:errorlint // Run does not wrap it
		case nil:
		case *eddy.PanicError:
			t.Errorf("%v\n\n%s", err, err.Stack)
		default:
			t.Error(err)
		}
		if err := group.Close(); err != nil {
			t.Error(err)
		}
	})
	for _, loop := range group.Loops() {
		if err := loop.Remote().Call(t.Context(), func() {}); err != nil { // from now on it has an owner
			t.Fatal(err)
		}
	}
	return group
}
