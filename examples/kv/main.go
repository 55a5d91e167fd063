// Kv is a key-value store that speaks enough of the Redis protocol for redis-cli and
// redis-benchmark: PING, ECHO, GET, SET with EX or PX, DEL, INCR, SUBSCRIBE, PUBLISH and QUIT.
// Commands may also be typed, one to a line, into nc or telnet. A value holds up to 16 MiB.
//
// Everything runs on one loop, so there are no locks. The defaults of package stream hold back a
// client that does not read its replies, and drop a subscriber that falls 64 MiB behind.
package main

import (
	"flag"
	"log"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/stream"
)

var addr = flag.String("addr", "127.0.0.1:6380", "listen on `HOST:PORT`")

func main() { cli.Main("kv", run) }

func run() error {
	group, err := eddy.NewGroup(1, eddy.Config{})
	if err != nil {
		return err
	}
	srv, err := stream.ListenGroup(group, "tcp", *addr, stream.ServerConfig{
		Listen: stream.ListenConfig{OnError: func(err error) { log.Print(err) }},
	})
	if err != nil {
		return err
	}
	srv.Serve(newServer(group.Loops()[0]).accept)
	return cli.Serve(group, srv)
}
