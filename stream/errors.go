package stream

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// Why a stream ended, besides the system's errors.
var (
	ErrAborted     = errors.New("stream: aborted")
	ErrDetached    = errors.New("stream: detached")
	ErrInputLimit  = errors.New("stream: unconsumed input passed Config.MaxInput")
	ErrOutputLimit = errors.New("stream: unsent output passed Config.MaxOutput")
	ErrMemoryLimit = errors.New("stream: the loop's buffers passed Config.MaxLoopMemory")

	// These two match [os.ErrDeadlineExceeded].
	ErrStalled      = fmt.Errorf("stream: no output moved within Config.StallTimeout: %w", os.ErrDeadlineExceeded)
	ErrCloseTimeout = fmt.Errorf("stream: the close gave up, for no output moved (see Config.CloseTimeout): %w", os.ErrDeadlineExceeded)
)

// These refuse one call, and leave the stream open.
var (
	ErrLineTooLong = errors.New("stream: line too long")
	ErrOutputFull  = errors.New("stream: the output is above Config.WriteHigh")
)

var (
	errClosed      = fmt.Errorf("stream: %w", net.ErrClosed)
	errClosedAtEOF = fmt.Errorf("stream: the peer's end of file closed the stream; to reply later, use Stream.Defer or Offload: %w", net.ErrClosed)
)

// closedError returns the error of a write that comes after a close.
func (s *Stream) closedError() error {
	if s.close == closeAtEOF {
		return errClosedAtEOF
	}
	return errClosed
}

// An UnsentError says that a stream ended before all its output had reached the peer.
type UnsentError struct {
	// Bytes is how many may not have arrived: those still queued in any layer, and, where the
	// system tells, those that the peer had not acknowledged.
	Bytes int
	Err   error
}

func (e *UnsentError) Error() string { return fmt.Sprintf("%v (%d bytes unsent)", e.Err, e.Bytes) }

// Unwrap returns why the stream ended.
func (e *UnsentError) Unwrap() error { return e.Err }

// misuse reports a programmer's mistake.
func misuse(call, rule string) { panic("stream: " + call + ": " + rule) }
