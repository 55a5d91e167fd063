//go:build !linux

package sock

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// Write sends a prefix of p. On Unix, Go ignores SIGPIPE for all but the standard descriptors.
func Write(fd int, kind Kind, p []byte) (int, error) { return WriteViews(fd, kind, [][]byte{p}) }

// NewDatagramIO returns the system's fastest DatagramIO.
func NewDatagramIO() DatagramIO { return NewPortableIO() }

// DeferAccept needs Linux.
func DeferAccept(int, time.Duration) error {
	return fmt.Errorf("deferred accept needs Linux: %w", errors.ErrUnsupported)
}

// SendFile tells the caller to read and write instead.
func SendFile(int, *os.File, int64, int) (int, error) { return 0, errors.ErrUnsupported }

// A Pipe needs Linux. Elsewhere it never takes any bytes.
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
