// Package http1 parses and checks HTTP/1.1 messages, as RFC 9112 describes them. It does no I/O.
//
// A parser is given the bytes as they come, and keeps what it needs of them. It looks at each byte a
// bounded number of times, and its results do not depend on how the bytes were split.
package http1

import "errors"

// The kinds of Error.
var (
	ErrMalformed    = errors.New("web: malformed message")
	ErrHeadTooLarge = errors.New("web: head too large")
)

// An Error is a fault in a message. Its text never holds any of the message.
type Error struct {
	Status int // with which a server refuses it
	Cause  string
	Kind   error
}

func (e *Error) Error() string { return "web: " + e.Cause }

// Unwrap returns the kind of fault.
func (e *Error) Unwrap() error { return e.Kind }

func malformed(cause string) error { return &Error{400, cause, ErrMalformed} }
