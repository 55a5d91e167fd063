package web_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// The time is that of the server and of a client on its loop, for each request.
func BenchmarkHello(b *testing.B) {
	for _, pipelined := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("pipelined=", pipelined), func(b *testing.B) {
			loop := assert.Must(eddy.New(eddy.Config{}))
			defer loop.Close()
			served := 0
			srv := assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", func(w web.Writer, _ web.Request) {
				served++
				w.Text(200, "Hello, World!")
			}, web.Config{}))
			client := assert.Must(stream.Adopt(loop, assert.Must(net.Dial("tcp", srv.Addr().String())), stream.Config{}))
			requests := strings.Repeat(request("GET /hello", "User-Agent: benchmark", "Accept: */*"), pipelined)
			client.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
				in.Discard(in.Len())
				if served >= b.N {
					loop.Stop()
				}
				s.WriteString(requests)
			}})
			client.WriteString(requests)
			b.ReportAllocs()
			b.ResetTimer()
			assert.ErrorIs(b, loop.Run(b.Context()), eddy.ErrStopped)
		})
	}
}

func TestIdleConnectionHoldsNoBufferOrGoroutine(t *testing.T) {
	served := 0
	bare := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		served++
		in.Discard(in.Len())
		s.WriteString("hello")
	}}
	hello := assert.Must(web.Acceptor(func(w web.Writer, _ web.Request) {
		served++
		w.Text(200, "hello")
	}, web.Config{}))
	without := idleCost(t, &served, func(s *stream.Stream) { s.SetHandler(bare) })
	if with := idleCost(t, &served, hello); with > without+250 {
		t.Errorf("both ends of an idle connection take %d bytes, against %d without HTTP", with, without)
	}
}

// idleCost returns the heap that both ends of a connection take after one request.
func idleCost(t *testing.T, served *int, accept func(*stream.Stream)) int {
	const count = 400
	r := streamtest.NewFastRig(t, eddy.Config{})
	defer r.Close() // select has too few descriptors for two of these
	srv := assert.Must(stream.ListenLoop(r.Loop, "tcp", "127.0.0.1:0", stream.ServerConfig{}))
	srv.Serve(accept)
	visit := func() {
		conn := assert.Must(net.Dial("tcp", srv.Addr().String()))
		assert.Must(io.WriteString(conn, request("GET /", "Padding: "+strings.Repeat("x", 2000))))
		assert.Must(stream.Adopt(r.Loop, conn, stream.Config{})) // to keep it open
		before := *served
		r.Until("the request", func() bool { return *served > before })
	}
	visit()
	goroutines, before := runtime.NumGoroutine(), assert.LiveHeap()
	for range count {
		visit()
	}
	assert.GoroutinesAtMost(t, goroutines)
	return (assert.LiveHeap() - before) / count
}
