package websocket_test

import (
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

// The tests play the peer with a writer and a reader of frames that share no code with the package.

// Values for a frame's first byte.
const (
	fin  = 0x80
	rsv1 = 0x40

	opMore, opText, opBinary, opClose, opPing, opPong = 0, 1, 2, 8, 9, 10
)

type frame struct {
	first   byte
	payload string
}

func (f frame) String() string {
	return fmt.Sprintf("%#x with %d bytes, %.40q", f.first, len(f.payload), f.payload)
}

func text(s string) frame { return frame{fin | opText, s} }
func data(s string) frame { return frame{fin | opBinary, s} }
func ping(s string) frame { return frame{fin | opPing, s} }
func pong(s string) frame { return frame{fin | opPong, s} }

func closing(code websocket.Code, reason string) frame {
	return frame{fin | opClose, string(binary.BigEndian.AppendUint16(nil, uint16(code))) + reason}
}

func (f frame) encode(masked bool) []byte {
	p := []byte{f.first, 0}
	switch n := len(f.payload); {
	case n < 126:
		p[1] = byte(n)
	case n < 1<<16:
		p[1] = 126
		p = binary.BigEndian.AppendUint16(p, uint16(n))
	default:
		p[1] = 127
		p = binary.BigEndian.AppendUint64(p, uint64(n))
	}
	if !masked {
		return append(p, f.payload...)
	}
	key := []byte{0x37, 0xfa, 0x21, 0x3d}
	p[1] |= 0x80
	return append(append(p, key...), xor([]byte(f.payload), key)...)
}

func xor(p, key []byte) []byte {
	for i := range p {
		p[i] ^= key[i%4]
	}
	return p
}

func noise(n int) string { return string(streamtest.Noise(n)) }

// unlessShort returns the size of a test.
func unlessShort(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

const flushMark = "\x00\x00\xff\xff"

func deflate(s string) string {
	var out strings.Builder
	w := assert.Must(flate.NewWriter(&out, flate.BestSpeed))
	assert.Must(io.WriteString(w, s))
	_ = w.Flush() // a builder takes all
	return strings.TrimSuffix(out.String(), flushMark)
}

func inflate(s string) string {
	return string(assert.Must(io.ReadAll(flate.NewReader(strings.NewReader(s + flushMark + "\x01" + flushMark)))))
}

// A setup is the role of the connection under test, and the settings of it and its stream.
type setup struct {
	client bool
	websocket.Config
	stream stream.Config
}

func inBothRoles(t *testing.T, test func(*testing.T, setup)) {
	t.Run("server", func(t *testing.T) { test(t, setup{}) })
	t.Run("client", func(t *testing.T) { test(t, setup{client: true}) })
}

// inEveryWay runs a test in both roles, with input as it comes and split at every byte.
func inEveryWay(t *testing.T, test func(*testing.T, setup)) {
	inBothRoles(t, func(t *testing.T, s setup) {
		t.Run("whole", func(t *testing.T) { test(t, s) })
		s.stream.MaxRead = 1
		t.Run("split", func(t *testing.T) { test(t, s) })
	})
}

// A link is a connection whose callbacks are recorded, and its peer, both on a loop that the test runs.
type link struct {
	*websocket.Conn
	*streamtest.Rig
	peer   *streamtest.End
	client bool
	server *stream.Server // if the connection came from one
	key    string         // of the last frame that the peer has read

	handler   websocket.Handler
	onMessage func(c *websocket.Conn, kind websocket.Kind, data []byte)
	messages  []frame
	opened    bool
	outcome   *websocket.Outcome
}

func newRig(t *testing.T) *streamtest.Rig {
	return streamtest.NewRig(t, eddytest.NewLoop(t, eddy.Config{}))
}

func newLink(r *streamtest.Rig, client bool) *link {
	l := &link{Rig: r, client: client}
	wantOpen := func(callback string, want bool) {
		if l.opened != want || l.outcome != nil {
			r.T.Errorf("%s ran out of turn", callback)
		}
	}
	l.handler = websocket.Handler{
		Open: func(*websocket.Conn) {
			wantOpen("Open", false)
			l.opened = true
		},
		Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) {
			wantOpen("Message", true)
			l.messages = append(l.messages, frame{fin | byte(kind), string(data)})
			if l.onMessage != nil {
				l.onMessage(c, kind, data)
			}
		},
		Closed: func(_ *websocket.Conn, outcome websocket.Outcome) {
			wantOpen("Closed", true)
			l.outcome = &outcome
		},
		OnPanic: func(p *eddy.PanicError) { r.T.Errorf("%v\n%s", p, p.Stack) },
	}
	return l
}

func (l *link) echo() *link {
	l.onMessage = func(c *websocket.Conn, kind websocket.Kind, data []byte) { assert.OK(l.T, c.Send(kind, data)) }
	return l
}

const (
	sampleKey    = "dGhlIHNhbXBsZSBub25jZQ==" // RFC 6455, 1.3
	sampleAccept = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

	upgradeFields = "Upgrade: websocket\r\nConnection: Upgrade\r\n"
	goodRequest   = "GET / HTTP/1.1\r\nHost: site.test\r\n" + upgradeFields +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + sampleKey + "\r\n"
	goodResponse = "HTTP/1.1 101 Switching Protocols\r\n" + upgradeFields + "Sec-WebSocket-Accept: ACCEPT\r\n"

	extensions   = "Sec-WebSocket-Extensions: "
	deflateTerms = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"
	deflateField = extensions + deflateTerms + "\r\n"
)

// connect makes a link over TCP. The peer agrees to deflate if it can.
func (s setup) connect(r *streamtest.Rig) *link {
	r.T.Helper()
	return s.open(newLink(r, s.client))
}

func (s setup) open(l *link) *link {
	l.T.Helper()
	switch {
	case !s.client:
		l.request(goodRequest+deflateField+"\r\n", s.stream, l.upgrader(s.Config))
		assert.MustEqual(l.T, "the status", l.response().StatusCode, 101)
	case s.Deflate:
		l.dial(s.dialConfig()).answer(goodResponse + deflateField + "\r\n")
	default:
		l.dial(s.dialConfig()).answer(goodResponse + "\r\n")
	}
	l.Until("Open", func() bool { return l.opened })
	return l
}

func (s setup) dialConfig() websocket.DialConfig {
	config := websocket.DialConfig{Conn: s.Config}
	config.Client.Dial.Stream = s.stream
	return config
}

func (l *link) upgrader(config websocket.Config) web.Handler {
	return func(w web.Writer, r web.Request) { l.Conn, _ = websocket.Upgrade(w, r, &l.handler, config) }
}

// request starts a server, and sends it text from the peer.
func (l *link) request(text string, config stream.Config, handler web.Handler) {
	var webConfig web.Config
	webConfig.Server.Listen.Stream = config
	l.server = assert.Must(web.Listen(l.Rig.Loop, "tcp", "127.0.0.1:0", handler, webConfig))
	l.peer = l.Watch(assert.Must(stream.Dial(l.T.Context(), l.Rig.Loop, "tcp", l.server.Addr().String(), stream.DialConfig{})))
	l.peer.WriteString(text)
}

// head takes one from what the peer has received.
func (l *link) head() *bufio.Reader {
	l.T.Helper()
	end := []byte("\r\n\r\n")
	l.Until("a head", func() bool { return l.peer != nil && bytes.Contains(l.peer.Got, end) })
	return bufio.NewReader(bytes.NewReader(l.take(bytes.Index(l.peer.Got, end) + len(end))))
}

func (l *link) response() *http.Response {
	l.T.Helper()
	return assert.Must(http.ReadResponse(l.head(), nil)) //nolint:bodyclose // it is in memory
}

// A dial is one whose request the peer has read.
type dial struct {
	*link
	request *http.Request

	done   int
	status int
	body   string
	err    error
}

func (l *link) dial(config websocket.DialConfig) *dial {
	l.T.Helper()
	return l.dialContext(l.T.Context(), config)
}

func (l *link) dialContext(ctx context.Context, config websocket.DialConfig) *dial {
	l.T.Helper()
	listener := assert.Must(stream.Listen(l.Rig.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{}))
	listener.Serve(func(s *stream.Stream) { l.peer = l.Watch(s) })
	defer listener.Close()
	d := &dial{link: l}
	assert.OK(l.T, websocket.Dial(ctx, l.Rig.Loop, "ws://"+listener.Addr().String()+"/a?b", &l.handler, config, d.finish))
	d.request = assert.Must(http.ReadRequest(l.head()))
	return d
}

func (d *dial) finish(c *websocket.Conn, resp web.Response, err error) {
	d.done++
	d.Conn, d.status, d.body, d.err = c, resp.Status(), string(resp.Body()), err
	assert.Equal(d.T, "whether there is a connection", c != nil, err == nil)
}

// answer sends a response, with the right value in place of "ACCEPT", and waits for the dial's end.
func (d *dial) answer(response string) *dial {
	d.T.Helper()
	sum := sha1.Sum([]byte(d.request.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	d.peer.WriteString(strings.ReplaceAll(response, "ACCEPT", base64.StdEncoding.EncodeToString(sum[:])))
	d.Until("the dial", func() bool { return d.done > 0 })
	return d
}

// A site is a server on virtual time, whose links are in memory.
type site struct {
	*streamtest.Rig
	clock *eddytest.Clock
}

func newSite(t *testing.T) site { return newSiteWith(t, eddy.Config{}) }

func newSiteWith(t *testing.T, config eddy.Config) site {
	loop, clock := eddytest.NewVirtualLoop(t, config)
	return site{streamtest.NewRig(t, loop), clock}
}

func (s site) connect(config websocket.Config) *link {
	s.T.Helper()
	return pair(newLink(s.Rig, false), config, stream.Config{})
}

// pair opens a link in memory.
func pair(l *link, config websocket.Config, streams stream.Config) *link {
	l.T.Helper()
	client, server, err := stream.Pair(l.Rig.Loop, streams)
	assert.OK(l.T, err)
	assert.Must(web.Acceptor(l.upgrader(config), web.Config{}))(server)
	l.peer = l.Watch(client)
	l.peer.WriteString(goodRequest + deflateField + "\r\n")
	l.head()
	l.Until("Open", func() bool { return l.opened })
	return l
}

// pass lets time go by, and runs all that becomes due.
func (s site) pass(d time.Duration) {
	s.T.Helper()
	for _, d := range []time.Duration{0, d} {
		s.clock.Advance(d)
		for before := ^uint64(0); before != s.Callbacks(); {
			before = s.Callbacks()
			assert.OK(s.T, s.RunNoWait())
		}
	}
}

// send has the peer send frames in one write.
func (l *link) send(frames ...frame) {
	var all []byte
	for _, f := range frames {
		all = append(all, f.encode(!l.client)...)
	}
	l.peer.Write(all)
}

// take returns the next n bytes that the peer receives.
func (l *link) take(n int) []byte {
	l.T.Helper()
	l.Until("bytes", func() bool { return len(l.peer.Got) >= n || l.peerAtEnd() })
	if len(l.peer.Got) < n {
		l.T.Fatalf("the peer got %d of %d bytes, and then: %s, %v", len(l.peer.Got), n, l.peer.Events(), l.peer.Err)
	}
	p := l.peer.Got[:n]
	l.peer.Got = l.peer.Got[n:]
	return p
}

func (l *link) peerAtEnd() bool { return l.peer.Count("eof")+l.peer.Count("closed") > 0 }

// next returns the next frame that the peer receives, and checks its masking and the form of its length.
func (l *link) next() frame {
	l.T.Helper()
	head := l.take(2)
	n, shortest := int(head[1]&0x7f), 0
	switch n {
	case 126:
		n, shortest = int(binary.BigEndian.Uint16(l.take(2))), 126
	case 127:
		n, shortest = int(binary.BigEndian.Uint64(l.take(8))), 1<<16
	}
	assert.MustEqual(l.T, "whether the length is in its shortest form", n >= shortest, true)
	assert.MustEqual(l.T, "whether the frame is masked", head[1] >= 0x80, l.client)
	if l.key = "\x00\x00\x00\x00"; l.client {
		l.key = string(l.take(4))
	}
	return frame{head[0], string(xor(l.take(n), []byte(l.key)))}
}

func (l *link) expect(frames ...frame) {
	l.T.Helper()
	for _, want := range frames {
		assert.MustEqual(l.T, "the frame", l.next(), want)
	}
}

// expectMessages waits for those that Message is given next.
func (l *link) expectMessages(want ...frame) {
	l.T.Helper()
	l.Until("messages", func() bool { return len(l.messages) >= len(want) || l.outcome != nil })
	if !slices.Equal(l.messages, want) {
		l.T.Fatalf("got messages %v, want %v (outcome: %v)", l.messages, want, l.outcome)
	}
	l.messages = nil
}

// expectEOF checks that the connection sends nothing more, and ends TCP before the peer does.
func (l *link) expectEOF() {
	l.T.Helper()
	l.peer.Await("eof")
	assert.Equal(l.T, "the bytes before the end", string(l.peer.Got), "")
	l.peer.Close()
}

func (l *link) expectOutcome(code websocket.Code, err error) websocket.Outcome {
	l.T.Helper()
	l.Until("Closed", func() bool { return l.outcome != nil })
	if l.outcome.Code != code || !errors.Is(l.outcome.Err, err) {
		l.T.Fatalf("closed with %+v, want code %d and error %v", *l.outcome, code, err)
	}
	return *l.outcome
}

// expectFailure checks that the connection sends a close with the code, delivers nothing more, and closes.
func (l *link) expectFailure(code websocket.Code, err error) {
	l.T.Helper()
	sent := l.next()
	l.expectEOF()
	assert.Equal(l.T, "the last frame", sent, closing(code, l.expectOutcome(code, err).Reason))
	l.expectMessages()
}
