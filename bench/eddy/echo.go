package main

import (
	"context"
	"os"
	"time"

	"example.com/eddy"
	"example.com/eddy/bench/turn"
	"example.com/eddy/stream"
)

func echoBesideBusyGoroutines() {
	turn.OccupyEveryP()
	echo := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}
	loop := newLoop()
	ln := turn.Must(stream.Listen(loop, "tcp", "127.0.0.1:"+os.Args[2], stream.ListenConfig{}))
	ln.Serve(func(s *stream.Stream) { s.SetHandler(echo) })
	turn.Check(loop.Run(context.Background()))
}

// echoThroughWrite has the shape of a typical server: it uses a Server, calls Write and sets a timeout.
func echoThroughWrite() {
	echo := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { s.Write(in.Next(in.Len())) }}
	group := turn.Must(eddy.NewGroup(1, eddy.Config{}))
	srv := turn.Must(stream.ListenGroup(group, "tcp", "127.0.0.1:"+os.Args[2], stream.ServerConfig{}))
	srv.Serve(func(s *stream.Stream) {
		s.SetHandler(echo)
		s.SetTimeouts(stream.Timeouts{Idle: time.Minute})
	})
	turn.Check(group.Run(context.Background()))
}
