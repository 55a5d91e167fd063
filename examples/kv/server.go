package main

import (
	"errors"
	"fmt"
	"log"
	"strconv"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// large is the size from which a value is sent by reference, and at which gathered replies are flushed.
const large = 16 << 10

type server struct {
	loop     *eddy.Loop
	keys     map[string]*entry
	channels map[string]map[*client]bool

	// Only one client is served at a time, so they all share these.
	args    [][]byte
	replies []byte
}

func newServer(loop *eddy.Loop) *server {
	return &server{loop: loop, keys: map[string]*entry{}, channels: map[string]map[*client]bool{}}
}

type client struct {
	*server
	conn          *stream.Stream
	parser        parser
	subscriptions []string
}

func (srv *server) accept(s *stream.Stream) {
	c := &client{server: srv, conn: s}
	s.SetHandler(&stream.Handler{Data: c.data, EOF: c.eof, Shutdown: (*stream.Stream).Close, Closed: c.closed})
}

// data runs the commands that have arrived. It stops while the client is behind with reading, and
// so a deep pipeline takes no more memory than a short one.
func (c *client) data(s *stream.Stream, in stream.Input) {
	for in.Len() > c.parser.longerThan && !s.Paused() {
		args, n, err := c.parser.parse(in.Peek(in.Len()), c.args[:0])
		in.Discard(n)
		switch {
		case err != nil:
			c.fail("Protocol error: %v", err)
			if n == 0 {
				c.hangUp()
			}
		case len(args) > 0:
			c.execute(args)
		}
		clear(args) // or they would keep a large input alive
		c.args = args
		if len(c.replies) >= large {
			c.flush()
		}
	}
	c.flush()
}

func (c *client) eof(s *stream.Stream) {
	if s.Input().Len() > 0 {
		c.fail("Protocol error: the input ended inside a command, which was not run; end the last line with LF or CR LF")
	}
	c.hangUp()
}

func (c *client) closed(s *stream.Stream, err error) {
	if errors.Is(err, stream.ErrOutputLimit) || errors.Is(err, stream.ErrMemoryLimit) {
		log.Printf("dropped %v: %v", s.RemoteAddr(), err)
	}
	for _, name := range c.subscriptions {
		delete(c.channels[name], c)
		if len(c.channels[name]) == 0 {
			delete(c.channels, name)
		}
	}
}

func (c *client) flush() {
	if len(c.replies) > 0 {
		c.conn.Write(c.replies)
		c.replies = c.replies[:0]
	}
}

func (c *client) hangUp() {
	c.flush()
	c.conn.Close()
}

func (c *client) reply(text string) { c.replies = append(c.replies, text...) }

// fail replies with an error. A client's bytes go in only through %q, so they cannot end the line.
func (c *client) fail(format string, args ...any) {
	c.replies = fmt.Appendf(c.replies, "-ERR "+format+"\r\n", args...)
}

// number replies with an integer or a length, according to kind.
func (c *client) number(kind byte, n int64) {
	c.replies = append(strconv.AppendInt(append(c.replies, kind), n, 10), "\r\n"...)
}

// bulk replies with a copy of p.
func (c *client) bulk(p []byte) {
	c.number('$', int64(len(p)))
	if len(p) < large {
		c.replies = append(c.replies, p...)
	} else {
		c.flush()
		c.conn.Write(p)
	}
	c.reply("\r\n")
}

// bulkRef replies with p itself, which must never change.
func (c *client) bulkRef(p []byte) {
	c.number('$', int64(len(p)))
	c.flush()
	var ref buffer.Buffer
	ref.AppendRef(p, nil)
	c.conn.WriteBuffer(&ref)
	c.reply("\r\n")
}
