package web_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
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
