package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

// A rig is a running gateway, and the server behind it.
type rig struct {
	*proctest.Server
	t        *testing.T
	upstream *httptest.Server
	streams  atomic.Int64 // of events, that are open upstream
}

func start(t *testing.T, args ...string) *rig {
	r, mux := &rig{t: t}, http.NewServeMux()
	mux.HandleFunc("/peer", func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.RemoteAddr) })
	mux.Handle("/moved", http.RedirectHandler("/peer", http.StatusFound))
	mux.HandleFunc("/events", func(w http.ResponseWriter, req *http.Request) {
		r.streams.Add(1)
		defer r.streams.Add(-1)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: 1\n\n")
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // the test checks what arrives
		for lines := bufio.NewScanner(req.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprint(w, lines.Text())
		}
	})
	r.upstream = httptest.NewServer(mux)
	t.Cleanup(r.upstream.Close)
	r.Server = proctest.Start(t, append(args, "-to", r.upstream.URL)...)
	return r
}

// A client is a connection to the gateway.
type client struct {
	*net.TCPConn
	t  *testing.T
	in *bufio.Reader
}

func (r *rig) dial() client {
	conn := assert.Must(net.Dial("tcp", r.Addr)).(*net.TCPConn)
	r.t.Cleanup(func() { conn.Close() })
	assert.OK(r.t, conn.SetDeadline(time.Now().Add(50*time.Second)))
	return client{conn, r.t, bufio.NewReaderSize(conn, 512)}
}

func (c client) ask(request string, status int) *http.Response {
	c.t.Helper()
	assert.Must(io.WriteString(c, request))
	resp, err := http.ReadResponse(c.in, nil)
	assert.OK(c.t, err)
	assert.MustEqual(c.t, "the status", resp.StatusCode, status)
	return resp
}

func (c client) get(path string, status int) *http.Response {
	c.t.Helper()
	return c.ask("GET "+path+" HTTP/1.1\r\nHost: site\r\n\r\n", status)
}

func text(resp *http.Response) string { return string(assert.Must(io.ReadAll(resp.Body))) }

func wantNext(t *testing.T, resp *http.Response, want string) {
	t.Helper()
	var got strings.Builder
	_, err := io.CopyN(&got, resp.Body, int64(len(want)))
	assert.OK(t, err)
	assert.Equal(t, "the next bytes", got.String(), want)
}

func TestClientsShareAConnectionUpstream(t *testing.T) {
	r := start(t)
	first := text(r.dial().get("/peer", 200))
	assert.Equal(t, "the location", r.dial().get("/moved", 302).Header.Get("Location"), "/peer")
	assert.Equal(t, "the connection", text(r.dial().get("/peer", 200)), first)
}

func TestBodiesStreamBothWays(t *testing.T) {
	c := start(t, "-loops", "0").dial()
	resp := c.ask("POST /echo HTTP/1.1\r\nHost: site\r\nContent-Length: 8\r\n\r\none\n", 200)
	wantNext(t, resp, "one")
	fmt.Fprint(c, "two\n")
	assert.Equal(t, "the rest", text(resp), "two")
}

func TestUpstreamThatIsGoneGives502(t *testing.T) {
	r := start(t)
	c := r.dial()
	text(c.get("/peer", 200))
	r.upstream.Close()
	text(c.get("/peer", 502))
	assert.Eventually(t, "a line in the log", func() bool { return strings.Contains(r.Stderr(), r.upstream.URL+"/peer") })
}

func TestEventStreamsHoldUpNothingAndEndWithTheirClients(t *testing.T) {
	clients := make([]client, 1000)
	if testing.Short() {
		clients = clients[:300] // still more than a client opens by default
	}
	r := start(t)
	if r.Backend == "select" {
		clients = clients[:300] // on some systems it has room for only 1,024 descriptors
	}
	for i := range clients {
		clients[i] = r.dial()
		wantNext(t, clients[i].get("/events", 200), "data: 1\n\n")
	}
	r.dial().get("/peer", 200)
	assert.Equal(t, "streams", r.streams.Load(), int64(len(clients)))
	for _, c := range clients {
		assert.OK(t, c.CloseWrite())
	}
	assert.Eventually(t, "the streams to end", func() bool { return r.streams.Load() == 0 })
	assert.Equal(t, "standard error", r.Stderr(), "")
}

func TestBadCommandLines(t *testing.T) {
	proctest.Refuses(t, 2, "-to is required")
	proctest.Refuses(t, 2, "http://", "-to", "127.0.0.1:80")
	proctest.Refuses(t, 2, "-loops", "-to", "http://127.0.0.1", "-loops", "-1")
	proctest.Refuses(t, 1, "nonsense", "-to", "http://127.0.0.1", "-addr", "nonsense")
}
