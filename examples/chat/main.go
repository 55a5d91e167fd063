// Chat passes each line that a client types to all the others. Connect with nc or telnet.
//
// Clients are spread over several loops, and reach each other through their streams' remote
// handles. Those never wait, so a client that stops reading holds up nobody. It is dropped once it
// is 16 MiB behind.
package main

import (
	"flag"
	"log"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/stream"
)

const (
	maxLine   = 16 << 10
	maxBehind = 16 << 20
)

var (
	addr  = flag.String("addr", "127.0.0.1:7070", "listen on `HOST:PORT`")
	loops = flag.Int("loops", 1, "run `N` loops; 0 means one for each core")
)

func main() { cli.Main("chat", run) }

func run() error {
	if *loops < 0 {
		return cli.Usagef("-loops must not be negative")
	}
	group, err := eddy.NewGroup(*loops, eddy.Config{})
	if err != nil {
		return err
	}
	srv, err := stream.ListenGroup(group, "tcp", *addr, stream.ServerConfig{Listen: stream.ListenConfig{
		Stream:  stream.Config{MaxOutput: maxBehind},
		OnError: func(err error) { log.Print(err) },
	}})
	if err != nil {
		return err
	}
	srv.Serve(newRoom().accept)
	return cli.Serve(group, srv)
}
