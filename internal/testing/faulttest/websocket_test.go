//go:build eddydebug

package faulttest

import (
	"bytes"
	"context"
	"errors"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

// A wsEnd is one side of a WebSocket, and what it must have seen so far.
type wsEnd struct {
	*run
	name  string
	code  websocket.Code // that it closes with
	peer  *wsEnd
	loop  *eddy.Loop
	conn  *websocket.Conn // nil until it opens
	topic websocket.Topic // of which it is the only member
	steps int             // how many it may still take
	also  string          // "remote" or "published"; no order is promised between those two

	sent            [][]byte
	got             int
	closing, closed bool
	outcome         websocket.Outcome
}

func (e *wsEnd) String() string { return e.name }

// runWebSocket reports whether both ends closed without an error.
func (r *run) runWebSocket() bool {
	client, server := &wsEnd{run: r, name: "the client", code: 4000}, &wsEnd{run: r, name: "the server", code: 4001}
	client.peer, server.peer = server, client
	site := r.addSite(func(w web.Writer, req web.Request) {
		if server.loop != nil { // a retry, by a gateway or after a crash
			w.Text(503, "")
			return
		}
		server.loop = req.Loop()
		_, err := websocket.Upgrade(w, req, server.handler(), server.config())
		r.needHarm("the upgrade", err)
	})
	r.addHost("client", func(loop *eddy.Loop) error {
		client.loop = loop
		config := websocket.DialConfig{Conn: client.config(), Client: r.clientConfig()}
		assert.OK(r.t, websocket.Dial(context.Background(), loop, "ws"+site.url, client.handler(), config, func(_ *websocket.Conn, _ web.Response, err error) {
			r.note("the dial is done: %v", err)
			r.needHarm("the dial", err)
			client.closed = err != nil
		}))
		return runPastFailedPolls(loop.RunForever)
	})
	r.finish(site.servers, func() bool { return client.closed && (server.closed || r.mayFailBecause != "") })
	site.stop()
	if server.conn != nil && !server.closed && site.closed[server.loop] {
		r.failf("%s was never told Closed", server)
	}
	return client.conn != nil && client.outcome.Err == nil && server.closed && server.outcome.Err == nil
}

func (e *wsEnd) config() websocket.Config {
	c := websocket.Config{Deflate: e.chance(0.3), MaxBacklog: 16 << 20, PongTimeout: patience, CloseTimeout: patience}
	if e.chance(0.2) {
		c.PingAfter = e.delay()
	}
	if e.harms(0.1, e.name+" has short timeouts") {
		c.PongTimeout, c.CloseTimeout = e.delay(), e.delay()
	}
	if e.harms(0.05, e.name+" has low limits") {
		*oneOf(e.random, &c.MaxMessage, &c.MaxBacklog) = e.size(e.bulk)
	}
	return c
}

func (e *wsEnd) handler() *websocket.Handler {
	return &websocket.Handler{Open: e.onOpen, Message: e.onMessage, Drained: func(*websocket.Conn) { e.enter("Drained") }, Closed: e.onClosed, OnPanic: e.onPanic}
}

// enter checks that a callback other than Closed may run, and perhaps takes steps in it.
func (e *wsEnd) enter(callback string) {
	if e.conn == nil || e.closing || e.closed {
		e.failf("%s was told %s before Open or after closing", e, callback)
	}
	for e.chance(0.3) {
		e.step()
	}
}

func (e *wsEnd) onOpen(c *websocket.Conn) {
	if e.conn != nil {
		e.failf("%s was told Open twice", e)
	}
	e.conn, e.steps, e.also = c, e.size(20), oneOf(e.random, "remote", "published")
	c.Subscribe(&e.topic)
	e.enter("Open")
	e.loop.After(e.delay(), e.tick)
}

// tick takes the steps that no callback has. After the last the client closes, unless the server has.
func (e *wsEnd) tick() {
	for range e.size(4) {
		e.step()
	}
	switch {
	case e.steps > 0:
		e.loop.After(e.delay(), e.tick)
	case e.code == 4000 || e.chance(0.3):
		e.loop.After(e.delay(), e.close)
	}
}

func (e *wsEnd) step() {
	if e.steps == 0 {
		return
	}
	switch e.steps--; {
	case e.harms(0.01, e.name+" aborts"):
		e.closing = true
		e.conn.Abort(nil)
	case e.chance(0.02):
		e.close()
	case e.chance(0.1):
		e.note("%s pauses", e)
		e.conn.Pause()
		e.loop.After(e.delay(), e.conn.Resume)
	default:
		e.send()
	}
}

func (e *wsEnd) send() {
	_, p := e.piece()
	if e.chance(0.3) {
		p = bytes.Repeat(p[:1], len(p)-1) // which compresses, or is empty
	}
	var err error
	how := oneOf(e.random, "plain", e.also)
	switch how {
	case "plain":
		err = e.conn.Send(websocket.Binary, p)
	case "remote":
		err = e.conn.Remote().Send(websocket.Binary, p)
	default:
		err = e.topic.Publish(websocket.Binary, p)
	}
	e.note("%s sends %d, %s: %v", e, len(p), how, err)
	switch {
	case e.closing && err == nil && how != "published":
		e.failf("%s sent after closing", e)
	case err == nil && !e.closing:
		e.sent = append(e.sent, p)
	case !e.closing && !e.peer.closing:
		e.needHarm(e.name+"'s message", err)
	}
}

func (e *wsEnd) close() {
	e.note("%s closes", e)
	e.closing = true
	assert.OK(e.t, e.conn.Close(e.code, e.name))
}

func (e *wsEnd) onMessage(_ *websocket.Conn, kind websocket.Kind, data []byte) {
	e.note("%s receives %d", e, len(data))
	if e.got >= len(e.peer.sent) || kind != websocket.Binary || !bytes.Equal(data, e.peer.sent[e.got]) {
		e.failf("message %d of %s is wrong, with %d bytes", e.got, e, len(data))
	}
	e.got++
	e.arrived += int64(len(data))
	if e.enter("Message"); e.harms(0.005, e.name+" panics") {
		e.closing, e.steps = true, 0
		panic(errPanic)
	}
}

func (e *wsEnd) onClosed(_ *websocket.Conn, outcome websocket.Outcome) {
	e.note("%s is told Closed: %d, %v", e, outcome.Code, outcome.Err)
	toldOfPeer := outcome.Code == e.peer.code
	switch {
	case e.closed || e.conn == nil:
		e.failf("%s was told Closed twice, or without Open", e)
	case toldOfPeer && (!e.peer.closing || outcome.Reason != e.peer.name):
		e.failf("%s was told of a close that its peer did not send", e)
	case toldOfPeer && !e.closing && e.got < len(e.peer.sent):
		e.failf("%s was told of its peer's close after %d of %d messages", e, e.got, len(e.peer.sent))
	case errors.Is(outcome.Err, websocket.ErrProtocol):
		e.failf("%s ended with %v", e, outcome.Err)
	}
	e.needHarm(e, outcome.Err)
	e.closed, e.outcome = true, outcome
}
