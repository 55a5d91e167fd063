//go:build !linux

package sock

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// Write needs no flag against SIGPIPE, which Go ignores for all but the standard descriptors.
func (*system) Write(fd int, kind Kind, p []byte) (int, error) {
	return OS.WriteViews(fd, kind, [][]byte{p})
}

func (*system) NewDatagramIO() DatagramIO { return NewPortableIO() }

func (s *system) CloseTCP(fd int) error { return s.Close(fd) }

func (*system) DeferAccept(int, time.Duration) error {
	return fmt.Errorf("deferred accept needs Linux: %w", errors.ErrUnsupported)
}

func (*system) SendFile(int, *os.File, int64, int) (int, error) { return 0, errors.ErrUnsupported }

func (*system) OpenPipe() ([2]int, error)          { return [2]int{}, errors.ErrUnsupported }
func (*system) SendRoom(int) int                   { return 0 }
func (*system) SpliceIn(_, _, _ int) (int, error)  { return 0, errors.ErrUnsupported }
func (*system) SpliceOut(_, _, _ int) (int, error) { return 0, errors.ErrUnsupported }

var errReusePort = fmt.Errorf("this system does not share connections among listeners: %w", errors.ErrUnsupported)
