package stream_test

import (
	"context"
	"fmt"
	"time"

	"example.com/eddy"
	"example.com/eddy/stream"
)

// A proxy dials for each client, and joins the two streams without waiting for the dial.
func ExampleRelay() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	backend, err := stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
	if err != nil {
		panic(err)
	}
	backend.Serve(func(s *stream.Stream) {
		s.WriteString("hello from the backend")
		s.Close()
		backend.Close()
	})

	user, client, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		panic(err)
	}
	user.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) }})

	upstream, err := stream.Dial(context.Background(), loop, "tcp", backend.Addr().String(), stream.DialConfig{})
	if err != nil {
		panic(err)
	}
	client.SetTimeouts(stream.Timeouts{Idle: time.Minute})
	stream.Relay(client, upstream, func(err error) { fmt.Println("\ndone:", err) })

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// hello from the backend
	// done: <nil>
}
