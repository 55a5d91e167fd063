package websocket

import (
	"errors"
	"fmt"
	"net"
	"os"

	"example.com/eddy/websocket/internal/wire"
)

// Why a connection ends, besides the errors of its stream.
var (
	ErrProtocol = wire.ErrProtocol // the peer sent a bad frame, text that is not UTF-8, or corrupt compressed data
	ErrTooLarge = wire.ErrTooLarge // the peer sent more than Config.MaxMessage
	ErrBacklog  = errors.New("websocket: unsent output passed Config.MaxBacklog")

	// These two match [os.ErrDeadlineExceeded].
	ErrPongTimeout  = fmt.Errorf("websocket: no answer to a ping within Config.PongTimeout: %w", os.ErrDeadlineExceeded)
	ErrCloseTimeout = fmt.Errorf("websocket: no answer to a close within Config.CloseTimeout: %w", os.ErrDeadlineExceeded)
)

var (
	// ErrHandshake is for a request that [Upgrade] refuses, or a response that [Dial] does.
	ErrHandshake = errors.New("websocket: bad handshake")

	// ErrInvalid is for a message, a close, a URL or a setting that cannot be used. Nothing is sent.
	ErrInvalid = errors.New("websocket: invalid")
)

var (
	errClosed = fmt.Errorf("websocket: %w", net.ErrClosed)
	errKind   = fmt.Errorf("%w message: its kind is neither Text nor Binary", ErrInvalid)
	errText   = fmt.Errorf("%w message: its text is not UTF-8", ErrInvalid)
	errClose  = fmt.Errorf("%w close: its code may not be sent, or its reason is not UTF-8 of 123 bytes at most", ErrInvalid)
)

func misuse(call, rule string) { panic("websocket: " + call + ": " + rule) }
