// Gateway is a reverse proxy for one HTTP server.
//
// It keeps connections to that server for later requests, streams bodies both ways, and passes redirects and
// upgrades on. It answers 502 if the server fails, and cancels a request there when its client leaves. All of that
// is what [web.ReverseProxy] does by default.
package main

import (
	"flag"
	"log"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/web"
)

var (
	addr  = flag.String("addr", "127.0.0.1:8000", "listen on `HOST:PORT`")
	to    = flag.String("to", "", "pass requests on to the server at this http or https `URL`")
	loops = flag.Int("loops", 1, "run `N` loops, or with 0 one for each core")
)

func main() { cli.Main("gateway", run) }

func run() error {
	switch {
	case *to == "":
		return cli.Usagef("-to is required")
	case *loops < 0:
		return cli.Usagef("-loops must not be negative")
	}
	proxy, err := web.ReverseProxy(*to, web.ProxyConfig{})
	if err != nil {
		return cli.Usagef("-to: %w", err)
	}
	group, err := eddy.NewGroup(*loops, eddy.Config{})
	if err != nil {
		return err
	}
	defer group.Close()
	var config web.Config
	config.Server.Listen.OnError = func(err error) { log.Print(err) }
	srv, err := web.ListenGroup(group, "tcp", *addr, proxy, config)
	if err != nil {
		return err
	}
	return cli.Serve(group, srv)
}
