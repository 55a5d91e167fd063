package web_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

const chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

func bufferOf(text string) *buffer.Buffer {
	b := new(buffer.Buffer)
	b.WriteString(text)
	return b
}

func TestFramingOfReplies(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for name, c := range map[string]struct {
		reply      func(web.Writer)
		head, body string
	}{
		"text": {func(w web.Writer) { w.Text(404, "no") }, "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 2\r\n\r\n", "no"},
		"long": {func(w web.Writer) { w.Send(799, "", []byte(long)) }, "HTTP/1.1 799 \r\nContent-Length: 5000\r\n\r\n", long},
		"204":  {func(w web.Writer) { w.Send(204, "", nil) }, "HTTP/1.1 204 No Content\r\n\r\n", ""},
		"304":  {func(w web.Writer) { w.Start(304, -1); w.End() }, "HTTP/1.1 304 Not Modified\r\n\r\n", ""},
		"declared": {func(w web.Writer) {
			w.Start(200, 5)
			w.WriteString("ab")
			assert.OK(t, w.WriteBuffer(bufferOf("cde")))
			w.End()
		}, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", "abcde"},
		"chunks": {func(w web.Writer) {
			w.WriteString("ab")
			w.Write(nil)
			w.WriteString(long)
			assert.OK(t, errors.Join(w.WriteShared(bufferOf("cde")), w.WriteBuffer(bufferOf(""))))
			_ = w.AddTrailer("Sum", "1") // which fails for HTTP/1.0
			w.End()
		}, chunkedHead, "2\r\nab\r\n1388\r\n" + long + "\r\n3\r\ncde\r\n0\r\nSum: 1\r\n\r\n"},
		"fields": {func(w web.Writer) {
			assert.OK(t, errors.Join(w.AddHeader("A", "1"), w.AddHeader("B", "2"), w.AddHeader("B", "3"), w.SetHeader("a", "é\t4"),
				w.AddHeader("Content-Type", "replaced"), w.SetCookie(&http.Cookie{Name: "id", Value: "7"})))
			w.Send(200, "text/html", nil)
		}, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nB: 2\r\nB: 3\r\na: é\t4\r\nSet-Cookie: id=7\r\nContent-Length: 0\r\n\r\n", ""},
		"interim": {func(w web.Writer) {
			assert.OK(t, errors.Join(w.Inform(102, nil), w.Inform(103, http.Header{"Link": {"</a>"}})))
			w.End()
		}, "HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + ok(""), ""},
	} {
		t.Run(name, func(t *testing.T) {
			wire := newWire(t, func(w web.Writer, _ web.Request) { c.reply(w) }, web.Config{})
			wire.expect(request("HEAD /")+request("GET /"), c.head+c.head+c.body)
			assert.OK(t, wire.lastOutcome().Err)
			if got := wire.ask("GET / HTTP/1.0\r\n\r\n"); strings.Contains(got, "chunked") || strings.Contains(got, "HTTP/1.1 1") {
				t.Errorf("a client of HTTP/1.0 got %q", got)
			}
		})
	}
}

func TestDateFollowsTheLoopsClockUnlessOneIsGiven(t *testing.T) {
	c := newWire(t, func(w web.Writer, r web.Request) {
		if r.Path() == "/own" {
			assert.OK(t, w.AddHeader("date", "then"))
		}
		w.End()
	}, web.Config{})
	for range 4 {
		c.pass(700 * time.Millisecond)
		c.WriteString(request("GET /"))
		c.AwaitText("HTTP/1.1 200 OK\r\nDate: " + c.loop.WallClock().UTC().Format(http.TimeFormat) + "\r\nContent-Length: 0\r\n\r\n")
		c.Forget()
	}
	c.WriteString(request("GET /own"))
	c.AwaitText("HTTP/1.1 200 OK\r\ndate: then\r\nContent-Length: 0\r\n\r\n")
}

func TestCallThatWouldBreakTheMessageSendsNothing(t *testing.T) {
	c := newWire(t, func(w web.Writer, _ web.Request) {
		for _, err := range []error{
			w.AddHeader("A", "b\r\nSet-Cookie: x"), w.AddHeader("A", "b\x00"), w.AddHeader("A b", "c"), w.AddHeader("", "c"), w.SetHeader("A:", "c"),
			w.AddHeader("content-length", "1"), w.AddHeader("Transfer-Encoding", "chunked"), w.SetCookie(&http.Cookie{Name: "a", Value: "b\nc"}),
			w.Send(200, "text/html\n", nil), w.Send(199, "", nil), w.Text(1000, ""), w.Start(101, 0),
			w.Inform(200, nil), w.Inform(101, nil), w.Inform(103, http.Header{"Link": {"a\rb"}}),
		} {
			assert.ErrorIs(t, err, web.ErrInvalid)
		}
		assert.ErrorIs(t, w.Text(204, "body"), http.ErrBodyNotAllowed)
		assert.ErrorIs(t, w.AddTrailer("A", "b"), errors.ErrUnsupported)
		assert.Equal(t, "having started", w.Started(), false)

		w.Start(200, 2)
		_, err := w.WriteString("abc")
		assert.ErrorIs(t, err, http.ErrContentLength)
		for _, err := range []error{w.AddHeader("A", "b"), w.Text(200, ""), w.Inform(103, nil), w.AddTrailer("A", "b")} {
			assert.Equal(t, "failing once started", err != nil, true)
		}
		w.WriteString("ab")
		w.End()
	}, web.Config{})
	c.expect(request("GET /"), ok("ab"))
}

func TestReplyThatFailsMidwayIsVisiblyIncomplete(t *testing.T) {
	cause := errors.New("the disk has failed")
	c := newWire(t, func(w web.Writer, r web.Request) {
		if r.Path() == "/short" {
			w.Start(200, 5)
			w.WriteString("part")
			assert.ErrorIs(t, w.End(), http.ErrContentLength)
			return
		}
		w.WriteString("part")
		w.Abort(cause)
	}, web.Config{})
	c.another().expect(request("GET /short")+request("GET /never"), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\npart<EOF>")
	c.another().expect(request("GET /"), chunkedHead+"4\r\npart\r\n<EOF>")
	assert.Equal(t, "the outcome", c.lastOutcome(), web.Outcome{Status: 200, Bytes: 4, Err: cause})
	c.another().expect("GET / HTTP/1.0\r\n\r\n", "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\npart<reset>")
}

func TestProducerIsPacedByFullAndDrained(t *testing.T) {
	body, sent, most := streamtest.Noise(4<<20), 0, 0
	c := newWire(t, func(w web.Writer, r web.Request) {
		produce := func() {
			for ; !w.Full(); sent += 8 << 10 {
				if sent == len(body) {
					w.End()
					return
				}
				w.Write(body[sent:][:8<<10])
				most = max(most, w.Buffered())
			}
		}
		w.Start(200, int64(len(body)))
		w.OnDrained(produce)
		r.Loop().After(0, produce)
	}, web.Config{})
	c.Pause(stream.Reading)
	c.expect(request("GET /"), "")
	c.CloseWrite()
	c.Resume(stream.Reading)
	assert.Equal(t, "getting it all", c.ask("") == ok(string(body))+"<EOF>", true)
	assert.Equal(t, "holding little", most < 300<<10, true)
}

func TestProducerThatIgnoresFullMeetsTheOutputLimit(t *testing.T) {
	piece := make([]byte, 1<<20)
	s := newSite(t, func(w web.Writer, r web.Request) {
		ticker := r.Loop().Every(time.Microsecond, func() { w.Write(piece) })
		r.OnEnd(func(web.Outcome) { ticker.Stop() })
	}, web.Config{Server: stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxOutput: 1 << 20}}}})
	s.dial(request("GET /"))
	assert.ErrorIs(t, s.outcome().Err, stream.ErrOutputLimit)
}

// fill is the usual producer, with a bound in place of a hang.
func fill(t *testing.T, w web.Writer) {
	piece := make([]byte, 4<<10)
	for n := 0; !w.Full(); n++ {
		if _, err := w.Write(piece); n > 100_000 {
			t.Errorf("Full is still false after %d writes; the last gave %v", n, err)
			w.Abort(nil)
		}
	}
}

func TestProducerStopsAtTheMemoryLimit(t *testing.T) {
	s := newSite(t, func(w web.Writer, _ web.Request) { fill(t, w) },
		web.Config{Server: stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxLoopMemory: 128 << 10}}}})
	s.dial(request("GET /"))
	s.outcome()
}

func TestProducerStopsAfterAnAbort(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	var server *stream.Stream
	accept := c.accept
	c.accept = func(s *stream.Stream) { server = s; accept(s) }
	c.another().ask(request("GET /later"))
	server.Abort(stream.ErrShutdown) // as a shutdown's deadline does, or another stream's memory charge
	fill(t, list[0].w)
}

func TestLoopCloseDoesNotCompleteAnUnframedReply(t *testing.T) {
	loop := assert.Must(eddy.New(eddy.Config{}))
	srv := assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", func(w web.Writer, _ web.Request) {
		w.WriteString("part")
		loop.Stop()
	}, web.Config{}))
	v := (&site{Server: srv, t: t}).dial("GET / HTTP/1.0\r\n\r\n")
	_ = loop.Run(t.Context())
	loop.Close()
	if got, err := io.ReadAll(v); err == nil && !wine.Running {
		t.Errorf("a clean end after %q", got)
	}
}

func TestCutUnframedReplyKeepsTheEarlierReply(t *testing.T) {
	for _, how := range []string{"Abort", "Abort later", "413"} {
		var later web.Writer
		c := newWire(t, func(w web.Writer, r web.Request) {
			if r.Path() == "/a" {
				tellPath(w, r)
				return
			}
			w.WriteString("part")
			switch later = w; how {
			case "Abort":
				w.Abort(nil)
			case "413":
				tellLength(w, r)
			}
		}, web.Config{})
		c.Pause(stream.Reading)
		c.ask(request("GET /a") + "POST /b HTTP/1.0\r\nContent-Length: 5000000\r\n\r\n")
		later.Abort(nil)
		c.ask("")
		c.Resume(stream.Reading)
		assert.Equal(t, how, c.ask(""), ok("/a")+"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\npart<reset>")
	}
}

func TestFailedWriteReachesTheOutcome(t *testing.T) {
	s := newSite(t, func(w web.Writer, _ web.Request) {
		w.Start(200, 1<<20)
		_, err := w.Write(make([]byte, 1<<20))
		assert.ErrorIs(t, err, stream.ErrMemoryLimit)
		assert.ErrorIs(t, w.End(), web.ErrEnded)
	}, web.Config{Server: stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxLoopMemory: 128 << 10}}}})
	s.dial(request("GET /"))
	assert.ErrorIs(t, s.outcome().Err, stream.ErrMemoryLimit)
}

func TestEndlessProducerStopsForHEAD(t *testing.T) {
	c := newWire(t, func(w web.Writer, _ web.Request) { fill(t, w) }, web.Config{})
	c.expect(request("HEAD /")+request("HEAD /"), chunkedHead+chunkedHead)
	assert.OK(t, c.lastOutcome().Err)
}
