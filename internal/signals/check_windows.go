package signals

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Check returns an error for a signal that package os/signal would accept but never deliver.
func Check(sig os.Signal) error {
	if sig != os.Interrupt && sig != syscall.SIGTERM {
		return fmt.Errorf("only SIGINT and SIGTERM exist on Windows: %w", errors.ErrUnsupported)
	}
	return nil
}
