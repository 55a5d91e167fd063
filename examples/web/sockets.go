package main

import (
	_ "embed"
	"net/http"

	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

func upgradeTo(handler *websocket.Handler, config websocket.Config) web.Handler {
	return func(w web.Writer, r web.Request) { websocket.Upgrade(w, r, handler, config) }
}

// echoSocket needs no flow control of its own: while the client takes no replies, its messages wait.
var echoSocket = websocket.Handler{
	Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) { c.Send(kind, data) },
}

// newRoom needs none for a member that falls behind, which is dropped.
func newRoom() *websocket.Handler {
	var room websocket.Topic
	return &websocket.Handler{
		Open: func(c *websocket.Conn) { c.Subscribe(&room) },
		Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) {
			if err := room.Publish(kind, data); err != nil {
				c.Close(websocket.TryAgainLater, "the room is too busy")
			}
		},
	}
}

//go:embed chat.html
var chatHTML []byte

func chatPage(w web.Writer, _ web.Request) {
	w.Send(http.StatusOK, "text/html; charset=utf-8", chatHTML)
}
