package web_test

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

const eventsHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n\r\n"

func eventChunk(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }

// An eventSource starts an event stream for each request, and keeps the last.
type eventSource struct {
	*web.Events
	config web.EventsConfig
	w      web.Writer
}

func (s *eventSource) serve(w web.Writer, r web.Request) {
	s.w, s.Events = w, assert.Must(web.StartEvents(w, r, s.config))
}

// openEvents returns a connection that has had the head of an event stream.
func openEvents(t *testing.T, config web.EventsConfig) (*wire, *eventSource) {
	t.Helper()
	source := &eventSource{config: config}
	c := newWire(t, source.serve, web.Config{WriteTimeout: time.Hour})
	c.expect(request("GET /"), eventsHead)
	return c, source
}

func TestEventsAreSentWholeWithTheirDataSplitIntoLines(t *testing.T) {
	c, source := openEvents(t, web.EventsConfig{})
	long := strings.Repeat("é", 50<<10)
	for event, want := range map[web.Event]string{
		{}:                                 "data: \n\n",
		{Name: " a:", ID: "7", Data: " b"}: "event:  a:\nid: 7\ndata:  b\n\n",
		{Data: "a\rb\nc\r\nd\n\re\x00"}:    "data: a\ndata: b\ndata: c\ndata: d\ndata: \ndata: e\x00\n\n",
		{Data: "\n\nid: 1\r"}:              "data: \ndata: \ndata: id: 1\ndata: \n\n",
		{Data: long}:                       "data: " + long + "\n\n",
	} {
		assert.OK(t, source.Send(event))
		c.expect("", eventChunk(want))
	}
}

func TestAnEventThatWouldBeMisreadIsRefused(t *testing.T) {
	c, source := openEvents(t, web.EventsConfig{})
	for _, text := range []string{"a\rb", "a\n", "\x00", "\xff"} {
		assert.ErrorIs(t, source.Send(web.Event{Name: text}), web.ErrInvalid)
		assert.ErrorIs(t, source.Send(web.Event{Name: "a", ID: text}), web.ErrInvalid)
	}
	assert.ErrorIs(t, source.Send(web.Event{Data: "a\n\xff"}), web.ErrInvalid)
	assert.OK(t, source.Send(web.Event{Data: "a"}))
	c.expect("", eventChunk("data: a\n\n"))
}

func TestEventsSendACommentAfterSilence(t *testing.T) {
	for setting, silence := range map[time.Duration]time.Duration{0: 15 * time.Second, 5 * time.Minute: 5 * time.Minute} {
		c, source := openEvents(t, web.EventsConfig{KeepAlive: setting})
		expectComment := func() {
			t.Helper()
			c.pass(silence - 10*time.Millisecond)
			c.expect("", "")
			c.pass(20 * time.Millisecond)
			c.expect("", eventChunk(":\n\n"))
		}
		expectComment()
		c.pass(silence / 2)
		assert.OK(t, source.Send(web.Event{}))
		c.expect("", eventChunk("data: \n\n"))
		expectComment()
		expectComment()
	}
}

func TestEndedEventsNeverReachTheNextReply(t *testing.T) {
	c, source := openEvents(t, web.EventsConfig{})
	old := source.Events
	old.End()
	source.config.KeepAlive = time.Hour
	c.expect(request("GET /"), "0\r\n\r\n"+eventsHead)
	assert.ErrorIs(t, old.Send(web.Event{}), web.ErrEnded)
	old.End()
	c.pass(11 * time.Second) // the connection's timer is still set for the first head
	before := c.loop.Callbacks()
	c.pass(20 * time.Second)
	assert.Equal(t, "callbacks since the end", c.loop.Callbacks()-before, 0)
	c.expect("", "")
}

func TestEventsEndWhenTheClientLeaves(t *testing.T) {
	for orderly, leave := range map[bool]func(*wire){true: func(c *wire) { c.CloseWrite() }, false: func(c *wire) { c.Abort(nil) }} {
		c, source := openEvents(t, web.EventsConfig{})
		leave(c)
		c.pass(0)
		assert.Equal(t, "whether it ended in order", c.lastOutcome().Err == nil, orderly)
		assert.ErrorIs(t, source.Send(web.Event{}), web.ErrEnded)
	}
}

func TestEventsForHEADAndHTTP10(t *testing.T) {
	source := &eventSource{config: web.EventsConfig{Retry: 1500 * time.Millisecond}}
	c := newWire(t, source.serve, web.Config{})
	c.expect(request("HEAD /"), eventsHead)
	assert.ErrorIs(t, source.Send(web.Event{}), web.ErrEnded)
	c.expect("GET / HTTP/1.0\r\n\r\n", strings.Replace(eventsHead, "Transfer-Encoding: chunked", "Connection: close", 1)+"retry: 1500\n\n")
	assert.OK(t, source.Send(web.Event{Data: "a"}))
	source.End()
	c.expect("", "data: a\n\n<EOF>")
}

func TestStartEventsThatFailsSendsNothing(t *testing.T) {
	newWire(t, func(w web.Writer, r web.Request) {
		refused := func(config web.EventsConfig, cause string) {
			if _, err := web.StartEvents(w, r, config); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%+v: got error %v, want %q", config, err, cause)
			}
		}
		for _, config := range []web.EventsConfig{{KeepAlive: -1}, {MaxBacklog: -1}, {Retry: -1}} {
			refused(config, "negative")
		}
		w.Start(http.StatusOK, 0)
		refused(web.EventsConfig{}, "sent already")
		w.End()
		refused(web.EventsConfig{}, "has ended")
	}, web.Config{}).expect(request("GET /"), "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
}

func TestTheBacklogOfEventsJustUnderJustOverAndAtTenTimes(t *testing.T) {
	for _, c := range []struct{ setting, backlog int }{{0, 4 << 20}, {0, 4<<20 + 1}, {1 << 17, 1<<17 - 1}, {1 << 17, 1<<17 + 1}, {1 << 17, 10 << 17}} {
		client, source := openEvents(t, web.EventsConfig{MaxBacklog: c.setting})
		client.Pause(stream.Reading)
		framing := len(eventChunk("data: "+strings.Repeat("a", c.backlog)+"\n\n")) - c.backlog
		assert.OK(t, source.Send(web.Event{Data: strings.Repeat("a", c.backlog-framing)}))
		assert.MustEqual(t, "Buffered", source.w.Buffered(), c.backlog)
		err := source.Send(web.Event{})
		if c.backlog <= cmp.Or(c.setting, 4<<20) {
			assert.OK(t, err)
			continue
		}
		assert.ErrorIs(t, err, web.ErrBacklog)
		client.pass(0)
		assert.ErrorIs(t, client.lastOutcome().Err, web.ErrBacklog)
		assert.ErrorIs(t, source.Send(web.Event{}), web.ErrEnded)
	}
}

func TestASlowReaderOfEventsHoldsUpNoOther(t *testing.T) {
	const count, backlog = 200, 64 << 10
	padding := strings.Repeat("a", 16<<10)
	for _, skip := range []bool{false, true} {
		slow, source := openEvents(t, web.EventsConfig{MaxBacklog: backlog, SkipOnBacklog: skip})
		toSlow, fast := *source, slow.another()
		fast.expect(request("GET /"), eventsHead)
		slow.Pause(stream.Reading)
		var accepted strings.Builder
		var failures []error
		for i := range count {
			event := web.Event{ID: strconv.Itoa(i), Data: padding}
			chunk := eventChunk("id: " + event.ID + "\ndata: " + padding + "\n\n")
			if err := toSlow.Send(event); err != nil {
				failures = append(failures, err)
			} else {
				accepted.WriteString(chunk)
			}
			assert.OK(t, source.Send(event))
			fast.expect("", chunk)
			if n := toSlow.w.Buffered(); n > backlog+len(chunk) {
				t.Fatalf("%d bytes are waiting", n)
			}
		}
		assert.MustEqual(t, "whether most events failed", len(failures) > count/2, true)
		assert.ErrorIs(t, failures[0], web.ErrBacklog)
		assert.Equal(t, "whether it has ended", errors.Is(failures[1], web.ErrEnded), !skip)
		slow.pass(time.Minute) // no comment joins a backlog
		slow.Resume(stream.Reading)
		if !skip {
			slow.expect("", accepted.String()+"<EOF>")
			continue
		}
		slow.expect("", accepted.String())
		assert.OK(t, toSlow.Send(web.Event{Data: "b"}))
		slow.expect("", eventChunk("data: b\n\n"))
	}
}

func TestTheBacklogOfEventsCountsOnASocketAndUnderTLS(t *testing.T) {
	cert, event := testcert.New(), web.Event{Data: strings.Repeat("a", 256<<10)}
	for _, secure := range []*tls.Config{nil, cert.Server()} {
		s := newSite(t, func(w web.Writer, r web.Request) {
			events := assert.Must(web.StartEvents(w, r, web.EventsConfig{MaxBacklog: 1 << 20}))
			ticker := r.Loop().Every(time.Millisecond, func() { _ = events.Send(event) }) // the outcome has the error
			r.OnEnd(func(web.Outcome) { ticker.Stop() })
		}, web.Config{TLS: secure})
		var conn net.Conn = s.dial("")
		if secure != nil {
			config := cert.Client()
			config.ServerName = "127.0.0.1"
			conn = tls.Client(conn, config)
		}
		assert.Must(io.WriteString(conn, request("GET /")))
		assert.ErrorIs(t, s.outcome().Err, web.ErrBacklog)
	}
}

func TestEventsAreToldOfAShutdownAndByDefaultEndThen(t *testing.T) {
	for last, config := range map[string]web.EventsConfig{
		"": {},
		"data: bye\n\n": {OnShutdown: func(e *web.Events) {
			assert.Must(0, e.Send(web.Event{Data: "bye"}))
			e.End()
		}},
	} {
		s := newSite(t, func(w web.Writer, r web.Request) {
			assert.Must(0, assert.Must(web.StartEvents(w, r, config)).Send(web.Event{Data: r.Header().Get("Last-Event-ID")}))
		}, web.Config{})
		v := s.dial(request("GET /", "Last-Event-ID: 41"))
		body := bufio.NewReader(assert.Must(http.ReadResponse(v.in, nil)).Body)
		assert.Equal(t, "the first line", assert.Must(body.ReadString('\n')), "data: 41\n")
		s.BeginShutdown(patience, nil)
		assert.Equal(t, "the rest", string(assert.Must(io.ReadAll(body))), "\n"+last)
		assert.OK(t, s.outcome().Err)
		v.expectEOF()
	}
}

func TestSendingAnEventAllocatesNothing(t *testing.T) {
	_, source := openEvents(t, web.EventsConfig{})
	assert.Equal(t, "allocations", testing.AllocsPerRun(100, func() { assert.OK(t, source.Send(web.Event{Name: "a", ID: "b", Data: "c\nd"})) }), 0)
}
