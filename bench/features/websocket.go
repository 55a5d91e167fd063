package main

import (
	"bytes"
	"io"
	"net/http"

	gorilla "github.com/gorilla/websocket"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

func webSocketRows() []row {
	return []row{secureEchoRow(64), secureEchoRow(4 << 10), secureEchoRow(256 << 10)}
}

// secureEchoRow echoes messages over TLS, on 16 connections.
func secureEchoRow(size int) row {
	message := text(size)
	c := client(func(t *trial, address string) func(int) {
		dialer := gorilla.Dialer{TLSClientConfig: clientTLS, WriteBufferSize: 64 << 10}
		return shareOut(16, func() func() {
			conn, _, err := dialer.DialContext(t.ctx, "wss://"+address, nil)
			must(err)
			closeAtEnd(t, conn)
			got := make([]byte, size+1)
			return func() {
				must(conn.WriteMessage(gorilla.BinaryMessage, message))
				_, r, err := conn.NextReader()
				must(err)
				wantBytes(readToEnd(r, got), message)
			}
		})
	})
	echo := &websocket.Handler{Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) { c.Send(kind, data) }}
	ours := webServer(serverTLS, func(w web.Writer, r web.Request) { assert.Must(websocket.Upgrade(w, r, echo, websocket.Config{})) })
	theirs := httpServer(serverTLS, func(w http.ResponseWriter, r *http.Request) {
		conn := assert.Must(new(gorilla.Upgrader).Upgrade(w, r, nil))
		defer conn.Close()
		var data bytes.Buffer
		for kind, r, err := conn.NextReader(); err == nil; kind, r, err = conn.NextReader() {
			data.Reset()
			assert.Must(io.Copy(&data, r))
			must(conn.WriteMessage(kind, data.Bytes()))
		}
	})
	return c.versus("wss/echo/"+sizeName(size), "gorilla/websocket", ours, theirs)
}
