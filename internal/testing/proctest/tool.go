package proctest

import (
	"context"
	"os"
	"os/exec"
	"testing"
)

// Tool returns a command for a program that is not part of the project, which is killed as one from [Command] is.
// If that is not installed the test is skipped, or with EDDY_TEST_TOOLS=1 fails.
func Tool(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		if os.Getenv("EDDY_TEST_TOOLS") == "1" {
			t.Fatal(err)
		}
		t.Skipf("%s is not installed", name)
	}
	return bounded(t, name, args)
}

func bounded(t testing.TB, name string, args []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, args...)
}
