//go:build unix

package poller

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// refusal says what to make of an open descriptor that the kernel will not watch. On macOS, kqueue
// and poll refuse devices such as /dev/null, which never blocks, and /dev/tty, which does.
func refusal(backend string, fd int) error {
	if _, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ); err == nil {
		return onlySelect(backend, "terminal")
	}
	return ErrAlwaysReady
}

func onlySelect(backend, what string) error {
	return fmt.Errorf("%s cannot watch this %s, though select can: %w", backend, what, errors.ErrUnsupported)
}
