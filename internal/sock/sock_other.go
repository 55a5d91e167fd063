//go:build !linux

package sock

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
)

const (
	// AcceptInherits says that accepted sockets have the options that Tune gave their listener.
	AcceptInherits = false

	// CountsUnacknowledged says that Undelivered can tell, outside a sandbox.
	CountsUnacknowledged = runtime.GOOS == "darwin" || runtime.GOOS == "freebsd" || runtime.GOOS == "netbsd"

	// CountsFIN says that Undelivered counts a FIN that is not yet acknowledged as one byte.
	CountsFIN = false
)

// DeferAccept needs Linux.
func DeferAccept(int, time.Duration) error {
	return fmt.Errorf("deferred accept needs Linux: %w", errors.ErrUnsupported)
}

// SendFile tells the caller to read and write instead.
func SendFile(int, *os.File, int64, int) (int, error) { return 0, errors.ErrUnsupported }

// A Pipe needs Linux. Here it never takes any bytes.
type Pipe struct{}

// Fill tells the caller to make an ordinary read.
func (*Pipe) Fill(int, int) (int, error) { return 0, nil }

// Drain has nothing to move.
func (*Pipe) Drain(int, int) (int, error) { return 0, errors.ErrUnsupported }

// Read has nothing to read.
func (*Pipe) Read([]byte) error { return errors.ErrUnsupported }

// Close has nothing to release.
func (*Pipe) Close() {}

var errReusePort = fmt.Errorf("this system does not share connections among listeners: %w", errors.ErrUnsupported)
