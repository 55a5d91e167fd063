package websocket

import (
	"example.com/eddy/stream"
	"example.com/eddy/websocket/internal/wire"
)

// A pingState says what has been done about the silence since the last input.
type pingState uint8

const (
	noPing     pingState = iota
	pingQueued           // behind other output, so a peer that is still taking that cannot answer
	pingSent
)

// awaitInput starts the wait that ends in a ping.
func (c *Conn) awaitInput() {
	c.ping = noPing
	c.s.SetTimeouts(stream.Timeouts{Read: c.settings.Value().pingAfter})
}

func (c *Conn) timedOut(d stream.Direction) {
	switch {
	case c.phase != open:
		c.closeTimedOut(d)
	case c.ping == pingSent || d&stream.Writing != 0:
		c.abort(ErrPongTimeout)
	default:
		c.sendPing()
	}
	c.updatePause() // the timeout has paused the stream
}

func (c *Conn) sendPing() {
	if c.ping == noPing {
		timeout := c.settings.Value().pongTimeout
		c.s.SetTimeouts(stream.Timeouts{Read: timeout, Write: timeout})
	}
	c.ping = pingSent
	if c.s.Buffered() > 0 {
		c.ping = pingQueued
	}
	c.sendControl(wire.Ping, nil)
}
