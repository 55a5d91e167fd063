package web_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// tellPath answers with the path.
func tellPath(w web.Writer, r web.Request) { w.Send(200, "", r.PeekPath()) }

// ok returns a reply as tellPath makes it, with any further field lines.
func ok(body string, fields ...string) string {
	return strings.Join(append([]string{"HTTP/1.1 200 OK", fmt.Sprint("Content-Length: ", len(body))}, fields...), "\r\n") + "\r\n\r\n" + body
}

const closing = "Connection: close"

// expectRefusal sends text, and wants only a refusal that names the cause, and then end of file.
func (c *wire) expectRefusal(text string, status int, cause string) {
	c.t.Helper()
	got := c.ask(text)
	head, body, _ := strings.Cut(got, "\r\n\r\n")
	if !strings.HasPrefix(head, fmt.Sprint("HTTP/1.1 ", status)) || !strings.Contains(head, closing) ||
		!strings.Contains(body, cause) || !strings.HasSuffix(body, "\n<EOF>") || strings.Count(body, "\n") != 1 {
		c.t.Errorf("%.100q got %.400q, want %d for %q", text, got, status, cause)
	}
	assert.Equal(c.t, "the status that was logged", c.lastOutcome().Status, status)
}

// A parked request is one whose handler has returned without a reply.
type parked struct {
	w web.Writer
	r web.Request
}

// parking returns a handler that answers as tellPath does, but adds a request for /later to the list.
func parking(list *[]parked) web.Handler {
	return func(w web.Writer, r web.Request) {
		if strings.HasPrefix(r.Path(), "/later") {
			*list = append(*list, parked{w, r})
		} else {
			tellPath(w, r)
		}
	}
}

func TestRequestsGiveTheSameRepliesHoweverTheyAreSplit(t *testing.T) {
	text := "\r\n" + request("POST /a", "Content-Length: 3") + "one" +
		request("POST /b", "Transfer-Encoding: Chunked") + "2;x=\"y\"\r\ntw\r\n1\r\no\r\n0\r\nSum: !\r\n\r\n" + request("GET /c", closing)
	c := newWire(t, func(_ web.Writer, r web.Request) {
		r.Collect(func(w web.Writer, r web.Request, body []byte) {
			w.Send(200, "", []byte(r.Path()+string(body)+r.Trailer().Get("sum")+r.Header().Get("sum")))
		})
	}, web.Config{})
	want := ok("/aone") + ok("/btwo!") + ok("/c", closing) + "<EOF>"
	for i := range len(text) {
		c = c.another()
		assert.MustEqual(t, fmt.Sprint("the replies when split at ", i), c.ask(text[:i])+c.ask(text[i:]), want)
	}
	c, got := c.another(), ""
	for i := range len(text) {
		got += c.ask(text[i : i+1])
	}
	assert.Equal(t, "the replies to single bytes", got, want)
}

func TestBadHeadsAreRefusedAfterEarlierReplies(t *testing.T) {
	c := newWire(t, tellPath, web.Config{})
	for _, bad := range []struct {
		text   string
		status int
		cause  string
	}{
		{"GET /secret\r\n\r\n", 400, "request line"},
		{"\x16\x03\x01", 400, "control byte"},
		{"GET /secret HTTP/2.0\r\n", 505, "HTTP/1"},
		{"GET /secret HTTP/1.1\r\n\r\n", 400, "Host"},
		{request("GET /secret%zz"), 400, "escape"},
		{request("GET /", "secret : x"), 400, "field name"},
		{request("GET /", "A: secret\rb"), 400, "CR"},
		{request("POST /", "Content-Length: 1", "Content-Length: 1"), 400, "Content-Length"},
		{request("POST /", "Content-Length: 1", "Transfer-Encoding: chunked"), 400, "both"},
		{request("POST /", "Transfer-Encoding: secret, chunked"), 501, "coding"},
		{request("POST /", "Expect: secret"), 417, "expectation"},
	} {
		c.another().expectRefusal(bad.text+request("GET /next"), bad.status, bad.cause)
		assert.ErrorIs(t, c.lastOutcome().Err, web.ErrMalformed)
		got := c.another().ask(request("GET /first") + bad.text)
		if !strings.HasPrefix(got, ok("/first")) || strings.Contains(got, "secret") {
			t.Errorf("got %q", got)
		}
	}
}

func TestHeadLimits(t *testing.T) {
	const limit = 32 << 10
	c := newWire(t, func(w web.Writer, _ web.Request) { w.End() }, web.Config{})
	padded := func(size int) string {
		return request("GET /", "A: "+strings.Repeat("x", size-len(request("GET /", "A: "))))
	}
	fields := func(n int) string { return request("GET /", strings.Repeat("A: b\r\n", n-2)+"A: b") }
	c.expect(padded(limit), ok(""))
	c.expect(fields(100), ok(""))
	for _, size := range []int{limit + 1, 10 * limit} {
		c.another().expectRefusal(padded(size), 431, "32768 bytes")
		c.another().expectRefusal("GET /"+strings.Repeat("x", size), 414, "request line")
		assert.ErrorIs(t, c.lastOutcome().Err, web.ErrHeadTooLarge)
	}
	c.another().expectRefusal(fields(101), 431, "limit of 100")
	c.another().expectRefusal(fields(1000), 431, "limit of 100")
	c.expect(request("GET /"), ok(""))
}

func TestWhichConnectionsPersist(t *testing.T) {
	c := newWire(t, func(w web.Writer, r web.Request) {
		switch r.Path() {
		case "/stream":
			w.WriteString("piece")
			w.End()
		case "/close":
			assert.OK(t, w.AddHeader("connection", "Close"))
			fallthrough
		default:
			tellPath(w, r)
		}
	}, web.Config{})
	for text, want := range map[string]string{
		request("GET /a"):                                         ok("/a") + ok("/next"),
		"GET /a HTTP/1.7\r\nHost: x\r\n\r\n":                      ok("/a") + ok("/next"),
		request("GET /a", "Connection: x, CLOSE"):                 ok("/a", closing) + "<EOF>",
		request("GET /close"):                                     ok("/close", closing) + "<EOF>",
		"GET /a HTTP/1.1\nHost: x\n\n":                            ok("/a", closing) + "<EOF>",
		"GET /a HTTP/1.0\r\n\r\n":                                 ok("/a", closing) + "<EOF>",
		"GET /a HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n":       ok("/a", "Connection: keep-alive") + ok("/next"),
		"GET /stream HTTP/1.0\r\nConnection: keep-alive\r\n\r\n":  "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\npiece<EOF>",
		request("GET /a", "Connection: upgrade", "Upgrade: chat"): ok("/a") + ok("/next"),
		request("CONNECT test:1"):                                 ok("", closing) + "<EOF>",
	} {
		c.another().expect(text+request("GET /next"), want)
	}
}

func TestPipelinedRequestsWaitForALaterReply(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.expect(request("GET /a")+request("GET /later1", "Name: one")+request("GET /later2")+request("GET /b"), ok("/a"))
	c.pass(24 * time.Hour) // a handler has no deadline
	assert.MustEqual(t, "the requests begun", len(list), 1)
	assert.Equal(t, "the field", list[0].r.Header().Get("name"), "one")
	tellPath(list[0].w, list[0].r)
	assert.Equal(t, "the requests begun inside the call", len(list), 1)
	assert.Equal(t, "the path after the reply", list[0].r.Path(), "/later1")
	c.expect("", ok("/later1"))
	tellPath(list[1].w, list[1].r)
	c.expect("", ok("/later2")+ok("/b"))
}

func TestInputBehindAnOpenRequestIsBounded(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	const count = 10_000
	flood := strings.Repeat(request("GET /a"), count)
	c.expect(request("GET /later")+flood, "")
	assert.Equal(t, "the bytes taken", len(flood)-c.Buffered(), 64<<10)
	list[0].w.End()
	c.expect("", ok("")+strings.Repeat(ok("/a"), count))
}

func TestNextRequestWaitsWhileTheClientTakesNoReplies(t *testing.T) {
	served, body := 0, streamtest.Noise(100<<10)
	c := newWire(t, func(w web.Writer, _ web.Request) {
		served++
		w.Send(200, "", body)
	}, web.Config{})
	c.Pause(stream.Reading)
	c.expect(strings.Repeat(request("GET /"), 20), "")
	assert.Equal(t, "the requests served", served, 3)
	c.CloseWrite()
	c.Resume(stream.Reading)
	assert.Equal(t, "getting every reply", c.ask("") == strings.Repeat(ok(string(body)), 20)+"<EOF>", true)
}

func TestHandlesFailAfterTheirEndAndReachNoOtherRequest(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.expect(request("GET /later-old", "Secret: old"), "")
	old, header, kept := list[0], list[0].r.Header(), list[0].r.Header().Get("Secret")
	old.w.End()
	c.expect(request("POST /later-new", "Secret: new", "Content-Length: 1")+"x", ok(""))

	for _, stale := range []parked{old, {}} {
		w, r := stale.w, stale.r
		_, writeErr := w.WriteString("x")
		_, hijackErr := w.Hijack()
		_, cloneErr := r.Clone(nil)
		for _, err := range []error{w.Text(200, "x"), w.AddHeader("A", "b"), w.Start(200, 0), w.Inform(103, nil), w.End(), writeErr, hijackErr, cloneErr} {
			assert.ErrorIs(t, err, web.ErrEnded)
		}
		w.Abort(nil)
		r.Stream(func([]byte) { t.Error("it got another's body") }, nil)
		r.OnEnd(func(web.Outcome) { t.Error("it was told of another's end") })
		assert.Equal(t, "what it shows", r.Path()+r.Method()+r.Host()+r.Proto()+r.Header().Get("Secret")+header.Get("Secret"), "")
		assert.Equal(t, "having ended", r.Ended() && w.Full() && r.Context().Err() != nil && r.RemoteAddr() == nil, true)
	}
	assert.Equal(t, "the string that was kept", kept, "old")
	tellPath(list[1].w, list[1].r)
	c.expect("", ok("/later-new"))
}

func TestRequestShowsItsHead(t *testing.T) {
	s := newSite(t, func(_ web.Writer, r web.Request) {
		r.Collect(func(w web.Writer, r web.Request, body []byte) {
			clone := assert.Must(r.Clone(body))
			fmt.Fprintln(w, r.Method(), r.Target(), r.Proto(), r.Host(), r.Path(), r.RawPath(), r.Query().Get("q"), r.ContentLength())
			fmt.Fprintln(w, r.Header().Values("x-list"), r.Header().HasToken("X-List", "C"), r.Header().Peek("Empty") != nil, r.Header().Peek("None") != nil)
			fmt.Fprintln(w, assert.Must(r.Cookie("id")).Value, clone.FormValue("name"), clone.URL.Path, r.TLS() != nil)
			fmt.Fprint(w, r.RemoteAddr(), r.LocalAddr())
			w.End()
		})
	}, web.Config{})
	v := s.dial(request("POST http://other:81/a%2520b?q=c+d", "X-List: a", "x-LIST:\tb, c ", "Empty:", "Cookie: a=b; id=7",
		"Content-Type: application/x-www-form-urlencoded", "Content-Length: 8") + "name=Ann")
	v.expect(200, "POST http://other:81/a%2520b?q=c+d HTTP/1.1 other:81 /a%20b /a%2520b c d 8\n[a b, c] true true false\n7 Ann /a%20b false\n"+
		fmt.Sprint(v.LocalAddr(), v.RemoteAddr()))
}

func TestWaitingHandlerHearsThatTheClientHasLeft(t *testing.T) {
	for _, reset := range []bool{false, true} {
		events, later := make(chan string, 10), make(chan web.Writer, 1)
		s := newSite(t, func(w web.Writer, r web.Request) {
			if r.Path() != "/later" {
				tellPath(w, r)
				return
			}
			ctx := r.Context()
			r.OnLeave(func() { events <- fmt.Sprint("left ", ctx.Err() != nil) })
			r.OnEnd(func(o web.Outcome) { events <- fmt.Sprint("ended ", o.Err != nil) })
			later <- w
		}, web.Config{})
		v := s.dial(request("GET /later") + request("GET /whole") + "GET /cut")
		w := await(t, later)
		if reset && !wine.Running {
			assert.OK(t, errors.Join(v.SetLinger(0), v.Close()))
			assert.Equal(t, "the events", await(t, events)+", "+await(t, events), "left true, ended true")
			continue
		}
		assert.OK(t, v.CloseWrite())
		assert.Equal(t, "the first event", await(t, events), "left true")
		s.do(func() { w.Text(200, "late") })
		v.expect(200, "late")
		v.expect(200, "/whole")
		v.expect(400, "the connection ended inside the head\n")
		v.expectEOF()
		assert.Equal(t, "the last event", await(t, events), "ended false")
		assert.Equal(t, "further events", len(events), 0)
	}
}

func TestUpgradeHandsOverTheStreamWithItsInput(t *testing.T) {
	c := newWire(t, func(w web.Writer, r web.Request) {
		protocol := map[string]string{"GET": "echo"}[r.Method()]
		assert.OK(t, w.AddHeader("Extra", "yes"))
		s, err := w.Upgrade(protocol)
		if err != nil {
			assert.ErrorIs(t, err, web.ErrInvalid)
			w.End()
			return
		}
		assert.Equal(t, "the read high mark", s.Config().ReadHigh, 0)
		s.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }})
	}, web.Config{})
	c.expect(request("GET /", "Upgrade: echo"), "HTTP/1.1 200 OK\r\nExtra: yes\r\nContent-Length: 0\r\n\r\n")
	c.expect(request("GET /", "Connection: keep-alive, Upgrade", "Upgrade: other, Echo")+request("GET /early"),
		"HTTP/1.1 101 Switching Protocols\r\nExtra: yes\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"+request("GET /early"))
	assert.Equal(t, "the status that was logged", c.lastOutcome().Status, 101)
	c.pass(time.Hour)
	c.expect("more", "more")
	c.another().expect(request("CONNECT test:443")+"early", "HTTP/1.1 200 OK\r\nExtra: yes\r\n\r\nearly")
}

func TestServerOnAGroup(t *testing.T) {
	group := eddytest.StartGroup(t, 3, eddy.Config{})
	srv := assert.Must(web.ListenGroup(group, "tcp", "127.0.0.1:0", func(w web.Writer, r web.Request) {
		w.Text(200, fmt.Sprintf("%p", r.Loop()))
	}, web.Config{}))
	s, loops := &site{Server: srv, t: t}, map[string]bool{}
	for range 6 {
		_, loop := s.dial(request("GET /")).reply()
		loops[loop] = true
	}
	assert.Equal(t, "the loops that served", len(loops), 3)
}

func TestBadConfigIsRefused(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	for _, config := range []web.Config{{MaxBody: -1}, {IdleTimeout: -1}, {TLS: new(tls.Config)}} {
		_, err := web.Listen(loop, "tcp", "127.0.0.1:0", tellPath, config)
		assert.Equal(t, "naming the setting", strings.Contains(fmt.Sprint(err), "Config"), true)
	}
}

func TestPlainRequestsAllocateNothingAndShareAWrite(t *testing.T) {
	r := streamtest.NewFastRig(t, eddy.Config{})
	large := strings.Repeat("x", 2000)
	srv := assert.Must(web.Listen(r.Loop, "tcp", "127.0.0.1:0", func(w web.Writer, r web.Request) {
		_ = w.AddHeader("Server", "test")
		if r.Header().Peek("Host") != nil && r.Method() == http.MethodGet {
			w.Text(200, large)
		} else {
			r.Collect(func(w web.Writer, _ web.Request, body []byte) { w.Send(200, "text/html", body) })
		}
	}, web.Config{}))
	client := assert.Must(stream.Adopt(r.Loop, assert.Must(net.Dial("tcp", srv.Addr().String())), stream.Config{}))
	reads, whole := 0, 0
	client.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) {
		if reads++; string(in.Next(in.Len())[len("HTTP/1.1 "):][:3]) == "200" {
			whole++
		}
	}})
	text := request("GET /a%20b?c") + request("POST /", "Content-Length: 2") + "hi" + request("GET /")
	assert.Equal(t, "the allocations", testing.AllocsPerRun(200, func() {
		client.WriteString(text)
		for before := reads; reads == before; {
			assert.OK(t, r.RunNoWait())
		}
	}), 0)
	assert.Equal(t, "the reads that began with a reply", whole, 201)
	assert.Equal(t, "the bytes of each", srv.Stats().BytesWritten/201 > 4000, true)
}

func TestKeptHeaderShowsNoOtherRequest(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.ask(request("GET /later", "Secret: old"))
	trailer := list[0].r.Trailer()
	next, stop := iter.Pull2(list[0].r.Header().All())
	defer stop()
	next()
	list[0].w.End()
	c.ask("")
	c.another().ask(request("POST /later", "Secret: new", "Transfer-Encoding: chunked") + "0\r\nSecret: new\r\n\r\n")
	list[1].r.Stream(func([]byte) {}, nil)
	c.ask("")
	_, value, _ := next()
	assert.Equal(t, "the old iterator's value", string(value), "")
	assert.Equal(t, "the old trailer", trailer.Get("Secret"), "")
}

func TestStrayCRLFIsNoPartOfTheNextRequest(t *testing.T) {
	c := newWire(t, tellPath, web.Config{})
	c.ask(request("GET /") + "\r\n")
	c.pass(70 * time.Second)
	c.ask(request("GET /"))
	assert.Equal(t, "the duration", c.lastOutcome().Duration, 0)

	c = c.another()
	c.ask(request("GET /") + "\r")
	c.ask("\n")
	c.pass(11 * time.Second)
	c.expect("", "")
}
