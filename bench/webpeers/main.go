// Command webpeers runs an HTTP or WebSocket server, or an HTTP client, of a Go peer, written as that peer's examples are.
//
//	webpeers fasthttp|fasthttp-router|net-http PORT
//	webpeers gws|gws-deflate|gws-room|gorilla|gorilla-deflate PORT
//	webpeers fasthttp-client|net-http-client PORT CONNS
package main

import (
	"bytes"
	"log"
	"net/http"
	"os"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"example.com/eddy/bench/site"
	"example.com/eddy/bench/turn"
)

func main() {
	switch addr := "127.0.0.1:" + os.Args[2]; os.Args[1] {
	case "fasthttp":
		serveFasthttp(addr, fasthttpSwitch)
	case "fasthttp-router":
		serveFasthttp(addr, fasthttpRouter())
	case "net-http":
		turn.Check(http.ListenAndServe(addr, site.Handler()))
	case "gws", "gws-deflate":
		serveGws(addr, gwsEcho{}, os.Args[1] == "gws-deflate")
	case "gws-room":
		serveGws(addr, &gwsRoom{}, false)
	case "gorilla", "gorilla-deflate":
		serveGorilla(addr, os.Args[1] == "gorilla-deflate")
	case "fasthttp-client":
		askWithFasthttp(addr, turn.Arg(3))
	case "net-http-client":
		askWithNetHTTP(addr, turn.Arg(3))
	}
	log.Fatalf("%s is not running", os.Args[1])
}

// serveFasthttp leaves out the Server field, which Eddy does not send either.
func serveFasthttp(addr string, handler fasthttp.RequestHandler) {
	server := fasthttp.Server{Handler: handler, NoDefaultServerHeader: true}
	turn.Check(server.ListenAndServe(addr))
}

func fasthttpText(ctx *fasthttp.RequestCtx, body string) {
	ctx.SetContentType("text/plain")
	ctx.SetBodyString(body)
}

// fasthttpSwitch is fasthttp at its fastest, with no router.
func fasthttpSwitch(ctx *fasthttp.RequestCtx) {
	switch string(ctx.Path()) {
	case "/hello":
		fasthttpText(ctx, site.Greeting)
	case site.AllocationsPath:
		fasthttpText(ctx, site.Allocations())
	default:
		ctx.NotFound()
	}
}

func fasthttpRouter() fasthttp.RequestHandler {
	routes := router.New()
	routes.NotFound = fasthttpSwitch
	for _, path := range site.Paths() {
		routes.GET(path, func(ctx *fasthttp.RequestCtx) { fasthttpText(ctx, ctx.UserValue("id").(string)) })
	}
	return routes.Handler
}

// keepAsking has each of conns goroutines make a function with newGet, and call it for ever.
func keepAsking(conns int, newGet func() func() (status int, body []byte)) {
	for range conns {
		go func() {
			for get := newGet(); ; {
				site.CheckGreeting(get())
			}
		}()
	}
	select {}
}

func askWithFasthttp(addr string, conns int) {
	client := &fasthttp.Client{}
	keepAsking(conns, func() func() (int, []byte) {
		request, reply := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
		url := "http://" + addr + "/hello"
		return func() (int, []byte) {
			request.SetRequestURI(url)
			turn.Check(client.Do(request, reply))
			return reply.StatusCode(), reply.Body()
		}
	})
}

func askWithNetHTTP(addr string, conns int) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: conns}}
	keepAsking(conns, func() func() (int, []byte) {
		var body bytes.Buffer
		url := "http://" + addr + "/hello"
		return func() (int, []byte) {
			reply := turn.Must(client.Get(url))
			defer reply.Body.Close()
			body.Reset()
			turn.Must(body.ReadFrom(reply.Body))
			return reply.StatusCode, body.Bytes()
		}
	})
}
