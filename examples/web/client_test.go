package main

import (
	"context"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

type message struct {
	kind websocket.Kind
	data string
}

func text(data string) message { return message{websocket.Text, data} }

// samples returns messages of both kinds, with lengths on each side of where their encoding or compression changes.
func samples() (messages []message) {
	for _, size := range []int{0, 1, 125, 126, 511, 512, 65535, 65536, 300_000} {
		const unit = "aé渦🌀"
		messages = append(messages,
			text(strings.Repeat(unit, size/len(unit))+strings.Repeat(".", size%len(unit))),
			message{websocket.Binary, string(streamtest.Noise(size))})
	}
	return messages
}

// A socket is a WebSocket client whose calls wait. Its loop runs only while they do.
type socket struct {
	*websocket.Conn
	t          *testing.T
	loop       *eddy.Loop
	extensions string // that the server agreed to
	inbox      []message
	outcome    *websocket.Outcome
}

func dialSocket(t *testing.T, url string, config websocket.Config) *socket {
	t.Helper()
	c := &socket{t: t, loop: assert.Must(eddy.New(eddy.Config{}))}
	t.Cleanup(func() { assert.OK(t, c.loop.Close()) })
	handler := websocket.Handler{
		Message: func(_ *websocket.Conn, kind websocket.Kind, data []byte) {
			c.inbox = append(c.inbox, message{kind, string(data)})
		},
		Closed: func(_ *websocket.Conn, outcome websocket.Outcome) { c.outcome = &outcome },
	}
	var failure error
	dialConfig := websocket.DialConfig{Conn: config, Client: web.ClientConfig{TLS: cert.Client()}}
	assert.OK(t, websocket.Dial(t.Context(), c.loop, url, &handler, dialConfig, func(conn *websocket.Conn, reply web.Response, err error) {
		if c.Conn, failure = conn, err; err == nil {
			c.extensions = reply.Header().Get("Sec-WebSocket-Extensions")
		}
	}))
	c.runUntil(func() bool { return c.Conn != nil || failure != nil })
	assert.OK(t, failure)
	return c
}

func (s server) socketURL(path string) string { return strings.Replace(s.url, "http", "ws", 1) + path }

// open dials a path of the program, and offers to compress.
func (s server) open(path string) *socket {
	s.t.Helper()
	return dialSocket(s.t, s.socketURL(path), websocket.Config{Deflate: true, MaxMessage: 4 << 20})
}

func (c *socket) runUntil(done func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	for !done() {
		assert.OK(c.t, c.loop.RunOnce(ctx))
		assert.OK(c.t, ctx.Err())
	}
}

func (c *socket) send(m message) *socket {
	c.t.Helper()
	assert.OK(c.t, c.Send(m.kind, []byte(m.data)))
	c.runUntil(func() bool { return c.Buffered() == 0 })
	return c
}

func (c *socket) receive() (m message) {
	c.t.Helper()
	c.runUntil(func() bool { return len(c.inbox) > 0 || c.outcome != nil })
	if len(c.inbox) == 0 {
		c.t.Fatalf("got %+v, want a message", *c.outcome)
	}
	m, c.inbox = c.inbox[0], c.inbox[1:]
	return m
}

func (c *socket) want(want message) {
	c.t.Helper()
	if got := c.receive(); got != want {
		c.t.Fatalf("got %d bytes of kind %d (%.60q), want %d of kind %d (%.60q)",
			len(got.data), got.kind, got.data, len(want.data), want.kind, want.data)
	}
}

// wantClose checks that the server's close comes next, and returns its reason.
func (c *socket) wantClose(code websocket.Code) (reason string) {
	c.t.Helper()
	c.runUntil(func() bool { return c.outcome != nil })
	assert.OK(c.t, c.outcome.Err)
	assert.Equal(c.t, "the code", c.outcome.Code, code)
	assert.Equal(c.t, "the messages before the close", len(c.inbox), 0)
	return c.outcome.Reason
}
