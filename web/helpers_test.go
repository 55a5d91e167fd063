package web_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// A site is a server on a loop of its own goroutine, which the test visits over loopback.
type site struct {
	*stream.Server
	t        *testing.T
	loop     *eddy.Loop
	url      string
	outcomes chan web.Outcome // of the first thousand requests
}

func newSite(t *testing.T, handler web.Handler, config web.Config) *site {
	t.Helper()
	s := &site{t: t, outcomes: make(chan web.Outcome, 1000)}
	if config.Log == nil {
		config.Log = func(_ web.Request, outcome web.Outcome) {
			select {
			case s.outcomes <- outcome:
			default:
			}
		}
	}
	if config.OnPanic == nil {
		config.OnPanic = func(p *eddy.PanicError) { t.Errorf("%v\n%s", p, p.Stack) }
	}
	eddytest.CheckLeaks(t)
	s.loop = assert.Must(eddy.New(eddy.Config{}))
	s.Server = assert.Must(web.Listen(s.loop, "tcp", "127.0.0.1:0", handler, config))
	s.url = "http://" + s.Addr().String()
	stopped := make(chan error)
	go func() { stopped <- s.loop.RunForever(context.Background()) }()
	t.Cleanup(func() {
		s.loop.Remote().Stop()
		assert.ErrorIs(t, <-stopped, eddy.ErrStopped)
		assert.OK(t, s.loop.Close())
	})
	return s
}

// do runs fn on the site's loop.
func (s *site) do(fn func()) {
	s.t.Helper()
	assert.OK(s.t, s.loop.Remote().Call(s.t.Context(), fn))
}

func (s *site) outcome() web.Outcome { return await(s.t, s.outcomes) }

func await[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return v
}

const patience = 40 * time.Second

// A visitor is a blocking connection to a site.
type visitor struct {
	*net.TCPConn
	t  *testing.T
	in *bufio.Reader
}

// dial connects, and sends text.
func (s *site) dial(text string) *visitor {
	s.t.Helper()
	conn := assert.Must(net.Dial("tcp", s.Addr().String())).(*net.TCPConn)
	s.t.Cleanup(func() { conn.Close() })
	assert.OK(s.t, conn.SetDeadline(time.Now().Add(patience)))
	v := &visitor{conn, s.t, bufio.NewReader(conn)}
	v.send(text)
	return v
}

func (v *visitor) send(text string) {
	v.t.Helper()
	_, err := io.WriteString(v, text)
	assert.OK(v.t, err)
}

// reply reads a whole reply to a request other than HEAD.
func (v *visitor) reply() (*http.Response, string) {
	v.t.Helper()
	response, err := http.ReadResponse(v.in, nil)
	assert.OK(v.t, err)
	body, err := io.ReadAll(response.Body)
	assert.OK(v.t, err)
	return response, string(body)
}

func (v *visitor) expect(status int, body string) *http.Response {
	v.t.Helper()
	response, got := v.reply()
	if response.StatusCode != status || got != body {
		v.t.Errorf("got %d and %.200q, want %d and %.200q", response.StatusCode, got, status, body)
	}
	return response
}

func (v *visitor) expectEOF() {
	v.t.Helper()
	if rest, err := io.ReadAll(v.in); len(rest) > 0 || err != nil {
		v.t.Errorf("got %.200q and error %v, want end of file", rest, err)
	}
}

// request returns one of HTTP/1.1, such as request("GET /"), with Host and the given field lines.
func request(methodAndTarget string, fields ...string) string {
	return strings.Join(append([]string{methodAndTarget + " HTTP/1.1", "Host: test"}, fields...), "\r\n") + "\r\n\r\n"
}

// A wire is a connection in memory to a server on virtual time, which the test's own goroutine runs.
type wire struct {
	*streamtest.End // the client's
	loop            *eddy.Loop
	clock           *eddytest.Clock
	t               *testing.T
	accept          func(*stream.Stream)
	outcomes        *[]web.Outcome
}

func newWire(t *testing.T, handler web.Handler, config web.Config) *wire {
	t.Helper()
	c := &wire{t: t, outcomes: new([]web.Outcome)}
	c.loop, c.clock = eddytest.NewVirtualLoop(t, eddy.Config{})
	if config.Log == nil {
		config.Log = func(_ web.Request, outcome web.Outcome) { *c.outcomes = append(*c.outcomes, outcome) }
	}
	if config.OnPanic == nil {
		config.OnPanic = func(p *eddy.PanicError) { t.Errorf("%v\n%s", p, p.Stack) }
	}
	c.accept = assert.Must(web.Acceptor(handler, config))
	return c.another()
}

// another returns a new connection to the same server.
func (c *wire) another() *wire {
	client, server, err := stream.Pair(c.loop, stream.Config{})
	assert.OK(c.t, err)
	c.accept(server)
	next := *c
	next.End = streamtest.NewRig(c.t, c.loop).Watch(client)
	return &next
}

// pass lets time go by, and runs all that becomes due.
func (c *wire) pass(d time.Duration) {
	c.t.Helper()
	for _, d := range []time.Duration{0, d} {
		c.clock.Advance(d)
		for before := ^uint64(0); before != c.loop.Callbacks(); {
			before = c.loop.Callbacks()
			assert.OK(c.t, c.loop.RunNoWait())
		}
	}
}

var dateLine = regexp.MustCompile("Date: [^\r]* GMT\r\n")

// ask sends text, and returns what has come since the last call, without Date lines. An end of file shows as
// "<EOF>", and a reset as "<reset>".
func (c *wire) ask(text string) string {
	c.t.Helper()
	c.WriteString(text)
	c.pass(0)
	got := dateLine.ReplaceAllString(string(c.Got), "")
	if c.Count("eof") > 0 {
		got += "<EOF>"
	} else if c.Count("closed") > 0 && c.Err != nil {
		got += "<reset>"
	}
	c.Forget()
	return got
}

// expect is ask with a check.
func (c *wire) expect(text, want string) {
	c.t.Helper()
	if got := c.ask(text); got != want {
		c.t.Errorf("%.200q got\n%.400q, want\n%.400q", text, got, want)
	}
}

// lastOutcome returns that of the last request to end.
func (c *wire) lastOutcome() web.Outcome {
	c.t.Helper()
	if len(*c.outcomes) == 0 {
		c.t.Fatal("no request has ended")
	}
	return (*c.outcomes)[len(*c.outcomes)-1]
}
