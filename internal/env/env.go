// Package env is the seam between a loop and the world. Everything that the library asks of a clock, a
// poller, a socket, a resolver or another goroutine goes through the loop's environment. Virtual time, a
// bubble of testing/synctest, a simulation and fault injection are all environments.
package env

import (
	"cmp"
	"context"
	"io"
	"net/netip"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
)

// An Env replaces parts of the world. A nil field leaves that part real, and a nil *Env all of them.
type Env struct {
	Clock    Clock
	Poller   func(chosen poller.Driver) poller.Driver // its deadlines are on Clock
	Sockets  sock.Calls
	Resolver Resolver
	Go       func(work func()) // runs work off the loop

	Scheduler Scheduler // set in a simulation
}

// A Clock is a loop's time. Any goroutine may use it.
type Clock interface {
	Now() int64 // monotonic, in nanoseconds
	Wall() time.Time

	// SleepUntil may return early.
	SleepUntil(instant int64)

	// Hold keeps the clock from jumping to instant, until release is called or the given real time has
	// passed. It is for a deadline that the program did not ask for, and that a peer on real time must
	// have a chance to meet. A clock that leaves such peers their time returns nil.
	Hold(instant int64, lasts time.Duration) (release func())
}

// A Resolver is the part of [net.Resolver] that dialing uses.
type Resolver interface {
	LookupPort(ctx context.Context, network, service string) (int, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Package eddy sets these, so that its API need not show them. The loop is an *eddy.Loop.
var (
	// Attach puts a loop that has not been used yet in e.
	Attach func(loop io.Closer, e *Env) error

	// Of returns a loop's environment, completed. Any goroutine may call it.
	Of func(loop io.Closer) *Env

	// AfterRun has fn called whenever a run of the loop ends, even by a break or a panic.
	AfterRun func(loop io.Closer, fn func())
)

// OfServer is like Of for a *stream.Server. Package stream sets it.
var OfServer func(server interface{ CloseListener() error }) *Env

// Complete returns e with the real socket calls and goroutines where it has none.
func (e *Env) Complete() (all Env) {
	if e != nil {
		all = *e
	}
	all.Sockets = cmp.Or[sock.Calls](all.Sockets, sock.OS)
	if all.Go == nil {
		all.Go = spawn
	}
	return all
}

func spawn(work func()) { go work() }
