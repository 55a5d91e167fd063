package web

import (
	"net/http"
	"time"

	"example.com/eddy/stream"
)

// A wait is what a connection is waiting for. Each has its timeouts. A connection whose requests are answered
// at once is always found waiting for the next, and so never has to change them.
type wait uint8

const (
	forFirstHead wait = iota
	forRequest        // it is idle
	forClient         // to finish a head, which has a deadline, or to take a reply
	forBody
	forHandler
	forEOF // it is lingering
)

// A deadline is a purpose of the stream's read deadline.
type deadline uint8

const (
	noDeadline deadline = iota
	headDeadline
	shutdownDeadline // an idle connection is being shut down, but a request may lie in the kernel
	lingerDeadline
)

// beginWait derives the stream's timeouts, deadline and handler from the connection's state.
func (c *conn) beginWait() {
	x, full := c.x, c.s.Full()
	switch {
	case c.phase == lingering:
		c.setTimeouts(forEOF)
		c.setDeadline(lingerDeadline)
	case x != nil && x.stage > inHead:
		if x.stage == reported || x.readsBody() {
			c.setTimeouts(forBody)
		} else {
			c.setTimeouts(forHandler)
		}
	case x != nil && x.head.Begun():
		c.setTimeouts(forClient)
		c.setDeadline(headDeadline)
	case c.s.ShuttingDown():
		c.setDeadline(shutdownDeadline)
	case full || c.flushing:
		c.setTimeouts(forClient)
	case c.deadline != headDeadline:
		c.setTimeouts(forRequest)
	}
	handler := &plainHandler
	if full || c.flushing {
		handler = &drainingHandler
	}
	if c.s.Handler() != handler {
		c.s.SetHandler(handler)
	}
}

func (c *conn) setTimeouts(w wait) {
	if w == c.wait {
		return
	}
	config := c.shard.config
	t := stream.Timeouts{Write: config.WriteTimeout}
	switch w {
	case forRequest:
		t.Idle = config.IdleTimeout
	case forBody:
		t.Read = config.BodyTimeout
	case forEOF:
		t.Read = c.s.Config().Linger
	default:
	}
	c.wait = w
	c.s.SetTimeouts(t)
}

func (c *conn) setDeadline(d deadline) {
	if d == c.deadline {
		return
	}
	var at time.Time
	switch d {
	case headDeadline:
		at = c.shard.loop.WallClock().Add(c.shard.config.HeadTimeout)
	case lingerDeadline:
		at = c.shard.loop.WallClock().Add(c.shard.config.BodyTimeout)
	case shutdownDeadline:
		at = c.shard.loop.WallClock().Add(-time.Hour) // the stream reads once more before it times out
	case noDeadline:
	}
	c.deadline = d
	c.s.SetReadDeadline(at)
}

func (c *conn) timedOut(d stream.Direction) {
	switch x := c.x; {
	case d == stream.Writing:
		c.lost(ErrWriteTimeout)
	case d != stream.Reading && c.s.Buffered() > 0: // it is not idle yet
		c.flushing = true
		c.s.Resume(d)
	case x == nil || x.stage == inHead:
		c.giveUpOnHead(http.StatusRequestTimeout, ErrHeadTimeout)
	case x.stage < ended:
		x.fail(http.StatusRequestTimeout, ErrBodyTimeout)
	default:
		x.closes, x.broken = true, true
	}
	c.advance()
}
