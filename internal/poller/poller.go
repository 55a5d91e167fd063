// Package poller hides the kernel's readiness interfaces behind one contract.
//
// # The contract
//
// A [Backend] holds a set of descriptors, each with an interest and a generation, and reports
// which of them are ready. It knows nothing of watchers or timers. One goroutine at a time uses
// it, though not always the same one; only Wake is called from others, and never once Close has
// begun.
//
// Add registers a descriptor with an interest that is not empty. It has taken effect when it
// returns, and fails, changing nothing, if the descriptor is bad or the backend cannot watch it.
// For a file that the kernel cannot watch because it never blocks, it returns [ErrAlwaysReady], and
// no longer holds the descriptor. If the kernel still holds it, Add replaces that registration.
//
// Modify replaces the interest and the generation. If the kernel has dropped the descriptor,
// because it was closed and its number reused, Modify acts as Add.
//
// Remove has taken effect when it returns, so the caller may close the descriptor. Removing a
// descriptor that is closed already is no error.
//
// A number that the caller closed too early may have passed to one of the backend's own
// descriptors. Add and Modify refuse those as bad, and Remove leaves them alone.
//
// Wait returns the events that are ready. With none ready it blocks until there is one, until
// Wake is called, or until the deadline, rounded up; it never blocks if the deadline has passed.
// It may return early and empty, as after a signal, but must not do so repeatedly. A Wake that
// finds no Wait in progress ends the next one. The events are valid until the next Wait. If there
// are more than fit, later calls report the rest before they repeat any.
//
// Readiness is level-triggered unless the interest has [Edge], which like [PeerClosed] and
// [HangUp] is asked only of a backend with that feature. Each event carries the generation that was
// registered, by which the caller recognises reports for a file that no longer has that number. An
// event may name more conditions than were asked for, and a descriptor may appear in several events.
// An error or a full hang-up is reported as [Broken], or at least as those of its conditions that
// were asked for. Nothing else wakes an interest in HangUp alone. A backend that finds a registered
// descriptor closed reports [Invalid], and the caller removes it.
//
// While Wait blocks, other goroutines and the garbage collector must be able to run.
package poller

import (
	"errors"
	"math"
	"time"
)

// Events is a set of conditions.
type Events uint8

// The conditions.
const (
	Read Events = 1 << iota
	Write
	PeerClosed
	Edge    // in an interest only
	Invalid // in an event only

	HangUp Events = 1 << 7 // package eddy uses the two bits in between

	Broken = Read | Write | PeerClosed | HangUp
)

// An Event reports that a descriptor is ready.
type Event struct {
	FD    int
	Gen   uint32
	Ready Events
}

// A Backend is a readiness interface. The package comment has its contract.
type Backend interface {
	Add(fd int, gen uint32, interest Events) error
	Modify(fd int, gen uint32, interest Events) error
	Remove(fd int)
	Wait(deadline int64) ([]Event, error)
	Wake()
	Close() error
}

// A Pollable is a backend with the feature [Embeddable].
type Pollable interface {
	// Descriptor returns a descriptor, for another backend to watch, that is readable while a Wait
	// would find an event or a Wake. It reflects every Add and Modify so far, and all that the last
	// Wait left to do, so call it before each time that the other backend blocks.
	Descriptor() int
}

// ErrAlwaysReady is what Add returns for a file that never blocks.
var ErrAlwaysReady = errors.New("descriptor is always ready")

// Features is a set of things that not every backend can do.
type Features uint8

// The features.
const (
	EdgeTriggering Features = 1 << iota
	EarlyClose
	ConstantTime
	Embeddable
	HangUpAlone
)

// A Driver describes a backend and opens it. [Drivers] lists those of this system, best first.
type Driver struct {
	Name     string
	Features Features
	Open     func() (Backend, error)
}

// Special deadlines.
const (
	NoWait = 0
	Never  = math.MaxInt64
)

// Epoch is where [Now] counts from.
var Epoch = time.Now()

// Now reads the monotonic clock that deadlines refer to, in nanoseconds.
func Now() int64 { return int64(time.Since(Epoch)) }

// A table holds something for each descriptor. Those are small numbers on every system.
type table[T any] []T

// get returns the zero value for a descriptor that was never set.
func (t table[T]) get(fd int) (value T) {
	if uint(fd) < uint(len(t)) {
		value = t[fd]
	}
	return value
}

// set grows the table up to fd, so fd must be known to be valid, or be in the table already.
func (t *table[T]) set(fd int, value T) {
	*t = append(*t, make([]T, max(fd+1-len(*t), 0))...)
	(*t)[fd] = value
}

// timeUntil returns the timeout for a deadline, rounded up to a whole unit. It is at most a day,
// which every kernel takes.
func timeUntil(deadline int64, unit time.Duration) time.Duration {
	if deadline == NoWait {
		return 0
	}
	left := min(max(time.Duration(deadline-Now()), 0), 24*time.Hour)
	return (left + unit - 1).Truncate(unit)
}
