//go:build unix

package main

import (
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/proctest"
)

func TestSignalEndsItCleanly(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		server := proctest.Start(t)
		if err := server.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if status := server.ExitCode(); status != 0 || server.Stderr() != "" {
			t.Errorf("after %v: status %d and output %q", signal, status, server.Stderr())
		}
	}
}
