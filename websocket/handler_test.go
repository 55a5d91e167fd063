package websocket_test

import (
	"errors"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/websocket"
)

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	s := newSite(t)
	other := s.connect(websocket.Config{}).echo()
	fail := func(*websocket.Conn) { panic("broken") }
	for name, arrange := range map[string]func(*link){
		"Open": func(l *link) {
			l.handler.Open = func(c *websocket.Conn) {
				l.opened = true
				fail(c)
			}
		},
		"Message": func(l *link) { l.handler.Message = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { fail(c) } },
		"Drained": func(l *link) { l.handler.Drained = fail }, // for the handshake's output
		"Do": func(l *link) {
			l.handler.Message = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { assert.OK(t, c.Remote().Do(fail)) }
		},
	} {
		t.Log(name)
		l, reported := newLink(s.Rig, false), 0
		l.handler.OnPanic = func(*eddy.PanicError) { reported++ }
		arrange(l)
		pair(l, websocket.Config{}, stream.Config{}).send(text("a"), frame{opText, "unfinished"})
		l.expect(closing(websocket.InternalError, ""))
		l.expectEOF()
		s.pass(0)
		if p, ok := errors.AsType[*eddy.PanicError](l.outcome.Err); !ok || p.Value != "broken" || reported != 1 {
			t.Errorf("the outcome is %+v, and %d panics were reported", l.outcome, reported)
		}
		other.send(text(name))
		other.expect(text(name))
	}
}

func TestEveryCallbackMayBeNil(t *testing.T) {
	l := newSite(t).connect(websocket.Config{})
	l.handler = websocket.Handler{OnPanic: l.handler.OnPanic}
	l.send(text("dropped"), ping("a"), closing(1000, ""))
	l.expect(pong("a"), closing(1000, ""))
	l.expectEOF()
	l.Settle()
}
