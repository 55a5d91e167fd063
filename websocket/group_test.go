package websocket_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

func TestTopicKeepsOneOrderAcrossLoops(t *testing.T) {
	for _, scheme := range []string{"ws", "wss"} {
		t.Run(scheme, func(t *testing.T) { testRoom(t, scheme) })
	}
}

// testRoom has clients and goroutines publish at once to members on three loops, and then shuts down.
func testRoom(t *testing.T, scheme string) {
	const clients, goroutines = 6, 2
	each := unlessShort(60, 20)
	var topic websocket.Topic
	room := &websocket.Handler{
		Open: func(c *websocket.Conn) {
			c.Subscribe(&topic)
			c.Send(websocket.Text, nil)
		},
		Message: func(_ *websocket.Conn, kind websocket.Kind, data []byte) { assert.OK(t, topic.Publish(kind, data)) },
	}
	var config web.Config
	var dialConfig websocket.DialConfig
	if cert := testcert.New(); scheme == "wss" {
		config.TLS, dialConfig.Client.TLS = cert.Server(), cert.Client()
	}
	server := assert.Must(web.ListenGroup(eddytest.StartGroup(t, 3, eddy.Config{}), "tcp", "127.0.0.1:0",
		func(w web.Writer, r web.Request) { websocket.Upgrade(w, r, room, deflating) }, config))

	r, links := newRig(t), make([]*link, clients)
	for i := range links {
		d := &dial{link: newLink(r, true)}
		links[i], dialConfig.Conn.Deflate = d.link, i%2 == 0
		assert.OK(t, websocket.Dial(t.Context(), r.Loop, scheme+"://"+server.Addr().String(), &d.handler, dialConfig, d.finish))
		d.expectMessages(text(""))
	}
	var background sync.WaitGroup
	defer background.Wait()
	for sender := range goroutines {
		background.Go(func() {
			for n := range each {
				assert.OK(t, topic.Publish(websocket.Binary, []byte(numbered(clients+sender, n))))
			}
		})
	}
	for n := range each {
		for sender, l := range links {
			assert.OK(t, l.Send(websocket.Binary, []byte(numbered(sender, n))))
		}
		assert.OK(t, r.RunNoWait())
	}
	for _, l := range links {
		r.Until("all messages", func() bool { return len(l.messages) == (clients+goroutines)*each })
		assert.Equal(t, "whether members have the same order", slices.Equal(l.messages, links[0].messages), true)
	}
	got := order{}
	for _, f := range links[0].messages {
		got.check(t, f.payload)
	}

	background.Go(func() { assert.OK(t, server.Shutdown(context.WithoutCancel(t.Context()))) })
	for _, l := range links {
		l.expectOutcome(websocket.GoingAway, nil)
	}
}
