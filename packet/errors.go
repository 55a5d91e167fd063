package packet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
)

var (
	// ErrFull means that a write would exceed [Config.MaxOutput]. The socket stays open, and
	// Drained runs when there is room.
	ErrFull = errors.New("packet: unsent output has reached Config.MaxOutput")

	// ErrCloseTimeout matches [os.ErrDeadlineExceeded].
	ErrCloseTimeout = fmt.Errorf("packet: no output moved within Config.CloseTimeout: %w", os.ErrDeadlineExceeded)
)

var (
	errClosed    = fmt.Errorf("packet: %w", net.ErrClosed)
	errNoAddress = errors.New("the peer needs an address and a port")
	errNoPath    = errors.New("the peer of a Unix socket needs a path, and no IP address")
	errNotLocal  = errors.New("the socket is bound to another address than Peer.Local")
	errVersion   = errors.New("the peer's IP version is not that of the local address")
)

// A SendError says that one datagram was not sent. It has no effect on the others.
type SendError struct {
	To    Peer
	Bytes int // its length
	Err   error
}

func (e *SendError) Error() string {
	to := e.To.Path
	if e.To.Addr.IsValid() {
		to = e.To.Addr.String()
	}
	return fmt.Sprintf("packet: send %d bytes to %s: %v", e.Bytes, cmp.Or(to, "an unnamed peer"), e.Err)
}

// Unwrap returns why the datagram was not sent.
func (e *SendError) Unwrap() error { return e.Err }

// An UnsentError says that a socket ended without having sent all that was written to it.
type UnsentError struct {
	// Datagrams is how many were still queued, or had failed with no Error callback to report it to.
	Datagrams int
	Err       error
}

func (e *UnsentError) Error() string {
	return fmt.Sprintf("%v (%d datagrams unsent)", e.Err, e.Datagrams)
}

// Unwrap returns the first thing that went wrong.
func (e *UnsentError) Unwrap() error { return e.Err }
