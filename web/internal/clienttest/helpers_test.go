package clienttest_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

const (
	patience = 40 * time.Second
	okHead   = "HTTP/1.1 200 OK\r\n"
	okReply  = okHead + "Content-Length: 2\r\n\r\nok"
	chunked  = okHead + "Transfer-Encoding: chunked\r\n\r\n"
)

var cert = testcert.New("localhost", "127.0.0.1", "site.test")

// A rig is a client and a scripted server on one loop. The test's goroutine runs that without ever letting it
// sleep, so its time stands still until the test moves it.
type rig struct {
	*web.Client
	t     *testing.T
	loop  *eddy.Loop
	clock *eddytest.Clock
	*script
}

func noProxy(*url.URL) (*url.URL, error) { return nil, nil }

func newRig(t *testing.T, config web.ClientConfig) *rig {
	return newRigOn(t, eddy.Config{}, config)
}

func newRigOn(t *testing.T, loopConfig eddy.Config, config web.ClientConfig) *rig {
	r := &rig{t: t}
	r.loop, r.clock = eddytest.NewVirtualLoop(t, loopConfig)
	r.clock.StepWall(time.Since(r.clock.Wall()))
	r.script = r.listen()
	r.configure(config)
	return r
}

// configure replaces the client.
func (r *rig) configure(config web.ClientConfig) {
	if config.Proxy == nil {
		config.Proxy = noProxy
	}
	config.TLS = cmp.Or(config.TLS, cert.Client())
	r.Client = assert.Must(web.NewClient(r.loop, config))
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for start, idle := time.Now(), 0; !done(); {
		before := r.loop.Callbacks()
		assert.OK(r.t, r.loop.RunNoWait())
		switch idle++; {
		case time.Since(start) > patience:
			r.t.Fatalf("gave up waiting for %s", what)
		case r.loop.Callbacks() != before:
			idle = 0
		case idle < 20:
			runtime.Gosched()
		default:
			time.Sleep(50 * time.Microsecond)
		}
	}
}

// settle runs the loop until it has had nothing to do for a while.
func (r *rig) settle() {
	r.t.Helper()
	last, quiet := r.loop.Callbacks(), 0
	r.until("quiet", func() bool {
		if quiet++; r.loop.Callbacks() != last {
			last, quiet = r.loop.Callbacks(), 0
		}
		return quiet > quietPolls
	})
}

// Beyond 20 the rig sleeps between polls, for systems whose loopback delivers after a send has returned.
var quietPolls = map[bool]int{true: 22, false: 32}[runtime.GOOS == "linux"]

func (r *rig) pass(d time.Duration) {
	r.t.Helper()
	r.settle()
	r.clock.Advance(d)
	r.settle()
}

// A script is a server whose connections the test reads and writes.
type script struct {
	rig      *rig
	addr     string
	url      string
	peers    []*peer
	accepted int // of peers, by the test
	onPeer   func(*peer)
}

func (r *rig) listen() *script {
	ln := assert.Must(stream.Listen(r.loop, "tcp", "127.0.0.1:0", stream.ListenConfig{}))
	s := &script{rig: r, addr: ln.Addr().String(), url: "http://" + ln.Addr().String()}
	ln.Serve(func(conn *stream.Stream) {
		p := r.watch(conn)
		if s.peers = append(s.peers, p); s.onPeer != nil {
			s.onPeer(p)
		}
	})
	return s
}

func (s *script) accept() *peer {
	s.rig.t.Helper()
	s.rig.until("a connection", func() bool { return len(s.peers) > s.accepted })
	s.accepted++
	return s.peers[s.accepted-1]
}

// answerAll has each request, which must have no body, answered with what reply returns for its head.
func (s *script) answerAll(reply func(head string) string) {
	s.onPeer = func(p *peer) {
		p.onData = func() {
			if bytes.HasSuffix(p.got, []byte("\r\n\r\n")) {
				p.WriteString(reply(string(p.got)))
				p.got = nil
			}
		}
	}
}

func (s *script) open() (n int) {
	for _, p := range s.peers {
		if !p.ended {
			n++
		}
	}
	return n
}

// A peer is the far end of a connection.
type peer struct {
	*stream.Stream
	rig    *rig
	got    []byte // and not yet taken by the test
	ended  bool
	onData func()
}

func (r *rig) watch(s *stream.Stream) *peer {
	p := &peer{Stream: s, rig: r}
	s.SetHandler(&stream.Handler{
		Data: func(_ *stream.Stream, in stream.Input) {
			if p.got = append(p.got, in.Next(in.Len())...); p.onData != nil {
				p.onData()
			}
		},
		EOF:    func(*stream.Stream) { p.ended = true },
		Closed: func(*stream.Stream, error) { p.ended = true },
	})
	return p
}

// readThrough takes what has arrived up to the end of the first sep.
func (p *peer) readThrough(sep string) string {
	p.rig.t.Helper()
	p.rig.until(fmt.Sprintf("%q", sep), func() bool { return bytes.Contains(p.got, []byte(sep)) || p.ended })
	before, after, found := bytes.Cut(p.got, []byte(sep))
	if !found {
		p.rig.t.Fatalf("the connection ended before %q, after %.300q", sep, p.got)
	}
	p.got = after
	return string(before) + sep
}

func (p *peer) head() string {
	p.rig.t.Helper()
	return p.readThrough("\r\n\r\n")
}

func (p *peer) expect(want string) {
	p.rig.t.Helper()
	p.rig.until("bytes", func() bool { return len(p.got) >= len(want) || p.ended })
	if !bytes.HasPrefix(p.got, []byte(want)) {
		p.rig.t.Fatalf("got %.300q, want %.300q", p.got, want)
	}
	p.got = p.got[len(want):]
}

// answer waits for a head, returns it, and writes reply.
func (p *peer) answer(reply string) string {
	p.rig.t.Helper()
	head := p.head()
	p.WriteString(reply)
	return head
}

func (p *peer) awaitEnd() {
	p.rig.t.Helper()
	p.rig.until("the end of the connection", func() bool { return p.ended })
}

// A result is a copy of what a request's last callback was given.
type result struct {
	web.Call
	rig             *rig
	ends            int
	err             error
	status          int
	header, trailer http.Header
	body, url       string
	length          int64
}

func (res *result) done(resp web.Response, err error) {
	if res.ends++; res.ends > 1 {
		res.rig.t.Errorf("a request has ended again, with %v", err)
	}
	res.err, res.status, res.body, res.url = err, resp.Status(), string(resp.PeekBody()), resp.URL()
	res.header, res.trailer, res.length = resp.Header().Clone(), resp.Trailer().Clone(), resp.ContentLength()
}

func (r *rig) get(url string) *result { return r.do(web.ClientRequest{URL: url}) }

func (r *rig) do(req web.ClientRequest) *result { return r.doContext(context.Background(), req) }

func (r *rig) doContext(ctx context.Context, req web.ClientRequest) *result {
	res := &result{rig: r}
	res.Call = r.Do(ctx, req, res.done)
	assert.Equal(r.t, "callbacks inside Do", res.ends, 0)
	return res
}

func (r *rig) start(req web.ClientRequest, length int64) *result {
	res := &result{rig: r}
	res.Call = r.Start(context.Background(), req, length, res.done)
	return res
}

func (res *result) await() *result {
	res.rig.t.Helper()
	res.rig.until("the end of a request", func() bool { return res.ends > 0 })
	return res
}

func (res *result) want(status int, body string) *result {
	res.rig.t.Helper()
	if res.await(); res.err != nil || res.status != status || res.body != body {
		res.rig.t.Fatalf("got %d, %d bytes %.200q and error %v; want %d, %d bytes %.200q",
			res.status, len(res.body), res.body, res.err, status, len(body), body)
	}
	return res
}

func (res *result) wantOK() { res.rig.t.Helper(); res.want(http.StatusOK, "ok") }

func (res *result) wantError(err error) *result {
	res.rig.t.Helper()
	assert.ErrorIs(res.rig.t, res.await().err, err)
	assert.Equal(res.rig.t, "the body of a failed request", res.body, "")
	return res
}

func (res *result) wantPending() {
	res.rig.t.Helper()
	if res.rig.settle(); res.ends > 0 {
		res.rig.t.Fatalf("the request has ended, with %d and %v", res.status, res.err)
	}
}

// warm returns the far end of a connection that is idle in the pool.
func (r *rig) warm() *peer {
	r.t.Helper()
	res := r.get(r.url)
	p := r.accept()
	p.answer(okReply)
	res.wantOK()
	return p
}

// serveGo starts a server of package net/http.
func serveGo(t *testing.T, secure bool, handler http.HandlerFunc) *httptest.Server {
	srv := httptest.NewUnstartedServer(handler)
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		srv.TLS, srv.EnableHTTP2 = cert.Server(), true
		srv.TLS.NextProtos = []string{"h2", "http/1.1"}
		srv.StartTLS()
	} else {
		srv.Start()
	}
	t.Cleanup(func() {
		srv.CloseClientConnections()
		srv.Close()
	})
	return srv
}

func eachScheme(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Run("http", func(t *testing.T) { test(t, false) })
	t.Run("https", func(t *testing.T) { test(t, true) })
}

func echo(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	piece := make([]byte, 64<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = r.Body.Read(piece)
		_, _ = w.Write(piece[:n]) // the client checks what arrives
		_ = control.Flush()
	}
}

func fields(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header[pairs[i]] = append(header[pairs[i]], pairs[i+1])
	}
	return header
}

func sized(head, body string) string {
	return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, len(body), body)
}

func compress(text string) string {
	var out strings.Builder
	z := assert.Must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	assert.Must(io.WriteString(z, text))
	z.Close()
	return out.String()
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.600q", part, text)
		}
	}
}

func wantNoParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			t.Errorf("%q is in %.600q", part, text)
		}
	}
}
