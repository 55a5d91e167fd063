//go:build unix

package signals

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Check returns an error for a signal that package os/signal would accept but never deliver, or that the
// runtime uses for its own purposes.
func Check(sig os.Signal) error {
	n, _ := sig.(syscall.Signal)
	name := unix.SignalName(n)
	switch name {
	case "SIGKILL", "SIGSTOP":
		return fmt.Errorf("no program can catch it: %w", errors.ErrUnsupported)
	case "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS", "SIGEMT", "SIGSTKFLT", "SIGPROF", "SIGURG", "SIGTHR", "SIGCANCEL":
		return fmt.Errorf("the Go runtime keeps it for itself: %w", errors.ErrUnsupported)
	}
	// Package os/signal ends at 64. On Linux, C libraries and the runtime use 32 to 34.
	realTime := n <= 64 && (runtime.GOOS == "linux" && n >= 35 || (runtime.GOOS == "illumos" || runtime.GOOS == "solaris") && n >= 41)
	if name == "" && !realTime {
		return fmt.Errorf("not a signal that a Go program can get: %w", errors.ErrUnsupported)
	}
	return nil
}
