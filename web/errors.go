package web

import (
	"errors"
	"fmt"
	"os"

	"example.com/eddy/web/internal/http1"
)

// What can be wrong with a message that is received. An error that matches one of these names the cause.
var (
	ErrMalformed    = http1.ErrMalformed
	ErrHeadTooLarge = http1.ErrHeadTooLarge
	ErrBodyTooLarge = errors.New("web: body too large to collect")
)

// The timeouts, which all match [os.ErrDeadlineExceeded].
var (
	ErrHeadTimeout  = fmt.Errorf("web: the head did not arrive in time: %w", os.ErrDeadlineExceeded)
	ErrBodyTimeout  = fmt.Errorf("web: the body stalled: %w", os.ErrDeadlineExceeded)
	ErrWriteTimeout = fmt.Errorf("web: the peer stopped reading: %w", os.ErrDeadlineExceeded)
)

// Why a call is refused. It has then sent nothing.
var (
	// ErrInvalid is for a name, a value, a target or a status that would break the message.
	ErrInvalid = errors.New("web: invalid")

	// ErrEnded is for a handle whose request has ended.
	ErrEnded = errors.New("web: the request has ended")
)

// checkField refuses a field that the program may not send.
func checkField[N, V http1.Text](name N, value V) error {
	switch {
	case !http1.IsToken(name):
		return fmt.Errorf("%w field name %q", ErrInvalid, string(name))
	case !http1.IsValue(value):
		return fmt.Errorf("%w value of %s: it has a control byte", ErrInvalid, string(name))
	case http1.IsFraming(name):
		return fmt.Errorf("%w field %s: it follows from the length that is declared", ErrInvalid, string(name))
	}
	return nil
}

// misuse reports a programmer's mistake.
func misuse(call, rule string) { panic("web: " + call + ": " + rule) }
