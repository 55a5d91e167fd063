package main

import (
	"net/http"

	"example.com/eddy/web"
)

func route(w web.Writer, r web.Request) {
	switch method, path := r.Method(), r.PathBytes(); {
	case string(path) == "/hello" && (method == http.MethodGet || method == http.MethodHead):
		hello(w, r)
	case string(path) == "/echo" && method == http.MethodPost:
		echo(w, r)
	default:
		notFound(w, r)
	}
}

var greeting = []byte("Hello, World!")

func hello(w web.Writer, _ web.Request) { w.Send(http.StatusOK, "text/plain", greeting) }

// echo needs no flow control of its own: while the reply is full, the body waits.
func echo(w web.Writer, r web.Request) {
	_ = w.AddHeader("Content-Type", "application/octet-stream")
	r.Stream(func(piece []byte) { w.Write(piece) }, func() { w.End() })
}

func notFound(w web.Writer, _ web.Request) { w.Text(http.StatusNotFound, "not found\n") }
