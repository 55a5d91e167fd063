package clienttest_test

import (
	"context"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

func hello(w web.Writer, _ web.Request) { w.Text(200, "Hello, World!") }

// newLoad returns a function that makes a number of requests, some at once, to a server on the same loop.
func newLoad(tb testing.TB, req web.ClientRequest, proxied bool) func(requests, atOnce int) {
	loop := assert.Must(eddy.New(eddy.Config{}))
	tb.Cleanup(func() { loop.Close() })
	listen := func(handler web.Handler) string {
		return "http://" + assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", handler, web.Config{})).Addr().String()
	}
	if req.URL = listen(hello); proxied {
		req.URL = listen(assert.Must(web.ReverseProxy(req.URL, web.ProxyConfig{})))
	}
	req.URL += "/hello?a=b"
	client := assert.Must(web.NewClient(loop, web.ClientConfig{Proxy: noProxy}))
	var toMake, toEnd int
	var done func(web.Response, error)
	next := func() {
		if toMake--; toMake >= 0 {
			client.Do(context.Background(), req, done)
		}
	}
	done = func(resp web.Response, err error) {
		if toEnd--; string(resp.PeekBody()) != "Hello, World!" {
			tb.Fatalf("got %q and %v", resp.Body(), err)
		}
		next()
	}
	return func(requests, atOnce int) {
		toMake, toEnd = requests, requests
		for range atOnce {
			next()
		}
		for toEnd > 0 {
			if err := loop.RunOnce(context.Background()); err != nil {
				tb.Fatal(err)
			}
		}
	}
}

func TestPlainRequestAllocatesNothing(t *testing.T) {
	for _, req := range []web.ClientRequest{{}, {Method: "POST", Header: fields("A", "b", "Content-Type", "a/b"), Body: []byte("body")}} {
		run := newLoad(t, req, false)
		assert.Equal(t, "allocations", testing.AllocsPerRun(200, func() { run(1, 1) }), 0)
	}
}

func BenchmarkGet(b *testing.B) {
	b.ReportAllocs()
	newLoad(b, web.ClientRequest{}, false)(b.N, 64)
}

func BenchmarkGetThroughProxy(b *testing.B) {
	b.ReportAllocs()
	newLoad(b, web.ClientRequest{}, true)(b.N, 64)
}
