package clienttest_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// A gateway is a reverse proxy on a rig's loop, by default in front of its scripted server.
type gateway struct {
	*rig
	srv      *stream.Server
	front    string // its URL
	failures []error
	outcomes []web.Outcome
}

func newGateway(t *testing.T, path string, config web.ProxyConfig) *gateway {
	r := newRig(t, web.ClientConfig{})
	return r.gatewayTo(r.url+path, config, web.Config{})
}

func (r *rig) gatewayTo(upstream string, config web.ProxyConfig, server web.Config) *gateway {
	g := &gateway{rig: r}
	if config.OnError == nil {
		config.OnError = func(_ web.Writer, _ web.Request, err error) { g.failures = append(g.failures, err) }
	}
	server.Log = func(_ web.Request, outcome web.Outcome) { g.outcomes = append(g.outcomes, outcome) }
	server.OnPanic = func(p *eddy.PanicError) { r.t.Errorf("%v\n%s", p, p.Stack) }
	config.Client.TLS = cert.Client()
	g.srv = assert.Must(web.Listen(r.loop, "tcp", "127.0.0.1:0", assert.Must(web.ReverseProxy(upstream, config)), server))
	g.front = map[bool]string{false: "http://", true: "https://"}[server.TLS != nil] + g.srv.Addr().String()
	return g
}

// visit connects to the gateway, and sends text.
func (g *gateway) visit(text string) *peer {
	p := g.watch(assert.Must(stream.Dial(g.t.Context(), g.loop, "tcp", g.srv.Addr().String(), stream.DialConfig{})))
	p.WriteString(text)
	return p
}

const (
	getRoot     = "GET / HTTP/1.1\r\nHost: site\r\n\r\n"
	postChunked = "POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\n\r\n"
	fromHost    = " HTTP/1.1\r\nHost: site\r\nX-Forwarded-Host: site\r\n"
	forwarded   = "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\n"
	date        = "Date: then\r\n"
)

func TestProxyPassesOnlyEndToEndFields(t *testing.T) {
	const hopByHop = "Connection: keep-alive, Private\r\nConnection: Host, Content-Length, X-Forwarded-For\r\nprivate: 1\r\n" +
		"Keep-Alive: 5\r\nProxy-Connection: a\r\nProxy-Authorization: a\r\nProxy-Authenticate: a\r\nUpgrade: a\r\nTE: gzip\r\n" +
		"Transfer_Encoding: chunked\r\nContent_Length: 1\r\n"
	const forged = "X-Forwarded-For: a\r\nx_forwarded_for: a\r\nX-Forwarded-Host: a\r\nX-Forwarded-Proto: a\r\nForwarded: a\r\nX-Real-IP: a\r\nProxy: a\r\n"
	const kept = "b: 2\r\nA_b: 1\r\nb: 3\r\n"
	g := newGateway(t, "/base/", web.ProxyConfig{})
	client := g.visit("POST /a%2Fb//c? HTTP/1.1\r\nHost: site\r\n" + hopByHop + forged + kept + "Content-Length: 2\r\n\r\nhi")
	server := g.accept()
	server.expect("POST /base/a%2Fb//c?" + fromHost + kept + forwarded + "Content-Length: 2\r\n\r\nhi")
	server.WriteString(sized(okHead+date+hopByHop+kept, "ok"))
	client.expect(sized(okHead+date+kept, "ok"))

	client.WriteString("GET http://site?q HTTP/1.1\r\nHost: other\r\nTE: trailers\r\n\r\n")
	server.expect("GET /base/?q" + fromHost + forwarded + "TE: trailers\r\nConnection: TE\r\n\r\n")
}

func TestProxyPassesRepliesOnAsTheyAre(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	client, server := g.visit(getRoot), g.accept()
	for i, c := range []struct{ method, reply string }{
		{"GET", sized("HTTP/1.1 302 Found\r\n"+date+"Location: /a\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n", "")},
		{"GET", sized(okHead+date+"Content-Encoding: gzip\r\n", compress("ok"))},
		{"GET", "HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\nHTTP/1.1 204 No Content\r\n" + date + "\r\n"},
		{"GET", "HTTP/1.1 304 Not Modified\r\n" + date + "\r\n"},
		{"HEAD", okHead + date + "Content-Length: 77\r\n\r\n"},
		{"GET", okHead + date + "Trailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 7\r\n\r\n"},
	} {
		if i > 0 {
			client.WriteString(strings.Replace(getRoot, "GET", c.method, 1))
		}
		server.expect(c.method + " /" + fromHost + forwarded + "\r\n")
		server.WriteString(c.reply)
		client.expect(c.reply)
	}
}

func TestProxyFramesEachMessageAnew(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	client, server := g.visit(postChunked+"002;a=\"b\"\r\nhi\r\n"), g.accept()
	server.expect("POST /" + fromHost + forwarded + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
	client.WriteString("0\r\nContent-Length: 5\r\nHost: a\r\nX-Forwarded-For: a\r\nSum: 7\r\n\r\n")
	server.expect("0\r\nSum: 7\r\n\r\n")
	server.WriteString("HTTP/1.0 200\nDate: then\nA: b\n c\n\nok")
	server.Close()
	client.expect(okHead + date + "A: b c\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")

	client, server = g.visit("GET / HTTP/1.0\n\n"), g.accept()
	server.expect("GET / HTTP/1.1\r\nHost: " + g.addr + "\r\n" + forwarded + "\r\n")
	server.WriteString(okHead + date + "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 7\r\n\r\n")
	client.expect(okHead + date + "Connection: close\r\n\r\nok")
	client.awaitEnd()
	assert.Equal(t, "further bytes", string(client.got), "")
}

func TestProxyLetsNoRequestBeSmuggled(t *testing.T) {
	const post, smuggled = "POST / HTTP/1.1\r\nHost: site\r\n", "GET /smuggled HTTP/1.1\r\nHost: site\r\n\r\n"
	g := newGateway(t, "/base", web.ProxyConfig{})
	for request, status := range map[string]string{
		post + "Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n":                  "400",
		post + "Content-Length: 0\r\nContent-Length: 40\r\n\r\n":                                   "400",
		post + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n":                                      "400",
		post + "A: b\r\n Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n":                              "400",
		post + "A: b\rContent-Length: 40\r\n\r\n":                                                  "400",
		post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n":                                 "501",
		postChunked + "1;\na\r\n0\r\n\r\n":                                                         "400",
		postChunked + "1\r\nabc\r\n0\r\n\r\n":                                                      "400",
		"POST / HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n": "400",
		"CONNECT site:80 HTTP/1.1\r\nHost: site\r\n\r\n":                                           "501",
		"GET /a/%2e%2e/../b HTTP/1.0\r\n\r\n":                                                      "400",
		"GET /..;/b HTTP/1.0\r\n\r\n":                                                              "400",
		"GET /a#/b HTTP/1.0\r\n\r\n":                                                               "400",
		"OPTIONS * HTTP/1.0\r\n\r\n":                                                               "200",
	} {
		client := g.visit(request + smuggled)
		client.expect("HTTP/1.1 " + status)
		client.awaitEnd()
	}
	g.settle()
	for _, p := range g.peers {
		wantNoParts(t, string(p.got), "smuggled", "\r\n0\r\n\r\n", "GET")
		p.awaitEnd()
	}
}

func TestProxyDropsAConnectionWhoseRequestWasCut(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	client, server := g.visit("POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 4\r\n\r\nab"), g.accept()
	server.answer(okReply)
	client.readThrough("\r\n\r\nok")
	server.awaitEnd()
	client.WriteString("cd" + getRoot)
	g.accept().expect("GET /" + fromHost)
}

func TestProxyGivesNoClientTheRestOfAnothersReply(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	client := g.visit(getRoot + getRoot)
	g.accept().answer(okReply + sized(okHead, "extra"))
	g.accept().answer(sized(okHead, "second"))
	wantNoParts(t, client.readThrough("second"), "extra")
}

func TestProxyAnswersExpectItself(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	client := g.visit("PUT / HTTP/1.1\r\nHost: site\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n")
	client.expect("HTTP/1.1 100 Continue\r\n\r\n")
	client.WriteString("a")
	server := g.accept()
	wantNoParts(t, server.answer("HTTP/1.1 100\r\n\r\n"+okReply), "Expect")
	client.expect(okHead)
}

func TestProxyWhoseUpstreamFails(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func(*peer)
		status int
		err    error
	}{
		"end of file": {func(p *peer) { p.Close() }, 502, io.ErrUnexpectedEOF},
		"nonsense":    {func(p *peer) { p.WriteString("nonsense\r\n") }, 502, web.ErrMalformed},
		"unasked 101": {func(p *peer) { p.WriteString("HTTP/1.1 101\r\nUpgrade: a\r\n\r\n") }, 502, web.ErrMalformed},
		"silence":     {func(p *peer) { p.rig.pass(time.Second) }, 504, web.ErrHeadTimeout},
		"cut body":    {func(p *peer) { p.WriteString(chunked + "1\r\na\r\n"); p.Close() }, 200, io.ErrUnexpectedEOF},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGateway(t, "", web.ProxyConfig{Client: web.ClientConfig{HeadTimeout: time.Second}})
			res, server := g.get(g.front), g.accept()
			server.head()
			c.fail(server)
			assert.Equal(t, "the status", res.await().status, c.status)
			assert.Equal(t, "the reply is whole", res.err == nil, c.status != 200)
			assert.MustEqual(t, "failures", len(g.failures), 1)
			assert.ErrorIs(t, g.failures[0], c.err)
		})
	}
}

func TestProxyCancelsUpstreamWhenTheClientLeaves(t *testing.T) {
	for how, leave := range map[string]func(*peer){"half-close": func(p *peer) { p.CloseWrite() }, "reset": func(p *peer) { p.Abort(nil) }} {
		for when, c := range map[string]struct{ request, reply string }{
			"in its body": {postChunked + "1\r\na", ""}, "before the reply": {getRoot, ""}, "in the reply": {getRoot, chunked},
		} {
			t.Run(how+" "+when, func(t *testing.T) {
				g := newGateway(t, "", web.ProxyConfig{})
				client, server := g.visit(c.request), g.accept()
				server.answer(c.reply)
				g.settle()
				leave(client)
				server.awaitEnd()
				assert.Equal(t, "failures", len(g.failures), 0)
				assert.Equal(t, "it has ended in an error", g.outcomes[0].Err != nil, true)
			})
		}
	}
}

func TestProxyPassesUpgradesThrough(t *testing.T) {
	const ask = "GET / HTTP/1.1\r\nHost: site\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\n"
	g := newGateway(t, "", web.ProxyConfig{})
	client, server := g.visit(ask+"early"), g.accept()
	server.expect("GET /" + fromHost + forwarded + "Connection: Upgrade\r\nUpgrade: chat\r\n\r\n")
	g.settle()
	assert.Equal(t, "bytes before the switch", string(server.got), "")
	server.WriteString("HTTP/1.1 101\r\nConnection: upgrade\r\nUpgrade: chat\r\nAccept: key\r\n\r\nhello")
	wantParts(t, client.head(), "HTTP/1.1 101 ", "Accept: key\r\n", "Upgrade: chat\r\n")
	client.expect("hello")
	server.expect("early")
	g.pass(time.Hour)
	client.CloseWrite()
	server.awaitEnd()
	server.WriteString("bye")
	client.expect("bye")

	client, server = g.visit(ask+getRoot), g.accept()
	server.answer(okReply)
	server.expect("GET /" + fromHost) // after a refusal, what follows is a request like any other
	client.expect(okHead)

	g.visit(strings.Replace(ask, "chat", "h2c\r\nHTTP2-Settings: a", 1))
	g.accept().expect("GET /" + fromHost + forwarded + "\r\n")
}

func TestProxyHooks(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{
		Rewrite: func(in web.Request, out *web.ClientRequest) {
			out.URL = strings.Replace(out.URL, "/api", "", 1)
			out.Header.Del("Host")
			out.Header.Set("User", in.Query().Get("user"))
		},
		OnError: func(w web.Writer, _ web.Request, err error) { w.Text(503, fmt.Sprint(errors.Is(err, web.ErrInvalid))) },
	})
	res := g.do(web.ClientRequest{Method: "PUT", URL: g.front + "/api/a?user=me", Body: []byte("body")})
	server := g.accept()
	wantParts(t, server.head(), "PUT /a?user=me HTTP/1.1\r\nHost: "+g.addr, "User: me\r\n", forwarded[:20])
	server.expect("body")
	server.WriteString(okReply)
	res.wantOK()
	g.get(g.front+"/?user=a%0d%0ab").want(503, "true")
}

func TestProxyEndsEventStreamsAtShutdown(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	res, server := g.get(g.front), g.accept()
	server.answer(okHead + "Content-Type: text/event-stream\r\n\r\ndata: a\n\n")
	res.wantPending()
	g.srv.BeginShutdown(time.Hour, nil)
	res.want(200, "data: a\n\n")
	server.awaitEnd()
}

func TestProxyRefusesBadSettings(t *testing.T) {
	for text, c := range map[string]struct {
		url    string
		client web.ClientConfig
	}{
		"http://":  {url: "127.0.0.1:80"},
		"query":    {url: "http://127.0.0.1/?a"},
		"jar":      {"http://127.0.0.1", web.ClientConfig{Jar: assert.Must(cookiejar.New(nil))}},
		"negative": {"http://127.0.0.1", web.ClientConfig{MaxConns: -1}},
	} {
		_, err := web.ReverseProxy(c.url, web.ProxyConfig{Client: c.client})
		wantParts(t, fmt.Sprint(err), text)
	}
}

func TestProxyOnAGroupOfLoops(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	upstream := serveGo(t, false, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	proxy := assert.Must(web.ReverseProxy(upstream.URL, web.ProxyConfig{}))
	srv := assert.Must(web.ListenGroup(eddytest.StartGroup(t, 3, eddy.Config{}), "tcp", "127.0.0.1:0", proxy, web.Config{}))
	r.configure(web.ClientConfig{MaxConns: 9})
	results := make([]*result, 200)
	for i := range results {
		results[i] = r.get(fmt.Sprint("http://", srv.Addr().(*net.TCPAddr), "/", i))
	}
	for i, res := range results {
		res.want(200, fmt.Sprint("/", i))
	}
}

func TestProxyWithTLSOnBothSides(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	upstream := serveGo(t, true, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("X-Forwarded-Proto"))
		echo(w, r)
	})
	p := r.pump(r.gatewayTo(upstream.URL, web.ProxyConfig{}, web.Config{TLS: cert.Server()}).front, 100)
	p.finish()
	assert.Equal(t, "the scheme", p.header.Get("Seen"), "https")
}

// pipe sends a body of the given size from one peer to another, which stops reading now and then.
func (r *rig) pipe(from, to *peer, size int) {
	const stalls = 3
	block, sent, received := make([]byte, 64<<10), 0, 0
	to.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { received += in.Discard(in.Len()) }})
	received, to.got = len(to.got), nil
	// The sender queues by reference, so that the memory that is measured is the proxy's.
	produce := func(s *stream.Stream) {
		for ; sent < size && !s.Full(); sent += len(block) {
			var b buffer.Buffer
			b.AppendRef(block, nil)
			s.WriteBuffer(&b)
		}
	}
	before := assert.LiveHeap()
	from.SetHandler(&stream.Handler{Drained: produce})
	produce(from.Stream)
	for i := range stalls {
		to.Pause(stream.Reading)
		r.settle()
		if held := assert.LiveHeap() - before; held >= 1<<20 || i == 0 && sent == size {
			r.t.Errorf("%d bytes are held, with %d sent and %d received", held, sent, received)
		}
		to.Resume(stream.Reading)
		r.until("bytes", func() bool { return received >= size/stalls*(i+1) })
	}
	r.until("all the bytes", func() bool { return received == size })
}

func TestProxyHoldsLittleForASlowReader(t *testing.T) {
	size := 1 << 30
	if testing.Short() {
		size = 64 << 20
	}
	length := fmt.Sprintf("Content-Length: %d\r\n\r\n", size)
	g := newGateway(t, "", web.ProxyConfig{})
	client, server := g.visit("PUT / HTTP/1.1\r\nHost: site\r\n"+length), g.accept()
	server.head()
	g.pipe(client, server, size)
	client, server = g.watch(client.Stream), g.watch(server.Stream)
	server.WriteString(okHead + length)
	client.head()
	g.pipe(server, client, size)
	g.until("the end", func() bool { return len(g.outcomes) > 0 })
	assert.OK(t, g.outcomes[0].Err)
}

func TestProxyPassesNoContradictoryFramingOn(t *testing.T) {
	const contradiction = "Content-Length: 2\r\nContent-Length: 3\r\nTransfer-Encoding: gzip\r\n\r\n"
	g := newGateway(t, "", web.ProxyConfig{})
	client := g.visit(getRoot + "HEAD" + getRoot[len("GET"):])
	g.accept().answer("HTTP/1.1 304\r\n" + date + contradiction)
	client.expect("HTTP/1.1 304 Not Modified\r\n" + date + "\r\n")
	g.accept().answer(okHead + date + contradiction)
	client.expect(okHead + date + "Transfer-Encoding: chunked\r\n\r\n")
}

func TestProxyLetsTheEventsThatAnswerAPOSTFinishAtShutdown(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	res, server := g.do(web.ClientRequest{Method: "POST", URL: g.front}), g.accept()
	server.answer(okHead + "Content-Type: text/event-stream\r\n\r\ndata: a\n\n")
	res.wantPending()
	g.srv.BeginShutdown(time.Hour, nil)
	res.wantPending()
	server.WriteString("data: b\n\n")
	server.Close()
	res.want(200, "data: a\n\ndata: b\n\n")
}

func TestProxyAnswersThoughOnErrorPanics(t *testing.T) {
	panics := 0
	r := newRigOn(t, eddy.Config{OnPanic: func(*eddy.PanicError) { panics++ }}, web.ClientConfig{})
	g := r.gatewayTo(r.url, web.ProxyConfig{OnError: func(web.Writer, web.Request, error) { panic("in OnError") }}, web.Config{})
	res := g.get(g.front)
	g.accept().answer("nonsense\r\n")
	r.until("the panic", func() bool { return panics == 1 })
	assert.Equal(t, "the status", res.await().status, 500)
}

// The server closes a connection that has much of a body left, which would lose the client's next request.
func TestProxySaysCloseWithARefusalDuringAnUpload(t *testing.T) {
	g := newGateway(t, "", web.ProxyConfig{})
	for request, closes := range map[string]bool{postChunked + "1\r\na\r\n": true, postChunked + "0\r\n\r\n": false} {
		client := g.visit(request)
		g.accept().answer(sized("HTTP/1.1 413\r\nConnection: close\r\n", "no"))
		assert.Equal(t, "it says close", strings.Contains(client.head(), "Connection: close"), closes)
		client.expect("no")
	}
}

func TestProxyOpensAConnectionForEachRequestAndKeeps1024(t *testing.T) {
	const maxIdle = 1024
	g := newGateway(t, "", web.ProxyConfig{})
	if g.loop.Backend().Name == "select" {
		t.Skip("select cannot watch so many descriptors")
	}
	for range maxIdle + 1 {
		g.visit(getRoot)
		g.accept().head()
	}
	for _, server := range g.peers {
		server.WriteString(okReply)
	}
	g.until("the surplus to close", func() bool { return len(g.outcomes) > maxIdle && g.open() <= maxIdle })
	g.settle()
	assert.Equal(t, "idle connections", g.open(), maxIdle)
}
