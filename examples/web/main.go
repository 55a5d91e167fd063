// Web is an HTTP and WebSocket server, plain or with TLS.
//
//	GET  /        a chat page on /room, which also shows /events
//	GET  /hello   a fixed text
//	POST /echo    the request's body, sent back as it arrives
//	GET  /events  a server-sent event at once, and then each second
//	GET  /files/  the files in -dir, if that is given
//	GET  /ws      a WebSocket that sends each message back
//	GET  /room    a WebSocket that sends each message to all who are there, the sender too
//
// Anything else is 404. It has no code for slow clients, large heads or broken requests: the defaults of
// packages web and websocket handle those. On SIGINT or SIGTERM the event streams end, the WebSockets are
// closed with code 1001, and other requests may finish.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

var (
	addr       = flag.String("addr", "127.0.0.1:8080", "listen on `HOST:PORT`")
	certFile   = flag.String("cert", "", "speak TLS, with the certificate in this PEM `FILE`")
	deflate    = flag.Bool("deflate", false, "compress WebSocket messages for clients that offer to")
	dir        = flag.String("dir", "", "serve the files in this `DIRECTORY` under /files/")
	keyFile    = flag.String("key", "", "the PEM `FILE` with the key for -cert")
	loops      = flag.Int("loops", 1, "run `N` loops, or with 0 one for each core")
	maxMessage = flag.Int("max-message", 1<<20, "refuse WebSocket messages over `BYTES`")
)

func main() { cli.Main("web", run) }

func run() error {
	if *loops < 0 {
		return cli.Usagef("-loops must not be negative")
	}
	if *maxMessage < 1 || *maxMessage > 512<<20 {
		return cli.Usagef("-max-message must be from 1 to %d", 512<<20)
	}
	secure, err := cli.ServerTLS(*certFile, *keyFile)
	if err != nil {
		return err
	}
	router := routes(websocket.Config{MaxMessage: *maxMessage, Deflate: *deflate})
	if *dir != "" {
		root, err := os.OpenRoot(*dir)
		if err != nil {
			return fmt.Errorf("-dir: %w", err)
		}
		defer root.Close()
		router.Handle("GET /files/", web.Files(root, web.FilesConfig{Prefix: "/files/"}))
	}

	group, err := eddy.NewGroup(*loops, eddy.Config{})
	if err != nil {
		return err
	}
	defer group.Close()
	config := web.Config{TLS: secure}
	config.Server.Listen.OnError = func(err error) { log.Print(err) }
	srv, err := web.ListenGroup(group, "tcp", *addr, router.Serve, config)
	if err != nil {
		return err
	}
	return cli.Serve(group, srv)
}
