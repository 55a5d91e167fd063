package websocket

import (
	"net"
	"unique"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/websocket/internal/wire"
)

// A Conn is a WebSocket connection. It belongs to its loop, and keeps that alive until it has closed.
type Conn struct {
	s        *stream.Stream
	settings unique.Handle[settings]
	ext      *extension

	phase       phase
	ping        pingState
	opened      bool // Open has had its turn
	paused      bool // by the program
	yielding    bool // reading is paused until the loop has polled
	dismissed   bool // the program has closed it, and wants no more messages
	owesDrained bool // the program has sent a message, or found it full, since the output was last empty
	onlyEcho    bool // the answer to the peer's close was all the output that was left
}

// A phase is how far the closing handshake has come. A connection never returns to open, and stays finished.
type phase uint8

const (
	open        phase = iota
	closeQueued       // its close waits behind a backlog, so the peer cannot answer yet
	closeSent         // it reads on, until the peer's close
	finished          // it has its outcome, reads no more frames, and waits for the stream to close
)

// An extension holds what an idle connection may never need.
type extension struct {
	reader        wire.Reader
	subscriptions []*subscription
	caughtUp      int64 // it has had its messages before this position in the loop's broadcastQueue
	remote        *Remote
	outcome       *Outcome
}

var noExtension extension

// extension is for reading the fields, and needExtension for writing them.
func (c *Conn) extension() *extension {
	if c.ext == nil {
		return &noExtension
	}
	return c.ext
}

func (c *Conn) needExtension() *extension {
	if c.ext == nil {
		c.ext = new(extension)
	}
	return c.ext
}

// newConn takes over a stream whose handshake is done.
func newConn(s *stream.Stream, set settings) *Conn {
	set.loopState = loopStates.Get(s.Loop())
	c := &Conn{s: s, settings: unique.Make(set)}
	stream.SetValue(s, c)
	if marks := s.Config(); marks.ReadLow > 1 || marks.ReadHigh > 0 && marks.ReadHigh < wire.MaxControlFrame {
		s.SetReadMarks(0, 0) // either could keep a frame from being seen
	}
	if set.handler.Drained == nil {
		s.SetHandler(&plainHandler)
	} else {
		s.SetHandler(&drainingHandler)
	}
	c.awaitInput()
	set.loopState.scheduleOpen(c)
	return c
}

func (c *Conn) handler() *Handler     { return c.settings.Value().handler }
func (c *Conn) loopState() *loopState { return c.settings.Value().loopState }
func (c *Conn) isClient() bool        { return !c.settings.Value().rules.Masked }
func (c *Conn) deflates() bool        { return c.settings.Value().rules.Deflate }

// SetValue gives the connection its value of type T, so that a shared [Handler] can find the state of each. The type
// is the key, so use one of your own.
func SetValue[T any](c *Conn, value *T) { stream.SetValue(c.s, value) }

// Value returns the connection's value of type T, also after it has closed, or nil if it has none.
func Value[T any](c *Conn) *T { return stream.Value[T](c.s) }

// Loop returns the connection's loop. Any goroutine may call it.
func (c *Conn) Loop() *eddy.Loop { return c.s.Loop() }

// Subprotocol returns the one of [Config.Subprotocols] that was agreed, or "" if none was.
func (c *Conn) Subprotocol() string { return c.settings.Value().subprotocol }

// RemoteAddr returns the peer's address, or nil if there is none.
func (c *Conn) RemoteAddr() net.Addr { return c.s.RemoteAddr() }

// LocalAddr returns the connection's own address, or nil if it has none or has closed.
func (c *Conn) LocalAddr() net.Addr { return c.s.LocalAddr() }
