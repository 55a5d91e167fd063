package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"example.com/eddy"
	"example.com/eddy/web"
)

// serveOnce runs a server until it has had one request from a client of package net/http, and prints the reply.
func serveOnce(handler web.Handler, target, body string) {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()
	srv, err := web.Listen(loop, "tcp", "127.0.0.1:0", handler, web.Config{})
	if err != nil {
		panic(err)
	}
	go func() {
		defer srv.BeginShutdown(time.Second, nil)
		ask := http.Get
		if body != "" {
			ask = func(url string) (*http.Response, error) {
				return http.Post(url, "application/x-www-form-urlencoded", strings.NewReader(body))
			}
		}
		response, err := ask("http://" + srv.Addr().String() + target)
		if err != nil {
			panic(err)
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		fmt.Println(response.Status, string(text), err)
	}()
	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
}

// A whole reply is one call.
func ExampleHandler() {
	serveOnce(func(w web.Writer, r web.Request) {
		w.Text(http.StatusOK, "Hello, "+r.Query().Get("name"))
	}, "/?name=World", "")
	// Output: 200 OK Hello, World <nil>
}

// A form is parsed by package net/http.
func ExampleRequest_Collect() {
	serveOnce(func(_ web.Writer, r web.Request) {
		r.Collect(func(w web.Writer, r web.Request, body []byte) {
			form, err := r.Clone(body)
			if err != nil {
				w.Abort(err)
				return
			}
			w.Text(http.StatusCreated, form.FormValue("title"))
		})
	}, "/", "title=On+loops")
	// Output: 201 Created On loops <nil>
}

// The body is sent back as it arrives, at the pace of the client.
func ExampleRequest_Stream() {
	serveOnce(func(w web.Writer, r web.Request) {
		r.Stream(func(piece []byte) { w.Write(piece) }, func() { w.End() })
	}, "/", "echo")
	// Output: 200 OK echo <nil>
}

// A producer writes until the reply is full, and goes on once there is room.
func ExampleWriter_OnDrained() {
	serveOnce(func(w web.Writer, _ web.Request) {
		n := 0
		produce := func() {
			for !w.Full() {
				if n++; n > 5 {
					w.End()
				} else {
					fmt.Fprint(w, n)
				}
			}
		}
		w.OnDrained(produce)
		produce()
	}, "/", "")
	// Output: 200 OK 12345 <nil>
}

// The reply comes from a timer, which is stopped if the request ends first.
func ExampleRequest_OnEnd() {
	serveOnce(func(w web.Writer, r web.Request) {
		timer := r.Loop().After(time.Millisecond, func() { w.Text(http.StatusOK, "later") })
		r.OnEnd(func(web.Outcome) { timer.Stop() })
	}, "/", "")
	// Output: 200 OK later <nil>
}
