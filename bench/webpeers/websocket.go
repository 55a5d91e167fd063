package main

import (
	"net/http"
	"sync"
	"unicode/utf8"

	gorilla "github.com/gorilla/websocket"
	"github.com/lxzan/gws"

	"example.com/eddy/bench/turn"
)

// serveGws has it check text for UTF-8, as the protocol demands and Eddy does.
func serveGws(addr string, handler gws.Event, deflate bool) {
	options := gws.ServerOption{CheckUtf8Enabled: true, PermessageDeflate: gws.PermessageDeflate{Enabled: deflate}}
	turn.Check(gws.NewServer(handler, &options).Run(addr))
}

type gwsEcho struct{ gws.BuiltinEventHandler }

func (gwsEcho) OnMessage(c *gws.Conn, m *gws.Message) {
	defer m.Close()
	_ = c.WriteMessage(m.Opcode, m.Bytes())
}

// A gwsRoom sends each message to all who have joined. Nobody leaves during a benchmark.
type gwsRoom struct {
	gws.BuiltinEventHandler
	mu      sync.Mutex
	members []*gws.Conn
}

func (r *gwsRoom) OnOpen(c *gws.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = append(r.members, c)
}

func (r *gwsRoom) OnMessage(_ *gws.Conn, m *gws.Message) {
	defer m.Close()
	broadcaster := gws.NewBroadcaster(m.Opcode, m.Bytes())
	defer broadcaster.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.members {
		turn.Check(broadcaster.Broadcast(c))
	}
}

// serveGorilla echoes on a goroutine of its own, so that net/http's is freed. Gorilla leaves UTF-8 to the program.
func serveGorilla(addr string, deflate bool) {
	upgrader := gorilla.Upgrader{EnableCompression: deflate}
	echo := func(c *gorilla.Conn) {
		defer c.Close()
		for {
			kind, data, err := c.ReadMessage()
			if err != nil || kind == gorilla.TextMessage && !utf8.Valid(data) || c.WriteMessage(kind, data) != nil {
				return
			}
		}
	}
	turn.Check(http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c, err := upgrader.Upgrade(w, r, nil); err == nil {
			go echo(c)
		}
	})))
}
