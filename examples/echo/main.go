// Echo sends back whatever its clients send, over TCP or TLS.
//
// It has no code for slow readers, half-closes or a lack of descriptors: the defaults of package
// stream handle those.
package main

import (
	"flag"
	"log"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/stream"
)

var (
	addr     = flag.String("addr", "127.0.0.1:7007", "listen on `HOST:PORT`")
	backend  = flag.String("backend", "", "wait with the backend of this `NAME`, not the system's best")
	certFile = flag.String("cert", "", "speak TLS, with the certificate in this PEM `FILE`")
	keyFile  = flag.String("key", "", "the PEM `FILE` with the key for -cert")
	loops    = flag.Int("loops", 1, "run `N` loops, or with 0 one for each core")
	spin     = flag.Duration("spin", 0, "poll for this `long` before sleeping")
)

var echo = &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}

func main() { cli.Main("echo", run) }

func run() error {
	switch {
	case *spin < 0:
		return cli.Usagef("-spin must not be negative")
	case *loops < 0:
		return cli.Usagef("-loops must not be negative")
	}
	secure, err := cli.ServerTLS(*certFile, *keyFile)
	if err != nil {
		return err
	}
	accept := func(s *stream.Stream) { s.SetHandler(echo) }
	if secure != nil {
		accept = acceptTLS(secure)
	}

	group, err := eddy.NewGroup(*loops, eddy.Config{Backend: *backend, Spin: *spin})
	if err != nil {
		return err
	}
	defer group.Close()
	listen := stream.ListenConfig{OnError: func(err error) { log.Print(err) }}
	srv, err := stream.ListenGroup(group, "tcp", *addr, stream.ServerConfig{Listen: listen})
	if err != nil {
		return err
	}
	srv.Serve(accept)
	return cli.Serve(group, srv)
}
