package websocket_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

var echo = &websocket.Handler{Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) { c.Send(kind, data) }}

// echoes returns a function that has a client and a server, both on the loop, exchange a batch of messages.
func echoes(tb testing.TB, loop *eddy.Loop, config websocket.Config) func(kind websocket.Kind, data []byte, batch int) {
	server := assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", func(w web.Writer, r web.Request) { websocket.Upgrade(w, r, echo, config) }, web.Config{}))
	var client *websocket.Conn
	owed := 1
	wait := func() {
		for owed > 0 {
			assert.OK(tb, loop.RunOnce(context.Background()))
		}
	}
	assert.OK(tb, websocket.Dial(tb.Context(), loop, "ws://"+server.Addr().String(),
		&websocket.Handler{Message: func(*websocket.Conn, websocket.Kind, []byte) { owed-- }}, websocket.DialConfig{Conn: config},
		func(c *websocket.Conn, _ web.Response, err error) {
			assert.OK(tb, err)
			client, owed = c, 0
		}))
	wait()
	return func(kind websocket.Kind, data []byte, batch int) {
		for ; owed < batch; owed++ {
			client.Send(kind, data)
		}
		wait()
	}
}

func TestEchoAllocatesNothing(t *testing.T) {
	exchange, message := echoes(t, streamtest.NewFastRig(t, eddy.Config{}).Loop, websocket.Config{}), []byte(strings.Repeat("é", 256))
	assert.Equal(t, "the allocations", testing.AllocsPerRun(200, func() { exchange(websocket.Text, message, 4) }), 0)
}

func BenchmarkEcho(b *testing.B) {
	for name, unit := range map[string]string{"ASCII": "plain text, ", "Greek": "καλημέρ ", "mixed": "naïve 日本 🙂"} {
		for _, c := range []struct {
			size, batch int
			deflate     bool
		}{{512, 1, false}, {512, 16, false}, {64 << 10, 1, false}, {1 << 20, 1, false}, {1024, 16, true}, {64 << 10, 1, true}} {
			b.Run(fmt.Sprintf("%s/%+v", name, c), func(b *testing.B) {
				loop := assert.Must(eddy.New(eddy.Config{}))
				defer loop.Close()
				exchange, message := echoes(b, loop, websocket.Config{Deflate: c.deflate}), []byte(strings.Repeat(unit, c.size/len(unit)))
				b.SetBytes(int64(len(message) * c.batch))
				b.ReportAllocs()
				for b.Loop() {
					exchange(websocket.Text, message, c.batch)
				}
			})
		}
	}
}

func TestIdleConnectionHoldsNoBufferOrCompressor(t *testing.T) {
	const count = 300
	r := streamtest.NewFastRig(t, eddy.Config{})
	long := deflated(text(strings.Repeat("long ", 2000))).payload
	handler, closed := *echo, 0
	handler.Closed = func(*websocket.Conn, websocket.Outcome) { closed++ }
	accept := assert.Must(web.Acceptor(func(w web.Writer, r web.Request) { websocket.Upgrade(w, r, &handler, deflating) }, web.Config{}))
	var peers []*stream.Stream
	replies := 0
	sink := &stream.Handler{Data: func(_ *stream.Stream, in stream.Input) {
		replies++
		in.Discard(in.Len())
	}}
	visit := func() {
		peer, server, err := stream.Pair(r.Loop, stream.Config{})
		assert.OK(t, err)
		accept(server)
		peer.SetHandler(sink)
		peers = append(peers, peer)
		for _, p := range []string{goodRequest + deflateField + "\r\n", string(frame{fin | rsv1 | opText, long}.encode(true))} {
			before := replies
			peer.WriteString(p)
			r.Until("a reply", func() bool { return replies > before })
		}
	}
	visit()
	goroutines, before := runtime.NumGoroutine(), assert.LiveHeap()
	for range count {
		visit()
	}
	if each := (assert.LiveHeap() - before) / count; each > 1500 || closed > 0 {
		t.Errorf("both ends of an idle connection take %d bytes, and %d have closed", each, closed)
	}
	assert.GoroutinesAtMost(t, goroutines)
	runtime.KeepAlive(peers)
}
