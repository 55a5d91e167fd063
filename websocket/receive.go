package websocket

import (
	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/websocket/internal/wire"
)

const (
	// maxInflated is how many bytes one connection inflates before the others get their turn.
	maxInflated = 1 << 20

	// alwaysHeld is how much of a message a connection may hold, whatever the others do.
	alwaysHeld = 64 << 10
)

// Pause stops messages until Resume. The peer is held up once the kernel's buffers are full. Its pings and its close
// wait too, so it may give up on a long pause.
func (c *Conn) Pause() {
	c.paused = true
	c.updatePause()
}

// Resume undoes Pause.
func (c *Conn) Resume() {
	c.paused = false
	c.updatePause()
}

func (c *Conn) updatePause() {
	if c.yielding || c.paused && !c.dismissed && c.phase != finished {
		c.s.Pause(stream.Reading)
	} else {
		c.s.Resume(stream.Reading)
	}
}

// receive handles the stream's input.
func (c *Conn) receive() {
	if c.ping != noPing {
		c.awaitInput()
	}
	l := c.loopState()
	r := &l.reader
	if c.ext != nil {
		r = &c.ext.reader
	}
	c.readFrames(r)
	l.endReceiving()
	if l.reader.InMessage() {
		c.needExtension().reader, l.reader = l.reader, wire.Reader{}
	}
	if c.extension().reader.Memory() > alwaysHeld && l.partial > c.s.Config().MaxLoopMemory {
		c.fail(TryAgainLater, "out of memory", stream.ErrMemoryLimit)
	}
	if c.phase == finished {
		c.dropPartial()
		c.s.Input().Discard(c.s.Input().Len())
	}
}

func (c *Conn) readFrames(r *wire.Reader) {
	l, rules, in := c.loopState(), c.settings.Value().rules, c.s.Input()
	var front []byte
	for inflated := 0; c.phase != finished && !c.s.Paused(); {
		if inflated >= maxInflated {
			c.yield()
			return
		}
		if len(front) < wire.MaxControlFrame {
			if front = frontOf(in); len(front) == 0 {
				return
			}
		}
		before := r.Memory()
		n, m, err := r.Next(front, rules, &l.scratch)
		l.partial += r.Memory() - before
		if err != nil {
			c.failFor(err)
		}
		if n == 0 {
			return
		}
		front = front[n:]
		in.Discard(n)
		if m.Inflated {
			inflated += len(m.Data)
		}
		c.handle(m)
	}
}

// frontOf returns the first bytes of the input, and enough for any header or control frame that it holds.
func frontOf(in stream.Input) []byte {
	front := in.Front()
	if len(front) < wire.MaxControlFrame && len(front) < in.Len() {
		return in.Peek(min(in.Len(), wire.MaxControlFrame))
	}
	return front
}

func (c *Conn) handle(m wire.Message) {
	switch m.Op {
	case wire.Text, wire.Binary:
		if callback := c.handler().Message; callback != nil && !c.dismissed {
			l := c.loopState()
			if m.Op == wire.Text {
				l.validText = m.Data
			}
			eddy.MeterAs(c.Loop(), callback)
			callback(c, Kind(m.Op), m.Data)
			l.validText = nil
		}
	case wire.Ping:
		if c.phase == open {
			c.sendControl(wire.Pong, m.Data)
		}
	case wire.Close:
		c.closeReceived(m.Data)
	case wire.Pong, wire.Continuation:
	}
}

func (c *Conn) yield() {
	c.yielding = true
	c.updatePause()
	c.Loop().After(0, func() {
		c.yielding = false
		c.updatePause()
	})
}

func (c *Conn) dropPartial() {
	if c.ext != nil {
		c.loopState().partial -= c.ext.reader.Memory()
		c.ext.reader.Reset()
	}
}
