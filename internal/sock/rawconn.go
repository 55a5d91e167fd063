package sock

import (
	"errors"
	"fmt"
)

// A RawConn makes a [syscall.RawConn] of a function that calls f with a descriptor, or says why there
// is none.
type RawConn func(f func(fd int)) error

// RawConnOf returns the RawConn of a descriptor that stays open while it is used.
func RawConnOf(fd int) RawConn {
	return func(f func(int)) error {
		f(fd)
		return nil
	}
}

var errRawIO = fmt.Errorf("a RawConn of a loop offers only Control, since Read and Write would wait: %w", errors.ErrUnsupported)

// Control calls f with the descriptor.
func (c RawConn) Control(f func(fd uintptr)) error { return c(func(fd int) { f(uintptr(fd)) }) }

// Read is not supported.
func (RawConn) Read(func(fd uintptr) bool) error { return errRawIO }

// Write is not supported.
func (RawConn) Write(func(fd uintptr) bool) error { return errRawIO }
