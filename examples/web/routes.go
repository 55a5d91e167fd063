package main

import (
	"net/http"
	"strconv"
	"time"

	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

func routes(sockets websocket.Config) *web.Router {
	var router web.Router
	router.Handle("GET /{$}", chatPage)
	router.Handle("GET /hello", hello)
	router.Handle("POST /echo", echo)
	router.Handle("GET /events", events)
	router.Handle("/ws", upgradeTo(&echoSocket, sockets))
	router.Handle("/room", upgradeTo(newRoom(), sockets))
	router.Handle("/", notFound) // without which a known path with another method would get 405
	return &router
}

var greeting = []byte("Hello, World!")

func hello(w web.Writer, _ web.Request) { w.Send(http.StatusOK, "text/plain", greeting) }

// echo needs no flow control of its own: while the reply is full, the body waits.
func echo(w web.Writer, r web.Request) {
	_ = w.AddHeader("Content-Type", "application/octet-stream")
	r.Stream(func(piece []byte) { w.Write(piece) }, func() { w.End() })
}

func events(w web.Writer, r web.Request) {
	stream, err := web.StartEvents(w, r, web.EventsConfig{})
	if err != nil {
		w.Abort(err)
		return
	}
	count := 0
	send := func() {
		count++
		_ = stream.Send(web.Event{Data: strconv.Itoa(count)}) // a failure ends the request
	}
	send()
	timer := r.Loop().Every(time.Second, send)
	r.OnEnd(func(web.Outcome) { timer.Stop() })
}

func notFound(w web.Writer, _ web.Request) { w.Text(http.StatusNotFound, "not found\n") }
