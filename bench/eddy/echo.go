package main

import (
	"context"
	"os"
	"time"

	"example.com/eddy/bench/turn"
	"example.com/eddy/stream"
)

var echo = &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}

func serve(accept func(*stream.Stream)) {
	loop := newLoop()
	turn.Must(stream.Listen(loop, "tcp", "127.0.0.1:"+os.Args[2], stream.ListenConfig{})).Serve(accept)
	turn.Check(loop.Run(context.Background()))
}

func echoBesideBusyGoroutines() {
	turn.OccupyEveryP()
	serve(func(s *stream.Stream) { s.SetHandler(echo) })
}

func echoWithIdleTimeout() {
	serve(func(s *stream.Stream) {
		s.SetHandler(echo)
		s.SetTimeouts(stream.Timeouts{Idle: time.Hour})
	})
}
