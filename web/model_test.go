package web_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// Handlers call methods in any order, inside callbacks and outside, while clients split, stall, half-close and
// reset. Package net/http judges what the clients get.
func TestRandomHandlersAndClients(t *testing.T) {
	for seed := range uint64(100) {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runModel(t, seed) }) {
			return
		}
	}
}

type model struct {
	*rand.Rand
	t       *testing.T
	clients []*modelClient
	byPath  map[string]*modelRequest
	begun   []*modelRequest
	inCall  bool
}

type modelClient struct {
	*wire
	server   *stream.Stream
	unsent   string
	requests []*modelRequest
	begun    int
	mayLose  bool // it has reset, or has stalled for long enough to be cut off
}

type modelRequest struct {
	parked
	client             *modelClient
	method, path, body string

	asked, paused bool
	received      []byte
	status        int // as the handler has set it
	written       []byte
	notices       map[string]int
	outcome       web.Outcome
}

var errModel = errors.New("on purpose")

func pick[T any](m *model, from ...T) T { return from[m.IntN(len(from))] }

// text is made of requests, and differs for each path.
func (m *model) text(path string) string {
	unit, size := request("GET /smuggled"+path), pick(m, 0, 1, 30, 30, 700, 1500, 5000, 5000, 70_000)
	return strings.Repeat(unit, size/len(unit)+1)[:size]
}

func (m *model) addRequest(c *modelClient) {
	q := &modelRequest{client: c, method: pick(m, "GET", "HEAD", "POST", "POST"), path: fmt.Sprint("/", len(m.byPath)), notices: map[string]int{}}
	m.byPath[q.path], c.requests = q, append(c.requests, q)
	version := pick(m, "1.1", "1.1", "1.1", "1.0")
	c.unsent += fmt.Sprintf("%s %s HTTP/%s\r\nHost: test\r\nId: %[2]s\r\nConnection: keep-alive\r\n", q.method, q.path, version)
	c.unsent += pick(m, "", "", "", "", "", "", "", "Expect: 100-continue\r\n", "Expect: 100-continue\r\n", closing+"\r\n")
	if q.method == "POST" {
		q.body = m.text(q.path)
	}
	if q.body == "" || version == "1.0" || m.IntN(2) == 0 {
		c.unsent += fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(q.body), q.body) + pick(m, "", "", "\r\n")
		return
	}
	c.unsent += "Transfer-Encoding: chunked\r\n\r\n"
	for rest := q.body; rest != ""; {
		n := 1 + m.IntN(len(rest))
		c.unsent, rest = c.unsent+fmt.Sprintf("%x\r\n%s\r\n", n, rest[:n]), rest[n:]
	}
	c.unsent += "0\r\nId: " + q.path + "\r\n\r\n"
}

func (m *model) handle(w web.Writer, r web.Request) {
	q := m.byPath[r.Path()]
	if q == nil || q.client.requests[q.client.begun] != q {
		m.t.Fatalf("a request for %s came out of turn", r.Path())
	}
	q.parked, m.begun = parked{w, r}, append(m.begun, q)
	q.client.begun++
	assert.OK(m.t, w.AddHeader("Id", q.path))
	r.OnLeave(func() { m.called(q, "leave") })
	r.OnEnd(func(web.Outcome) { m.called(q, "end") })
	w.OnDrained(func() { m.called(q, "") })
	m.called(q, "handler")
}

// called is the body of every callback. One that has a name may run only once.
func (m *model) called(q *modelRequest, name string) {
	if q.notices[name]++; m.inCall || name != "" && q.notices[name] > 1 || name != "end" && q.notices["end"] > 0 {
		m.t.Errorf("%s: callback %q ran inside a call (%v), twice or after the end: %v", q.path, name, m.inCall, q.notices)
	}
	assert.Equal(m.t, "the field", q.r.Header().Get("Id"), q.path)
	for range m.IntN(4) {
		m.act(pick(m, q, q, q, pick(m, m.begun...)))
	}
	if m.IntN(60) == 0 {
		panic(errModel)
	}
}

func (m *model) ask(q *modelRequest) {
	done := func() {
		assert.Equal(m.t, "getting the whole body", string(q.received) == q.body, true)
		assert.Equal(m.t, "getting its trailer", q.r.Trailer().Get("Id") == q.path, q.r.ContentLength() < 0)
		m.called(q, "done")
	}
	if q.asked = true; m.IntN(2) == 0 {
		q.r.Collect(func(_ web.Writer, _ web.Request, body []byte) {
			q.received = append(q.received, body...)
			done()
		})
		return
	}
	q.r.Stream(func(piece []byte) {
		assert.Equal(m.t, "being paused", q.paused, false)
		m.called(q, "")
		q.received = append(q.received, piece...) // it is good until the callback returns
		assert.Equal(m.t, "getting its own body", strings.HasPrefix(q.body, string(q.received)), true)
	}, done)
}

// act makes one call on a request, which may have ended long ago, and notes what it has accepted.
func (m *model) act(q *modelRequest) {
	m.inCall = true
	defer func() { m.inCall = false }()
	w, status, text := q.w, pick(m, 200, 200, 200, 404, 204, 304), m.text(q.path)
	started := w.Started()
	switch n := m.IntN(40); {
	case n < 8 && !q.asked:
		m.ask(q)
	case n < 10:
		q.r.Pause()
		q.paused = true
	case n < 14:
		q.r.Resume()
		q.paused = false
	case n < 16:
		_ = w.Inform(pick(m, 100, 103), nil)
	case n < 19:
		if w.Send(status, "", []byte(text)) == nil {
			q.status, q.written = status, []byte(text)
		}
	case n < 22:
		if w.Start(status, pick[int64](m, -1, -1, 0, 30, 5000)) == nil {
			q.status = status
		}
	case n < 32:
		var err error
		switch m.IntN(3) {
		case 0:
			_, err = w.WriteString(text)
		case 1:
			err = w.WriteBuffer(bufferOf(text))
		default:
			err = w.WriteShared(bufferOf(text))
		}
		if err == nil {
			q.written = append(q.written, text...)
		}
		if !started {
			q.status = 200
		}
	case n < 34:
		_ = w.AddTrailer("Id", q.path)
		w.Full()
	case n < 39:
		m.end(q)
	default:
		w.Abort(errModel)
	}
}

func (m *model) end(q *modelRequest) {
	if !q.w.Started() {
		q.status = 200
	}
	q.w.End()
}

func (m *model) moveClient(c *modelClient) {
	switch n := m.IntN(100); {
	case n < 75:
		size := min(len(c.unsent), pick(m, 1, 20, 100, 3000, 200_000))
		c.WriteString(c.unsent[:size])
		c.unsent = c.unsent[size:]
	case n < 85:
		c.Pause(stream.Reading)
	case n < 96:
		c.Resume(stream.Reading)
	case n < 98:
		c.CloseWrite()
	case n < 99:
		c.Abort(nil)
		c.mayLose = true
	default:
		c.pass(pick(m, 3*time.Second, 11*time.Second, 80*time.Second))
		for _, c := range m.clients {
			c.mayLose = c.mayLose || c.server.Buffered() > 0 || c.server.Err() != nil
		}
	}
}

func runModel(t *testing.T, seed uint64) {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, byPath: map[string]*modelRequest{}}
	site := newWire(t, m.handle, web.Config{
		MaxBody: 10_000,
		OnPanic: func(p *eddy.PanicError) { assert.Equal[any](t, "the panic", p.Value, errModel) },
		Log: func(r web.Request, outcome web.Outcome) {
			if q := m.byPath[r.Path()]; q != nil {
				q.outcome = outcome
				q.notices["log"]++
			}
		},
	})
	accept := site.accept
	for range 2 {
		c := new(modelClient)
		site.accept = func(s *stream.Stream) {
			s.SetWriteMarks(0, pick(m, 2000, 0))
			c.server = s
			accept(s)
		}
		c.wire, m.clients = site.another(), append(m.clients, c)
		for range 4 {
			m.addRequest(c)
		}
	}
	for range 80 {
		if m.IntN(2) == 0 || m.begun == nil {
			m.moveClient(pick(m, m.clients...))
		} else {
			m.act(pick(m, m.begun[max(len(m.begun)-3, 0):]...))
		}
		if m.IntN(3) > 0 {
			site.pass(0)
		}
	}
	for _, c := range m.clients {
		c.Resume(stream.Reading)
	}
	for range 8 { // every request is answered, and then only the timeouts are left to end the connections
		site.pass(0)
		for _, q := range m.begun {
			m.end(q)
		}
	}
	site.pass(76 * time.Second)
	site.pass(76 * time.Second)
	for _, c := range m.clients {
		assert.Equal(t, "having closed", c.server.Err() != nil, true)
		m.judge(c)
	}
}

func (m *model) judge(c *modelClient) {
	in := bufio.NewReader(bytes.NewReader(c.Got))
	for _, q := range c.requests[:c.begun] {
		if q.notices["end"] != 1 || q.notices["log"] != 1 {
			m.t.Errorf("%s had the notices %v", q.path, q.notices)
		}
	}
	for i, q := range c.requests[:c.begun] {
		response, err := http.ReadResponse(in, &http.Request{Method: q.method})
		for err == nil && response.StatusCode < 200 {
			response, err = http.ReadResponse(in, &http.Request{Method: q.method})
		}
		var body []byte
		if err == nil {
			body, err = io.ReadAll(response.Body)
		}
		if err == nil && response.ContentLength < 0 && response.TransferEncoding == nil && response.Body != http.NoBody {
			err = c.Err // only a reset tells that such a body is cut
		}
		if q.method == "HEAD" {
			q.written = nil
		}
		switch failed := q.outcome.Err != nil; {
		case err != nil && (c.mayLose || failed) && (q.status == 0 || bytes.HasPrefix(q.written, body)):
			return
		case err != nil:
			m.t.Fatalf("%s, which ended in %+v: %v", q.path, q.outcome, err)
		case q.status == 0: // the library has answered
			assert.Equal(m.t, "refusing", failed && response.Close && response.StatusCode == q.outcome.Status, true)
		case response.StatusCode != q.status || response.Header.Get("Id") != q.path || !bytes.Equal(body, q.written):
			m.t.Fatalf("%s got %v and %d bytes, want %d and %d bytes", q.path, response, len(body), q.status, len(q.written))
		}
		if (response.Close || q.outcome.Err != nil) && i != c.begun-1 {
			m.t.Fatalf("a request was served after %s, which was to be the last", q.path)
		}
	}
	if rest, _ := io.ReadAll(in); len(rest) > 0 && !bytes.HasPrefix(rest, []byte("HTTP/1.1 40")) {
		m.t.Errorf("after the last reply came %.200q", rest)
	}
}
