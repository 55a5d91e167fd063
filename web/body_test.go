package web_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// tellLength collects the body, and answers with its length.
func tellLength(_ web.Writer, r web.Request) {
	r.Collect(func(w web.Writer, _ web.Request, body []byte) { w.Send(200, "", fmt.Append(nil, len(body))) })
}

func echoBody(w web.Writer, r web.Request) {
	r.Stream(func(piece []byte) { w.Write(piece) }, func() { w.End() })
	w.Start(200, r.ContentLength())
}

// post returns a request with a body of so many bytes, which look like requests.
func post(size int, chunked bool) string {
	body := strings.Repeat(request("GET /smuggled"), size/20+1)[:size]
	if !chunked {
		return request("POST /", fmt.Sprint("Content-Length: ", size)) + body
	}
	half := size / 2
	return request("POST /", "Transfer-Encoding: chunked") + fmt.Sprintf("%x\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", half, body[:half], size-half, body[half:])
}

func TestCollectingStopsAtTheLimit(t *testing.T) {
	const limit = 4 << 20
	c := newWire(t, tellLength, web.Config{})
	c.expect(request("POST /"), ok("0"))
	for _, chunked := range []bool{false, true} {
		c.expect(post(limit, chunked), ok("4194304"))
		c.another().expectRefusal(post(limit+1, chunked), 413, "4194304 bytes")
		assert.ErrorIs(t, c.lastOutcome().Err, web.ErrBodyTooLarge)
	}
	c.another().expectRefusal(request("POST /", fmt.Sprint("Content-Length: ", 10*limit), "Expect: 100-continue"), 413, "limit")
	c.another().expectRefusal(request("POST /", "Transfer-Encoding: chunked")+fmt.Sprintf("%x\r\n", 10*limit), 413, "limit")
}

func TestDeclaredLengthReservesNoMemory(t *testing.T) {
	c := newWire(t, tellLength, web.Config{MaxBody: 1 << 30})
	allocated := assert.Allocated(func() { c.expect(request("POST /", "Content-Length: 1000000000")+"some", "") })
	assert.Equal(t, "allocating little", allocated < 10<<20, true)
}

func TestCollectedBodiesCountAgainstTheLoopsMemory(t *testing.T) {
	s := newSite(t, tellLength, web.Config{Server: stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxLoopMemory: 1 << 20}}}})
	text := post(600<<10, false)
	for range 2 { // the memory is given back
		first := s.dial(text[:len(text)-1])
		second := s.dial(text[:len(text)-1])
		assert.ErrorIs(t, s.outcome().Err, stream.ErrMemoryLimit)
		statuses := 0
		for _, v := range []*visitor{first, second} {
			_, _ = io.WriteString(v, "x") // one has been closed
			response, _ := v.reply()
			statuses += response.StatusCode
		}
		assert.Equal(t, "the sum of the statuses", statuses, 200+503)
		assert.OK(t, s.outcome().Err)
	}
}

func TestBrokenBodyIsRefusedOrAbortsTheReply(t *testing.T) {
	head := request("POST /", "Transfer-Encoding: chunked")
	collecting := newWire(t, tellLength, web.Config{})
	collecting.expectRefusal(head+"2\r\nabc\r\n"+request("GET /"), 400, "CRLF")
	collecting.another().expectRefusal(head+"0\r\nA: "+strings.Repeat("x", 32<<10), 431, "trailers")
	cut := collecting.another()
	cut.WriteString(head + "5\r\nab")
	cut.CloseWrite()
	cut.expectRefusal("", 400, "ended inside the body")
	assert.ErrorIs(t, cut.lastOutcome().Err, io.ErrUnexpectedEOF)

	echoing := newWire(t, echoBody, web.Config{})
	echoing.expect(head+"2\r\nab\r\nzz\r\n"+request("GET /"), chunkedHead+"2\r\nab\r\n<EOF>")
	assert.ErrorIs(t, echoing.lastOutcome().Err, web.ErrMalformed)
}

func TestContinueGoesOutWhenTheBodyIsAskedFor(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	const fields = "Content-Length: 2\r\nExpect: 100-Continue"
	c.expect(request("POST /later", fields), "")
	tellLength(list[0].w, list[0].r)
	c.expect("", "HTTP/1.1 100 Continue\r\n\r\n")
	c.expect("ab", ok("2"))
	c.expect(request("POST /unread", fields), ok("/unread", closing)+"<EOF>")

	c = c.another()
	c.expect("POST /later HTTP/1.0\r\n"+fields+"\r\n\r\n", "")
	tellLength(list[1].w, list[1].r)
	c.expect("ab", ok("2", closing)+"<EOF>")
}

func TestUnreadBodyIsSkippedUpToALimit(t *testing.T) {
	const limit = 256 << 10
	c := newWire(t, tellPath, web.Config{})
	for _, chunked := range []bool{false, true} {
		c.expect(post(limit, chunked)+request("GET /next"), ok("/")+ok("/next"))
		want := map[bool]string{false: ok("/", closing), true: ok("/")}[chunked]
		c.another().expect(post(limit+1, chunked)+request("GET /next"), want+"<EOF>")
	}
	c.expect(request("POST /", "Transfer-Encoding: chunked")+request("GET /smuggled"), ok("/")+"<EOF>")
}

func TestClientThatSendsEverythingFirstStillGetsAnEarlyReply(t *testing.T) {
	for _, size := range []int{10, 10 << 20} {
		reply := streamtest.Noise(size)
		s := newSite(t, func(w web.Writer, _ web.Request) { w.Send(403, "", reply) }, web.Config{})
		for _, chunked := range []bool{false, true} {
			s.dial(post(10<<20, chunked)).expect(403, string(reply))
		}
	}
}

func TestSlowUploadOutlastsAnEarlyReplyForAWhile(t *testing.T) {
	c := newWire(t, tellPath, web.Config{})
	c.expect(request("POST /", "Content-Length: 10000000"), ok("/", closing)+"<EOF>")
	for range 59 {
		c.pass(time.Second)
		c.expect("more", "")
	}
	for range 5 {
		c.pass(time.Second)
		c.WriteString("more")
	}
	assert.Equal(t, "being cut off in the end", c.Stream.Err() != nil, true)
}

func TestPausedBodyHoldsUpTheClientAndStopsItsClock(t *testing.T) {
	var open web.Request
	got := 0
	c := newWire(t, func(w web.Writer, r web.Request) {
		open = r
		r.Stream(func(piece []byte) {
			got += len(piece)
			r.Pause()
		}, func() { w.Send(200, "", fmt.Append(nil, got)) })
	}, web.Config{})
	c.expect(request("POST /", "Content-Length: 1000001")+"x", "")
	c.pass(time.Hour)
	c.expect(strings.Repeat("x", 1e6), "")
	assert.Equal(t, "the bytes delivered", got, 1)
	assert.Equal(t, "the bytes taken", 1e6-c.Buffered(), 64<<10)
	for !open.Ended() {
		open.Resume()
		c.pass(0)
	}
	c.expect("", ok("1000001"))
}

func TestEchoToASlowReaderHoldsLittle(t *testing.T) {
	most := 0
	s := newSite(t, func(w web.Writer, r web.Request) {
		r.Stream(func(piece []byte) {
			w.Write(piece)
			most = max(most, w.Buffered())
		}, func() { w.End() })
	}, web.Config{})
	body := streamtest.Noise(streamtest.Flood)
	v := s.dial(request("POST /", fmt.Sprint("Content-Length: ", len(body))))
	go func() { _, _ = v.Write(body) }()
	assert.Eventually(t, "the output to fill", func() (full bool) {
		s.do(func() { full = most > 256<<10 })
		return full
	})
	got := assert.Must(io.ReadAll(assert.Must(http.ReadResponse(v.in, nil)).Body))
	assert.Equal(t, "getting the body back", bytes.Equal(got, body), true)
	s.do(func() { assert.Equal(t, "holding little", most < 400<<10, true) })
}

// The handler keeps its output full, and the client reads nothing until its upload is done.
func TestUploadGoesOnWhileAnUnrelatedReplyIsFull(t *testing.T) {
	got := 0
	s := newSite(t, func(w web.Writer, r web.Request) {
		produce := func() {
			for !w.Full() {
				w.Write(streamtest.Noise(4 << 10))
			}
		}
		r.Stream(func(piece []byte) { got += len(piece) }, func() { w.End() })
		w.OnDrained(produce)
		produce()
	}, web.Config{})
	s.dial(post(streamtest.Flood, false))
	assert.OK(t, s.outcome().Err)
	assert.Equal(t, "the bytes delivered", got, streamtest.Flood)
}

func TestSmallUnreadBodyWithALargeReplyKeepsTheConnection(t *testing.T) {
	s := newSite(t, func(w web.Writer, _ web.Request) { w.Send(200, "", make([]byte, 300<<10)) }, web.Config{})
	v := s.dial(request("POST /", "Content-Length: 2") + "{}" + request("GET /next"))
	first, _ := v.reply()
	if _, err := http.ReadResponse(v.in, nil); err != nil {
		t.Errorf("the first reply said close: %v; the second: %v", first.Close, err)
	}
}

func TestTrickledBodyDoesNotShutOutSmallOnes(t *testing.T) {
	c := newWire(t, tellLength, web.Config{MaxBody: 1 << 20})
	connect := func() *wire {
		client, server, err := stream.Pair(c.loop, stream.Config{MaxLoopMemory: 1 << 20})
		assert.OK(t, err)
		c.accept(server)
		next := *c
		next.End = streamtest.NewRig(t, c.loop).Watch(client)
		return &next
	}
	hoarder := connect()
	hoarder.ask(request("POST /", "Content-Length: 1048576"))
	for range 20 {
		hoarder.ask(strings.Repeat("x", 50_000))
	}
	for range 3 {
		c.pass(59 * time.Second)
		hoarder.expect("x", "")
	}
	connect().expect(post(10, true), ok("10"))
}
