package wire

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"
)

// The close codes that this package gives a meaning.
const (
	protocolError = 1002
	noStatus      = 1005
	invalidData   = 1007
	tooLarge      = 1009
)

// The kinds of Error.
var (
	ErrProtocol = errors.New("websocket: the peer broke the protocol")
	ErrTooLarge = errors.New("websocket: a message passed Config.MaxMessage")
)

// An Error is a fault in the input, with the close that answers it.
type Error struct {
	Code   uint16
	Reason string
}

func (e *Error) Error() string {
	if e.Code == tooLarge {
		return ErrTooLarge.Error()
	}
	return ErrProtocol.Error() + ": " + e.Reason
}

func (e *Error) Unwrap() error {
	if e.Code == tooLarge {
		return ErrTooLarge
	}
	return ErrProtocol
}

var (
	errReservedBit    = &Error{protocolError, "a reserved bit is set"}
	errReservedOpcode = &Error{protocolError, "the opcode is reserved"}
	errControlFrame   = &Error{protocolError, "a control frame is fragmented or over 125 bytes"}
	errLength         = &Error{protocolError, "a length has its top bit set or is not in its shortest form"}
	errMasking        = &Error{protocolError, "a client must mask its frames, and a server must not"}
	errContinuation   = &Error{protocolError, "a continuation frame has no message to continue"}
	errUnfinished     = &Error{protocolError, "a message began inside another"}
	errCloseCode      = &Error{protocolError, "the close code is not valid"}
	errText           = &Error{invalidData, "text is not UTF-8"}
	errCorrupt        = &Error{invalidData, "compressed data is corrupt"}
	errFinalBlocks    = &Error{invalidData, "compressed data has too many final blocks"}
	errTooLarge       = &Error{tooLarge, "the message is too large"}
)

func isValidCode(code uint16) bool {
	return 1000 <= code && code <= 1003 || 1007 <= code && code <= 1014 || 3000 <= code && code <= 4999
}

// ParseClose reads the payload of a close frame. An empty one has code 1005.
func ParseClose(payload []byte) (code uint16, reason string, err *Error) {
	switch {
	case len(payload) == 0:
		return noStatus, "", nil
	case len(payload) == 1 || !isValidCode(binary.BigEndian.Uint16(payload)):
		return 0, "", errCloseCode
	case !utf8.Valid(payload[2:]):
		return 0, "", errText
	}
	return binary.BigEndian.Uint16(payload), string(payload[2:]), nil
}

// ClosePayload is the inverse of ParseClose. It reports false for what a close frame cannot hold.
func ClosePayload(code uint16, reason string) (payload []byte, ok bool) {
	if code == noStatus {
		return nil, reason == ""
	}
	payload = append(binary.BigEndian.AppendUint16(nil, code), reason...)
	return payload, isValidCode(code) && len(payload) <= maxControl && utf8.ValidString(reason)
}
