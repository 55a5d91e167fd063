// Echo sends back whatever its clients send.
//
// It has no code for slow readers, half-closes or a lack of descriptors: the defaults of package
// stream see to those.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/stream"
)

var (
	addr = flag.String("addr", "127.0.0.1:7007", "listen on `HOST:PORT`")
	spin = flag.Duration("spin", 0, "poll for this `long` before sleeping")
)

func main() { cli.Main("echo", run) }

func run() error {
	if *spin < 0 {
		return cli.Usagef("-spin must not be negative")
	}
	loop, err := eddy.New(eddy.Config{Spin: *spin})
	if err != nil {
		return err
	}
	defer loop.Close()

	ln, err := stream.Listen(loop, "tcp", *addr, stream.ListenConfig{OnError: func(err error) { log.Print(err) }})
	if err != nil {
		return err
	}
	echo := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}
	ln.Serve(func(s *stream.Stream) { s.SetHandler(echo) })

	fmt.Printf("listening on %s with %s\n", ln.Addr(), loop.Backend().Name)
	return loop.Run(context.Background())
}
