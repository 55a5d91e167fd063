package websocket

import (
	"errors"
	"fmt"
	"log"
	"runtime/debug"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/websocket/internal/wire"
)

// A Kind says what a message holds.
type Kind uint8

// The kinds.
const (
	Text   = Kind(wire.Text) // UTF-8
	Binary = Kind(wire.Binary)
)

// String returns "text" or "binary".
func (k Kind) String() string {
	switch k {
	case Text:
		return "text"
	case Binary:
		return "binary"
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// A Handler holds a connection's callbacks, any of which may be nil. Many connections can share one, and each keep
// state of its own with [SetValue]. It must not be changed while a connection has it.
type Handler struct {
	// Open runs once, first.
	Open func(c *Conn)

	// Message runs for each whole message. The data is borrowed until it returns, and must not be changed. Reading
	// pauses while the peer is not taking what this callback has sent to it.
	Message func(c *Conn, kind Kind, data []byte)

	// Drained runs when the messages that were waiting have been sent, for a producer that stopped at [Conn.Full]. It
	// does not run once a close has begun.
	Drained func(c *Conn)

	// Closed runs once, last.
	Closed func(c *Conn, outcome Outcome)

	// OnPanic is told of a panic in the callbacks above, which ends only that connection, with [InternalError]. By
	// default it is printed by package log.
	OnPanic func(*eddy.PanicError)
}

// A stream with a Drained callback sends by itself and not in the loop's batch, so it has one only if the program does.
var plainHandler, drainingHandler stream.Handler

func init() {
	plainHandler = stream.Handler{
		Data:     func(s *stream.Stream, _ stream.Input) { step(s, (*Conn).receive) },
		Shutdown: func(s *stream.Stream) { step(s, (*Conn).shutDown) },
		EOF:      func(s *stream.Stream) { step(s, (*Conn).inputEnded) },
		Timeout:  func(s *stream.Stream, d stream.Direction) { step(s, func(c *Conn) { c.timedOut(d) }) },
		Closed:   func(s *stream.Stream, err error) { step(s, func(c *Conn) { c.closed(err) }) },
	}
	drainingHandler = plainHandler
	drainingHandler.Drained = func(s *stream.Stream) { step(s, (*Conn).drained) }
}

// step handles an event of a stream, after Open if that is still due.
func step(s *stream.Stream, handle func(*Conn)) {
	c := stream.Value[Conn](s)
	c.reportOpen()
	c.guard(handle)
}

func (c *Conn) reportOpen() {
	if !c.opened {
		c.opened = true
		c.guard(func(c *Conn) { c.call(c.handler().Open) })
	}
}

func (c *Conn) drained() {
	// The stream also reports a handshake, pings and pongs. What a remote has sent may be among any output.
	r := c.extension().remote
	if c.phase == open && (c.owesDrained || r != nil && r.hasSent.Load()) {
		c.owesDrained = c.s.Buffered() > 0
		c.call(c.handler().Drained)
	}
}

func (c *Conn) call(callback func(*Conn)) {
	if callback != nil {
		eddy.MeterAs(c.Loop(), callback)
		callback(c)
	}
}

var errGoexit = errors.New("websocket: a callback called runtime.Goexit")

// guard runs fn, and fails the connection if that does not return.
func (c *Conn) guard(fn func(*Conn)) {
	returned := false
	defer func() {
		if !returned {
			c.interrupted(recover())
		}
	}()
	fn(c)
	returned = true
}

func (c *Conn) interrupted(recovered any) {
	c.loopState().endReceiving()
	if recovered == nil {
		c.fail(InternalError, "", errGoexit)
		return
	}
	p := &eddy.PanicError{Value: recovered, Stack: debug.Stack()}
	c.fail(InternalError, "", p)
	if onPanic := c.handler().OnPanic; onPanic != nil {
		onPanic(p)
	} else {
		log.Printf("websocket: %v\n%s", p, p.Stack)
	}
}
