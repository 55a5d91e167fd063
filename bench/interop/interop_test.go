package interop

import (
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
)

const testTimeout = 50 * time.Second

var cert = testcert.New()

// The opcodes of RFC 6455.
const (
	opText   = 1
	opBinary = 2
	opClose  = 8
	opPing   = 9
	opPong   = 10
)

// An event is a message or a control frame.
type event struct {
	op   int
	code int    // of a close
	data string // for a close, the reason
}

// failure is the last event of a connection that ends without a close.
func failure(err error) event { return event{data: err.Error()} }

func (e event) String() string {
	return fmt.Sprintf("opcode %d, code %d and %d bytes (%.100q)", e.op, e.code, len(e.data), e.data)
}

// A conn is one end of a connection, in any of the libraries.
type conn struct {
	subprotocol string
	send        func(event) error
	sendInParts func(event) error // in fragments, which Eddy never sends
	events      chan event
}

func newEvents() chan event { return make(chan event, 64) }

func (c conn) want(t *testing.T, want event) {
	t.Helper()
	assert.MustEqual(t, "what came", await(t, c.events), want)
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(testTimeout):
		t.Fatal("nothing came")
	}
	return value
}

// options are those of one end.
type options struct {
	secure, deflate bool
	subprotocols    []string
	pingAfter       time.Duration // for Eddy
}

// A library starts a server, which gives its connection to accepted, or dials one.
type library struct {
	listen func(t *testing.T, o options, accepted chan<- conn) (addr string)
	dial   func(t *testing.T, o options, url string) conn
}

// A link is a connection between Eddy and a peer.
type link struct {
	eddy, peer       conn
	fromEddy, toEddy *atomic.Int64 // bytes on the wire
}

// eachLink runs a test with each peer, in each role, with and without TLS and deflate.
func eachLink(t *testing.T, pingAfter time.Duration, test func(*testing.T, options, link)) {
	for name, peer := range map[string]library{"gorilla": gorillaLibrary, "gws": gwsLibrary} {
		for _, role := range []string{"client", "server"} {
			for _, o := range []options{{}, {secure: true}, {deflate: true}, {secure: true, deflate: true}} {
				t.Run(fmt.Sprintf("%s %s,tls=%t,deflate=%t", name, role, o.secure, o.deflate), func(t *testing.T) {
					t.Parallel()
					o.pingAfter = pingAfter
					var l link
					if role == "client" {
						l.peer, l.eddy, l.toEddy, l.fromEddy = connect(t, o, peer, eddyLibrary)
					} else {
						l.eddy, l.peer, l.fromEddy, l.toEddy = connect(t, o, eddyLibrary, peer)
					}
					test(t, o, l)
				})
			}
		}
	}
}

func connect(t *testing.T, o options, dialer, listener library) (client, server conn, up, down *atomic.Int64) {
	accepted := make(chan conn, 1)
	o.subprotocols = []string{"only-the-server", "shared"}
	addr, up, down := countingRelay(t, listener.listen(t, o, accepted))
	o.subprotocols = []string{"only-the-client", "shared"}
	url := "ws://" + addr
	if o.secure {
		url = "wss://" + addr
	}
	client = dialer.dial(t, o, url)
	return client, await(t, accepted), up, down
}

func startHTTP(t *testing.T, o options, server *httptest.Server) (addr string) {
	if o.secure {
		server.TLS = cert.Server()
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestSubprotocolIsAgreed(t *testing.T) {
	eachLink(t, 0, func(t *testing.T, _ options, l link) {
		assert.Equal(t, "Eddy's", l.eddy.subprotocol, "shared")
		assert.Equal(t, "the peer's", l.peer.subprotocol, "shared")
	})
}

func TestMessagesCross(t *testing.T) {
	var messages []event
	for _, size := range []int{0, 1, 125, 126, 511, 512, 65535, 65536, 1_000_000} {
		const unit = "aé渦🌀"
		noise := make([]byte, size)
		_, _ = rand.Read(noise)
		messages = append(messages, event{op: opBinary, data: string(noise)},
			event{op: opText, data: strings.Repeat(unit, size/len(unit)) + strings.Repeat(".", size%len(unit))})
	}
	eachLink(t, 0, func(t *testing.T, _ options, l link) {
		for _, m := range messages {
			assert.OK(t, l.eddy.send(m))
			l.peer.want(t, m)
			assert.OK(t, l.peer.send(m))
			l.eddy.want(t, m)
			assert.OK(t, l.peer.sendInParts(m))
			l.eddy.want(t, m)
		}
	})
}

func TestDeflateShrinksBothWays(t *testing.T) {
	m := event{op: opText, data: strings.Repeat("round and round ", 10_000)}
	eachLink(t, 0, func(t *testing.T, o options, l link) {
		assert.OK(t, l.eddy.send(m))
		l.peer.want(t, m)
		assert.OK(t, l.peer.send(m))
		l.eddy.want(t, m)
		assert.Equal(t, "whether Eddy compressed", l.fromEddy.Load() < int64(len(m.data)), o.deflate)
		assert.Equal(t, "whether the peer did", l.toEddy.Load() < int64(len(m.data)), o.deflate)
	})
}

func TestPeersPingsAreAnswered(t *testing.T) {
	eachLink(t, 0, func(t *testing.T, _ options, l link) {
		for _, payload := range []string{"", "\x00\xff", strings.Repeat("p", 125)} {
			assert.OK(t, l.peer.send(event{op: opPing, data: payload}))
			l.peer.want(t, event{op: opPong, data: payload})
		}
	})
}

// Eddy pings again only once it has taken the answer.
func TestPeersPongsAreTaken(t *testing.T) {
	eachLink(t, time.Millisecond, func(t *testing.T, _ options, l link) {
		for range 3 {
			l.peer.want(t, event{op: opPing})
			assert.OK(t, l.peer.send(event{op: opPong}))
		}
	})
}

var farewell = event{op: opClose, code: 4000, data: "até já"}

func TestEddyCloses(t *testing.T) {
	eachLink(t, 0, func(t *testing.T, _ options, l link) {
		assert.OK(t, l.eddy.send(farewell))
		l.peer.want(t, farewell)
		l.eddy.want(t, event{op: opClose, code: farewell.code}) // neither peer repeats the reason
	})
}

func TestPeerCloses(t *testing.T) {
	eachLink(t, 0, func(t *testing.T, _ options, l link) {
		assert.OK(t, l.peer.send(farewell))
		l.eddy.want(t, farewell)
	})
}
