package tlsstream_test

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

const testTimeout = 30 * time.Second

var cert = testcert.New()

func noise(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}

// uncheckedLoop returns a loop without the debug checks, which are slow and allocate.
func uncheckedLoop(t testing.TB) *eddy.Loop {
	eddytest.CheckLeaks(t)
	loop := assert.Must(eddy.New(eddy.Config{}))
	t.Cleanup(func() { loop.Close() })
	return loop
}

// runUntil runs the loop until a callback has made the condition true.
func runUntil(t testing.TB, loop *eddy.Loop, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	defer loop.Hold()()
	for !condition() {
		if err := loop.RunOnce(ctx); err != nil {
			t.Fatal(err)
		}
	}
}

// runWithGoroutine runs the loop while fn runs on another goroutine, and fails the test if fn does.
func runWithGoroutine(t testing.TB, loop *eddy.Loop, fn func() error) {
	t.Helper()
	finished := false
	var result error
	go func() {
		err := fn()
		_ = loop.Remote().Post(func() { finished, result = true, err })
	}()
	if runUntil(t, loop, func() bool { return finished }); result != nil {
		t.Fatalf("the peer: %v", result)
	}
}

// connect returns the two ends of a TCP connection.
func connect(t testing.TB, loop *eddy.Loop, config stream.Config) (ours *stream.Stream, theirs *net.TCPConn) {
	t.Helper()
	ln := assert.Must(stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{Stream: config}))
	defer ln.Close()
	ln.Serve(func(s *stream.Stream) { ours = s })
	theirs = assert.Must(net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr)))
	t.Cleanup(func() { theirs.Close() })
	_ = theirs.SetDeadline(time.Now().Add(testTimeout))
	runUntil(t, loop, func() bool { return ours != nil })
	return ours, theirs
}

// A probe records what happens to a stream.
type probe struct {
	*tlsstream.Stream
	connected, eof, closed bool
	got                    []byte
	err                    error
}

// watch gives s a handler that records, and that leaves the stream open at end of file. The changes
// are made to the handler first.
func watch(s *tlsstream.Stream, changes ...func(*stream.Handler)) *probe {
	p := &probe{Stream: s}
	h := &stream.Handler{
		Connected: func(*stream.Stream) { p.connected = true },
		Data:      func(_ *stream.Stream, in stream.Input) { p.got = append(p.got, in.Next(in.Len())...) },
		EOF:       func(*stream.Stream) { p.eof = true },
		Closed:    func(_ *stream.Stream, err error) { p.closed, p.err = true, err },
	}
	for _, change := range changes {
		change(h)
	}
	s.SetHandler(h)
	return p
}

func echoes(h *stream.Handler) {
	h.Data = func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }
	h.EOF = nil
}

func (p *probe) awaitConnected(t testing.TB) {
	t.Helper()
	if runUntil(t, p.Loop(), func() bool { return p.connected || p.closed }); !p.connected {
		t.Fatalf("closed with %v, and never connected", p.err)
	}
}

func (p *probe) awaitClosed(t testing.TB) error {
	t.Helper()
	runUntil(t, p.Loop(), func() bool { return p.closed })
	return p.err
}

func (p *probe) wantClosed(t testing.TB, want error) {
	t.Helper()
	if err := p.awaitClosed(t); !errors.Is(err, want) {
		t.Fatalf("closed with %v, want %v", err, want)
	}
}

// A setup is how one of our streams meets a peer that is crypto/tls over package net.
type setup struct {
	weServe        bool
	client, server *tls.Config
	config         tlsstream.Config
	stream         stream.Config
}

func newSetup(weServe bool, version uint16) setup {
	s := setup{weServe: weServe, client: cert.Client(), server: cert.Server()}
	s.client.MaxVersion, s.config.HandshakeTimeout = version, testTimeout
	return s
}

// eachSetup runs a test in both roles, with TLS 1.2 and 1.3.
func eachSetup(t *testing.T, test func(*testing.T, setup)) {
	for _, role := range []string{"server", "client"} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			t.Run(role+"/"+tls.VersionName(version), func(t *testing.T) { test(t, newSetup(role == "server", version)) })
		}
	}
}

// A peer is the other end, with a way to meddle beneath its TLS.
type peer struct {
	*tls.Conn
	tcp *heldConn
}

// A heldConn keeps what is written while it is holding.
type heldConn struct {
	*net.TCPConn
	holding bool
	held    []byte
	unread  []byte // is read before anything else
}

func (c *heldConn) Read(p []byte) (int, error) {
	if n := copy(p, c.unread); n > 0 {
		c.unread = c.unread[n:]
		return n, nil
	}
	return c.TCPConn.Read(p)
}

func (c *heldConn) Write(p []byte) (int, error) {
	if !c.holding {
		return c.TCPConn.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

// SetWriteDeadline keeps the close notice from barring further writes.
func (*heldConn) SetWriteDeadline(time.Time) error { return nil }

// seal returns the records for text, without sending them.
func (p peer) seal(text string) []byte {
	p.tcp.holding, p.tcp.held = true, nil
	assert.Must(p.Write([]byte(text)))
	p.tcp.holding = false
	return p.tcp.held
}

// start returns both ends, before the handshake.
func (s setup) start(t testing.TB, changes ...func(*stream.Handler)) (*probe, peer) {
	t.Helper()
	return s.startOn(t, eddytest.NewLoop(t, eddy.Config{}), changes...)
}

func (s setup) startOn(t testing.TB, loop *eddy.Loop, changes ...func(*stream.Handler)) (*probe, peer) {
	t.Helper()
	lower, conn := connect(t, loop, s.stream)
	tcp := &heldConn{TCPConn: conn}
	if s.weServe {
		return watch(assert.Must(tlsstream.Server(lower, s.server, s.config)), changes...), peer{tls.Client(tcp, s.client), tcp}
	}
	return watch(assert.Must(tlsstream.Client(lower, s.client, s.config)), changes...), peer{tls.Server(tcp, s.server), tcp}
}

// establish returns both ends, after the handshake.
func (s setup) establish(t testing.TB, changes ...func(*stream.Handler)) (*probe, peer) {
	t.Helper()
	ours, theirs := s.start(t, changes...)
	runWithGoroutine(t, ours.Loop(), theirs.Handshake)
	ours.awaitConnected(t)
	return ours, theirs
}

// handshakeGoroutines counts the goroutines that the library has started.
func handshakeGoroutines() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by example.com/eddy/internal/env.")
}

func wantNoHandshakeGoroutines(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); handshakeGoroutines() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a handshake's goroutine remains")
		}
	}
}
