package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

const pythonPeer = "testdata/peer.py"

// python is the one that has the library. Debian installs that for its own, which need not be first on the path.
var python = sync.OnceValue(func() string {
	const debian = "/usr/bin/python3"
	if exec.Command(debian, "-c", "import websockets").Run() == nil {
		return debian
	}
	return "python3"
})

// withPython runs a test with and without TLS and deflate.
func withPython(t *testing.T, test func(t *testing.T, scheme string, config websocket.Config)) {
	needSlowTools(t, "python3-websockets")
	t.Parallel()
	for _, scheme := range []string{"ws", "wss"} {
		for _, deflate := range []bool{false, true} {
			t.Run(fmt.Sprint(scheme, ",deflate=", deflate), func(t *testing.T) {
				t.Parallel()
				test(t, scheme, websocket.Config{Deflate: deflate, Subprotocols: []string{"first", "second"}})
			})
		}
	}
}

// serveRoutes serves them from this process, since the program has no flag for subprotocols. It returns the address.
func serveRoutes(t *testing.T, scheme string, sockets websocket.Config) string {
	t.Helper()
	var config web.Config
	if scheme == "wss" {
		config.TLS = cert.Server()
	}
	loop, ended := assert.Must(eddy.New(eddy.Config{})), make(chan error)
	addr := assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", routes(sockets).Serve, config)).Addr()
	go func() { ended <- loop.Run(t.Context()) }()
	t.Cleanup(func() {
		assert.ErrorIs(t, <-ended, context.Canceled)
		assert.OK(t, loop.Close())
	})
	return addr.String()
}

func TestPythonClient(t *testing.T) {
	withPython(t, func(t *testing.T, scheme string, config websocket.Config) {
		certFile, _ := cert.Files(t)
		url := scheme + "://" + serveRoutes(t, scheme, config) + "/ws"
		out, _ := tool(t, nil, python(), pythonPeer, "client", url, fmt.Sprint(config.Deflate), certFile)
		wantText(t, out, "all were right")
	})
}

func TestPythonServer(t *testing.T) {
	withPython(t, func(t *testing.T, scheme string, config websocket.Config) {
		certFile, keyFile := cert.Files(t)
		peer := proctest.StartCommand(t, proctest.Tool(t, python(), pythonPeer, "server", scheme, certFile, keyFile))
		url := scheme + "://" + peer.Addr
		c := dialSocket(t, url, config)
		assert.Equal(t, "the subprotocol", c.Subprotocol(), "second")
		assert.Equal(t, "whether it deflates", strings.HasPrefix(c.extensions, "permessage-deflate"), config.Deflate)
		for _, m := range samples() {
			c.send(m).want(m)
			c.want(m) // in fragments, once its ping has been answered
		}
		assert.OK(t, c.Close(4000, "adiós"))
		assert.Equal(t, "the reason that came back", c.wantClose(4000), "adiós")
		assert.Equal(t, "the server's own reason", dialSocket(t, url, config).send(text("close")).wantClose(4001), "até já")
	})
}
