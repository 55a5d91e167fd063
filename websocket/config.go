package websocket

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/eddy/websocket/internal/wire"
)

// Config holds a connection's settings. The zero value is the right one for most programs.
type Config struct {
	// MaxMessage is the longest message that is received, both as it was sent and after inflating. A longer one ends
	// the connection with [ErrTooLarge]. The default is 1 MiB, and the most is 512 MiB.
	//
	// A loop's partly received messages share the stream's MaxLoopMemory. Past that, one over 64 KiB ends its
	// connection with [stream.ErrMemoryLimit].
	MaxMessage int

	// MaxBacklog is how much output may be waiting when a message is sent. Past it the connection is aborted with
	// [ErrBacklog], or with SkipOnBacklog only that message is dropped. The default is 4 MiB.
	MaxBacklog    int
	SkipOnBacklog bool

	// PingAfter is the silence after which the peer is pinged, and PongTimeout the further silence that ends the
	// connection with [ErrPongTimeout]. Any input counts, and neither runs while reading is paused. While the ping
	// waits behind other output, it is enough that the peer takes some of that in each PongTimeout. The defaults are
	// 30 s. A negative PingAfter turns both off.
	PingAfter, PongTimeout time.Duration

	// CloseTimeout is how long a close waits for the peer's: see [ErrCloseTimeout]. The default is 5 s. While earlier
	// output is still being sent the wait goes on, provided that the peer takes some in each PongTimeout. After such a
	// backlog, the peer has at least a whole CloseTimeout to answer.
	CloseTimeout time.Duration

	// Deflate compresses messages of 512 bytes or more, if the peer agrees to permessage-deflate.
	Deflate bool

	// Subprotocols lists those that a client offers or a server supports, best first. A server picks the first in
	// its list that the client has offered, or none: see [Conn.Subprotocol].
	Subprotocols []string

	// AllowOrigin is asked by a server about a request whose Origin is not the host and port in its Host. By
	// default that is refused, because a browser sends the user's cookies whichever site's page asks it to connect.
	AllowOrigin func(origin string) bool
}

const largestMaxMessage = 512 << 20 // so that the memory for inflating one fits an int of 32 bits

// settings are shared by all the connections that have the same.
type settings struct {
	loopState   *loopState
	handler     *Handler
	subprotocol string
	rules       wire.Rules

	maxBacklog                           int
	skip                                 bool
	pingAfter, pongTimeout, closeTimeout time.Duration
}

// newSettings leaves out what the handshake decides.
func newSettings(call string, handler *Handler, c *Config) (settings, error) {
	switch {
	case handler == nil:
		misuse(call, "the handler must not be nil")
	case min(c.MaxMessage, c.MaxBacklog) < 0 || min(c.PongTimeout, c.CloseTimeout) < 0:
		return settings{}, fmt.Errorf("%w Config: only PingAfter may be negative", ErrInvalid)
	case c.MaxMessage > largestMaxMessage:
		return settings{}, fmt.Errorf("%w Config: MaxMessage is over 512 MiB", ErrInvalid)
	case slices.ContainsFunc(c.Subprotocols, func(name string) bool { return !wire.IsToken(name) }):
		return settings{}, fmt.Errorf("%w Config: the name of a subprotocol is not a token of HTTP", ErrInvalid)
	}
	return settings{
		handler:      handler,
		rules:        wire.Rules{MaxMessage: cmp.Or(c.MaxMessage, 1<<20)},
		maxBacklog:   cmp.Or(c.MaxBacklog, 4<<20),
		skip:         c.SkipOnBacklog,
		pingAfter:    cmp.Or(c.PingAfter, 30*time.Second),
		pongTimeout:  cmp.Or(c.PongTimeout, 30*time.Second),
		closeTimeout: cmp.Or(c.CloseTimeout, 5*time.Second),
	}, nil
}
