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
		router.Handle("GET "+path, func(w web.Writer, r web.Request) { w.Send(http.StatusOK, "text/plain", r.PeekPathValue("id")) })
	}
	serveHTTP(router.Serve)
}

// httpClient keeps a number of requests under way for ever.
func httpClient() {
	loop, ctx, url := newLoop(), context.Background(), "http://127.0.0.1:"+os.Args[2]+"/hello"
	client := turn.Must(web.NewClient(loop, web.ClientConfig{}))
	var answered func(web.Response, error)
	answered = func(reply web.Response, err error) {
		turn.Check(err)
		site.CheckGreeting(reply.Status(), reply.PeekBody())
		client.Get(ctx, url, answered)
	}
	for range turn.Arg(3) {
		client.Get(ctx, url, answered)
	}
	turn.Check(loop.Run(ctx))
}
