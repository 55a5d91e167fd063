package main

import (
	"context"
	"net/http"
	"os"

	"example.com/eddy/bench/site"
	"example.com/eddy/bench/turn"
	"example.com/eddy/web"
)

func serveHTTP(handler web.Handler) {
	loop := newLoop()
	turn.Must(web.Listen(loop, "tcp", "127.0.0.1:"+os.Args[2], handler, web.Config{}))
	turn.Check(loop.Run(context.Background()))
}

func httpMounted() { serveHTTP(web.Mount(site.Handler())) }

func httpRoutes() {
	var router web.Router
	router.Handle("GET /hello", func(w web.Writer, _ web.Request) { w.Text(http.StatusOK, site.Greeting) })
	router.Handle("GET "+site.AllocationsPath, func(w web.Writer, _ web.Request) { w.Text(http.StatusOK, site.Allocations()) })
	for _, path := range site.Paths() {
		router.Handle("GET "+path, func(w web.Writer, r web.Request) { w.Send(http.StatusOK, "text/plain", r.PathValueBytes("id")) })
	}
	serveHTTP(router.Serve)
}
