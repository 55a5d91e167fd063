package sock

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
)

// A RawConn makes a [syscall.RawConn] of a function that calls f with a descriptor, or says why there
// is none.
type RawConn func(f func(fd int)) error

// CallControl calls a program's Control function with fd, which that can use only until it returns.
func CallControl(control func(network, address string, c syscall.RawConn) error, network, address string, fd int) error {
	var returned atomic.Bool
	defer returned.Store(true)
	return control(network, address, RawConn(func(f func(int)) error {
		if returned.Load() {
			return net.ErrClosed
		}
		f(fd)
		return nil
	}))
}

var errRawIO = fmt.Errorf("a RawConn of a loop offers only Control, since Read and Write would wait: %w", errors.ErrUnsupported)

// Control calls f with the descriptor.
func (c RawConn) Control(f func(fd uintptr)) error { return c(func(fd int) { f(uintptr(fd)) }) }

// Read is not supported.
func (RawConn) Read(func(fd uintptr) bool) error { return errRawIO }

// Write is not supported.
func (RawConn) Write(func(fd uintptr) bool) error { return errRawIO }
