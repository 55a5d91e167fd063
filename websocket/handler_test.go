package websocket_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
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
		"Drained": func(l *link) { l.echo().handler.Drained = fail },
		"Do": func(l *link) {
			l.handler.Message = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { assert.OK(t, c.Remote().Do(fail)) }
		},
	} {
		t.Log(name)
		l, reported := newLink(s.Rig, false), 0
		l.handler.OnPanic = func(*eddy.PanicError) { reported++ }
		arrange(l)
		pair(l, websocket.Config{}, stream.Config{}).send(text("a"), frame{opText, "unfinished"})
		if name == "Drained" {
			l.expect(text("a"))
		}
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

func TestGoexitEndsOnlyItsConnection(t *testing.T) {
	exit := func(*websocket.Conn) { runtime.Goexit() }
	for name, arrange := range map[string]func(*link){
		"Open":    func(l *link) { l.handler.Open = exit },
		"Message": func(l *link) { l.handler.Message = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { exit(c) } },
	} {
		t.Log(name)
		r := newRig(t)
		other, l := setup{}.connect(r).echo(), newLink(r, false)
		arrange(l)
		l.request(goodRequest+"\r\n"+string(text("a").encode(true)), stream.Config{}, l.upgrader(websocket.Config{}))
		var running sync.WaitGroup
		running.Go(func() { t.Error("the run returned:", r.Run(t.Context())) })
		running.Wait()
		l.opened = true
		l.head()
		l.expect(closing(websocket.InternalError, ""))
		l.peer.Close()
		l.Until("Closed", func() bool { return l.outcome != nil })
		assert.Equal(t, "the code", l.outcome.Code, websocket.InternalError)
		other.send(text(name))
		other.expect(text(name))
	}
}

func TestHandlerOfOneConnectionIsFreedWithIt(t *testing.T) {
	s := newSite(t)
	var topic websocket.Topic
	var handlers []weak.Pointer[websocket.Handler]
	accept := assert.Must(web.Acceptor(func(w web.Writer, r web.Request) {
		var c *websocket.Conn
		handler := &websocket.Handler{Open: func(*websocket.Conn) { c.Subscribe(&topic) }}
		c, _ = websocket.Upgrade(w, r, handler, websocket.Config{})
		handlers = append(handlers, weak.Make(handler))
	}, web.Config{}))
	for range 20 {
		peer, server, err := stream.Pair(s.Loop, stream.Config{})
		assert.OK(t, err)
		accept(server)
		peer.WriteString(goodRequest + "\r\n")
		s.pass(0)
		publish(t, &topic, text("a"))
		peer.Abort(nil)
		s.pass(0)
	}
	assert.LiveHeap()
	if kept := slices.DeleteFunc(handlers, func(h weak.Pointer[websocket.Handler]) bool { return h.Value() == nil }); len(kept) > 2 {
		t.Errorf("%d of 20 handlers are kept", len(kept))
	}
	runtime.KeepAlive(&topic)
}
