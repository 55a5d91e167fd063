package web_test

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	panics := 0
	c := newWire(t, func(w web.Writer, r web.Request) {
		switch r.Path() {
		case "/before":
			assert.OK(t, w.AddHeader("Dropped", "yes"))
			panic("secret")
		case "/midway":
			w.WriteString("part")
			panic("secret")
		case "/body":
			r.Stream(func([]byte) {}, func() { panic("secret") })
			return
		case "/notice":
			r.OnEnd(func(web.Outcome) { panic("secret") })
		}
		tellPath(w, r)
	}, web.Config{OnPanic: func(p *eddy.PanicError) {
		panics++
		assert.Equal(t, "having the handler's stack", strings.Contains(string(p.Stack), "TestPanicEndsOnly"), true)
	}})
	const failed = "HTTP/1.1 500 Internal Server Error\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 19\r\nConnection: close\r\n\r\nthe handler failed\n"
	for path, want := range map[string]string{
		"/before": failed, "/body": failed, "/notice": ok("/notice"),
		"/midway": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n",
	} {
		c.another().expect(request("GET /first")+request("GET "+path)+request("GET /never"), ok("/first")+want+"<EOF>")
		assert.Equal(t, "logging the panic", errors.As(c.lastOutcome().Err, new(*eddy.PanicError)), true)
	}
	assert.Equal(t, "the panics", panics, 4)
	assert.Equal(t, "the notices", len(*c.outcomes), 8)
	c.expect(request("GET /other"), ok("/other"))
}

func TestShutdownFinishesWhatHasBegunAndStartsNoMore(t *testing.T) {
	begun := make(chan parked, 3)
	s := newSite(t, func(w web.Writer, r web.Request) {
		switch r.Path() {
		case "/endless":
			w.WriteString("tick")
			r.OnShutdown(func() { w.End() })
			fallthrough
		case "/later":
			begun <- parked{w, r}
		default:
			tellPath(w, r)
		}
	}, web.Config{})
	silent, idle, partial := s.dial(""), s.dial(request("GET /a")), s.dial(request("GET /a")+"GET /partial HT")
	idle.expect(200, "/a")
	partial.expect(200, "/a")
	waiting := s.dial(request("GET /later") + request("GET /never"))
	later := await(t, begun)
	endless, stuck := s.dial(request("GET /endless")+request("GET /never")), s.dial(request("GET /later"))
	await(t, begun)
	await(t, begun)

	s.BeginShutdown(time.Hour, nil)
	silent.expectEOF()
	idle.expectEOF()
	endless.expect(200, "tick")
	endless.expectEOF()
	partial.send("TP/1.1\r\nHost: x\r\n\r\n")
	s.do(func() { tellPath(later.w, later.r) })
	for path, v := range map[string]*visitor{"/partial": partial, "/later": waiting} {
		assert.Equal(t, "saying that it closes", v.expect(200, path).Close, true)
		v.expectEOF()
	}
	for range 5 {
		assert.OK(t, s.outcome().Err)
	}
	s.BeginShutdown(0, nil)
	assert.ErrorIs(t, s.outcome().Err, stream.ErrShutdown)
	rest, _ := io.ReadAll(stuck)
	assert.Equal(t, "the reply to the last", string(rest), "")
}

func TestShutdownServesARequestThatHasJustArrived(t *testing.T) {
	s := newSite(t, tellPath, web.Config{})
	v := s.dial(request("GET /a"))
	v.expect(200, "/a")
	s.do(func() {
		s.BeginShutdown(time.Hour, nil)
		v.send(request("GET /b"))
	})
	v.expect(200, "/b")
	v.expectEOF()
}

func TestClosingTheLoopEndsOpenRequests(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.expect(request("GET /later"), "")
	assert.OK(t, c.loop.Close())
	assert.ErrorIs(t, c.lastOutcome().Err, eddy.ErrClosed)
	assert.ErrorIs(t, list[0].w.End(), web.ErrEnded)
}

func TestHijackThenLoopCloseGivesItsNotice(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.ask(request("GET /later"))
	ctx := list[0].r.Context()
	assert.Must(list[0].w.Hijack())
	assert.OK(t, c.loop.Close())
	assert.Equal(t, "the notices", len(*c.outcomes), 1)
	assert.Equal(t, "the context having ended", ctx.Err() != nil, true)
}

func TestCallbackThatEndsTheRunStrandsNoOtherConnection(t *testing.T) {
	for name, escape := range map[string]func(){"Goexit": runtime.Goexit, "OnPanic panics": func() { panic("x") }} {
		t.Run(name, func(t *testing.T) {
			var list []parked
			a := newWire(t, parking(&list), web.Config{OnPanic: func(p *eddy.PanicError) { panic(p) }})
			b := a.another()
			a.ask(request("GET /later"))
			b.ask(request("GET /later") + request("GET /next"))
			list[0].r.OnEnd(func(web.Outcome) { escape() })
			list[0].w.End()
			list[1].w.End()
			done := make(chan bool)
			go func() {
				defer close(done)
				defer func() { _ = recover() }()
				_ = a.loop.RunNoWait()
			}()
			<-done
			b.expect("", ok("")+ok("/next"))
			b.pass(24 * time.Hour)
			b.pass(24 * time.Hour)
			b.expect("", "<EOF>")
			assert.Equal(t, "the notices", len(*a.outcomes), 3)
		})
	}
}

func TestGoexitInANoticeSkipsNoOther(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.ask(request("GET /later"))
	list[0].r.OnLeave(runtime.Goexit)
	c.Abort(nil)
	done := make(chan bool)
	go func() { defer close(done); c.pass(0) }()
	<-done
	c.pass(time.Hour)
	assert.Equal(t, "the notices", len(*c.outcomes), 1)
}
