package eddy

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// catchable refuses what package os/signal would accept and never deliver.
func catchable(sig os.Signal) error {
	if sig != os.Interrupt && sig != syscall.SIGTERM {
		return fmt.Errorf("only SIGINT and SIGTERM exist on Windows: %w", errors.ErrUnsupported)
	}
	return nil
}
