package websocket_test

import (
	"context"
	"fmt"
	"log"

	"example.com/eddy"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

// A server and a client on one loop exchange a message, and close.
func Example() {
	ctx := context.Background()
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()

	greeter := &websocket.Handler{Message: func(c *websocket.Conn, kind websocket.Kind, name []byte) {
		c.Send(kind, fmt.Appendf(nil, "Hello, %s!", name))
	}}
	server, err := web.Listen(loop, "tcp", "127.0.0.1:0", func(w web.Writer, r web.Request) {
		websocket.Upgrade(w, r, greeter, websocket.Config{})
	}, web.Config{})
	if err != nil {
		log.Panic(err)
	}

	client := &websocket.Handler{
		Open: func(c *websocket.Conn) { c.Send(websocket.Text, []byte("World")) },
		Message: func(c *websocket.Conn, _ websocket.Kind, data []byte) {
			fmt.Printf("%s\n", data)
			c.Close(websocket.NormalClosure, "thanks")
		},
		Closed: func(_ *websocket.Conn, outcome websocket.Outcome) {
			fmt.Println(outcome.Code, outcome.Reason, outcome.Err)
			loop.Stop()
		},
	}
	err = websocket.Dial(ctx, loop, "ws://"+server.Addr().String(), client, websocket.DialConfig{}, func(_ *websocket.Conn, _ web.Response, err error) {
		if err != nil {
			log.Panic(err)
		}
	})
	if err != nil {
		log.Panic(err)
	}
	_ = loop.Run(ctx)
	// Output:
	// Hello, World!
	// 1000 (normal closure) thanks <nil>
}

// A goroutine publishes prices to the connections of all loops. One that falls behind misses some.
func ExampleTopic() {
	var prices websocket.Topic
	subscriber := &websocket.Handler{Open: func(c *websocket.Conn) { c.Subscribe(&prices) }}
	var router web.Router
	router.Handle("GET /prices", func(w web.Writer, r web.Request) {
		websocket.Upgrade(w, r, subscriber, websocket.Config{SkipOnBacklog: true, MaxBacklog: 64 << 10})
	})

	var feed <-chan float64
	go func() {
		for price := range feed {
			if err := prices.Publish(websocket.Text, fmt.Append(nil, price)); err != nil {
				log.Print(err)
			}
		}
	}()
}

// A goroutine sends the rows of a query at the pace of the peer.
func ExampleConn_Remote() {
	var rows <-chan []byte
	_ = websocket.Handler{Open: func(c *websocket.Conn) {
		remote := c.Remote()
		go func() {
			for row := range rows {
				if remote.SendContext(context.Background(), websocket.Binary, row) != nil {
					return
				}
			}
			remote.Close(websocket.NormalClosure, "")
		}()
	}}
}
