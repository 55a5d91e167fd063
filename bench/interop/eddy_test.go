package interop

import (
	"context"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

var eddyLibrary = library{
	listen: func(t *testing.T, o options, accepted chan<- conn) string {
		var config web.Config
		if o.secure {
			config.TLS = cert.Server()
		}
		loop := assert.Must(eddy.New(eddy.Config{}))
		defer startLoop(t, loop)
		upgrade := func(w web.Writer, r web.Request) { websocket.Upgrade(w, r, eddyHandler(accepted), eddyConfig(o)) }
		return assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", upgrade, config)).Addr().String()
	},
	dial: func(t *testing.T, o options, url string) conn {
		loop, opened, dialed := assert.Must(eddy.New(eddy.Config{})), make(chan conn, 1), make(chan error, 1)
		config := websocket.DialConfig{Conn: eddyConfig(o), Client: web.ClientConfig{TLS: cert.Client()}}
		done := func(_ *websocket.Conn, _ web.Response, err error) { dialed <- err }
		assert.OK(t, websocket.Dial(t.Context(), loop, url, eddyHandler(opened), config, done))
		startLoop(t, loop)
		assert.OK(t, await(t, dialed))
		return await(t, opened)
	},
}

func startLoop(t *testing.T, loop *eddy.Loop) {
	ended := make(chan error)
	go func() { ended <- loop.RunForever(t.Context()) }()
	t.Cleanup(func() {
		assert.ErrorIs(t, <-ended, context.Canceled)
		assert.OK(t, loop.Close())
	})
}

func eddyConfig(o options) websocket.Config {
	return websocket.Config{Deflate: o.deflate, Subprotocols: o.subprotocols, PingAfter: o.pingAfter}
}

func eddyHandler(opened chan<- conn) *websocket.Handler {
	events := newEvents()
	return &websocket.Handler{
		Open: func(c *websocket.Conn) {
			remote := c.Remote()
			opened <- conn{subprotocol: c.Subprotocol(), events: events, send: func(e event) error {
				if e.op == opClose {
					return remote.Close(websocket.Code(e.code), e.data)
				}
				return remote.Send(websocket.Kind(e.op), []byte(e.data))
			}}
		},
		Message: func(_ *websocket.Conn, kind websocket.Kind, data []byte) {
			events <- event{op: int(kind), data: string(data)}
		},
		Closed: func(_ *websocket.Conn, outcome websocket.Outcome) {
			if outcome.Err != nil {
				events <- failure(outcome.Err)
			} else {
				events <- event{opClose, int(outcome.Code), outcome.Reason}
			}
		},
	}
}
