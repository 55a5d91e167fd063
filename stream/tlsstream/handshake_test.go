package tlsstream_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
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

func TestStateTellsWhatWasNegotiated(t *testing.T) {
	identity := testcert.New("client.test")
	eachSetup(t, func(t *testing.T, s setup) {
		s.client.NextProtos, s.server.NextProtos = []string{"a", "b"}, []string{"b", "c"}
		s.client.Certificates = []tls.Certificate{identity.Certificate}
		s.server.ClientAuth, s.server.ClientCAs = tls.RequireAndVerifyClientCert, identity.Roots
		s.server.Certificates = nil
		s.server.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if from, ok := hello.Conn.RemoteAddr().(*net.TCPAddr); !ok || !from.IP.IsLoopback() || hello.ServerName != "localhost" {
				return nil, fmt.Errorf("a hello from %v for %q", from, hello.ServerName)
			}
			return &cert.Certificate, nil
		}
		ours, theirs := s.start(t)
		if ours.ConnectionState().HandshakeComplete {
			t.Error("complete before the handshake")
		}
		runWithGoroutine(t, ours.Loop(), theirs.Handshake)
		ours.awaitConnected(t)
		wantNoHandshakeGoroutines(t)

		ours.Abort(nil)
		ours.wantClosed(t, stream.ErrAborted)
		state, other := ours.ConnectionState(), cert
		if s.weServe {
			other = identity
		}
		if state.Version != s.client.MaxVersion || state.NegotiatedProtocol != "b" || state.ServerName != "localhost" ||
			!state.VerifiedChains[0][0].Equal(other.Leaf) {
			t.Errorf("the state is %+v", state)
		}
	})
}

// A TLS 1.3 client gets its ticket after the handshake.
func TestSessionsResume(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		for _, want := range []bool{false, true, true} {
			ours, theirs := s.establish(t, echoes)
			runWithGoroutine(t, ours.Loop(), func() error { return roundTrip(theirs.Conn, []byte("hello")) })
			if ours.wantClosed(t, nil); ours.ConnectionState().DidResume != want {
				t.Fatalf("DidResume is not %v", want)
			}
		}
	})
}

func TestRefusedHandshakeSendsItsAlert(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		refusal := errors.New("not today")
		config := s.client
		if s.weServe {
			config = s.server
		}
		config.VerifyConnection = func(tls.ConnectionState) error { return refusal }
		ours, theirs := s.start(t)
		ours.WriteString("secret")
		runWithGoroutine(t, ours.Loop(), func() error {
			defer theirs.Close()
			return wantAlert(theirs, "bad certificate")
		})
		if ours.wantClosed(t, refusal); ours.connected {
			t.Error("Connected ran")
		}
		if unsent, ok := errors.AsType[*stream.UnsentError](ours.err); !ok || unsent.Bytes < len("secret") {
			t.Errorf("%v does not count the output", ours.err)
		}
	})
}

func wantAlert(r io.Reader, alert string) error {
	if got, err := io.ReadAll(r); len(got) > 0 || !strings.Contains(fmt.Sprint(err), "remote error: tls: "+alert) {
		return fmt.Errorf("read %q and %w, want the alert %q", got, err, alert)
	}
	return nil
}

func TestOtherProtocolsAreRefusedAtOnce(t *testing.T) {
	for _, opening := range []string{"GET / HTTP/1.1\r\n", "SSH-2.0-x\r\n", "\x16\x03\x01\xff\xff"} {
		s := newSetup(true, 0)
		s.config.HandshakeTimeout = time.Hour
		ours, theirs := s.start(t)
		runWithGoroutine(t, ours.Loop(), func() error {
			defer theirs.tcp.Close()
			assert.Must(io.WriteString(theirs.tcp, opening))
			_, err := io.ReadAll(theirs.tcp)
			return err
		})
		if err := ours.awaitClosed(t); !errors.As(err, new(tls.RecordHeaderError)) {
			t.Errorf("%q: closed with %v", opening, err)
		}
	}
}

// pairs returns a TLS stream over a pair, and the pair's raw other end.
func pairs(loop *eddy.Loop, s setup) (ours *probe, lower, raw *stream.Stream) {
	lower, raw, err := stream.Pair(loop, s.stream)
	if err != nil {
		panic(err)
	}
	raw.SetHandler(&stream.Handler{Data: func(*stream.Stream, stream.Input) {}})
	if s.weServe {
		return watch(assert.Must(tlsstream.Server(lower, s.server, s.config))), lower, raw
	}
	return watch(assert.Must(tlsstream.Client(lower, s.client, s.config))), lower, raw
}

func TestSilentPeerTimesOut(t *testing.T) {
	for _, weServe := range []bool{true, false} {
		for set, want := range map[time.Duration]time.Duration{0: 10 * time.Second, time.Minute: time.Minute} {
			loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
			s := newSetup(weServe, 0)
			s.config.HandshakeTimeout = set
			ours, _, _ := pairs(loop, s)
			ours.wantClosed(t, tlsstream.ErrHandshakeTimeout)
			if clock.Elapsed() != want || !errors.Is(ours.err, os.ErrDeadlineExceeded) {
				t.Errorf("%v after %v, want a deadline after %v", ours.err, clock.Elapsed(), want)
			}
			wantNoHandshakeGoroutines(t)
		}
	}
}

func TestClientCostsNoGoroutineUntilItsFirstRecordIsIn(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	_, lower, raw := pairs(loop, newSetup(true, 0))
	const record = "\x16\x03\x01\x00\x04\x01\x00\x01\x00" // the start of a long hello
	for i := range len(record) {
		if n := handshakeGoroutines(); n != 0 {
			t.Fatalf("%d goroutines after %d bytes", n, i)
		}
		raw.WriteString(record[i : i+1])
		runUntil(t, loop, func() bool { return raw.Buffered() == 0 })
		_ = loop.RunNoWait()
	}
	runUntil(t, loop, func() bool { return lower.Input().Len() == 0 })
	if n := handshakeGoroutines(); n != 1 {
		t.Fatalf("%d goroutines after a whole record", n)
	}
}

func TestEndingMidHandshakeLeavesNoGoroutine(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(ours, raw *stream.Stream)
		want error
	}{
		"close":       {func(ours, _ *stream.Stream) { ours.Close() }, nil},
		"abort":       {func(ours, _ *stream.Stream) { ours.Abort(nil) }, stream.ErrAborted},
		"loop close":  {func(ours, _ *stream.Stream) { ours.Loop().Close() }, eddy.ErrClosed},
		"peer closes": {func(_, raw *stream.Stream) { raw.Close() }, io.ErrUnexpectedEOF},
	} {
		t.Run(name, func(t *testing.T) {
			loop := eddytest.NewLoop(t, eddy.Config{})
			ours, _, raw := pairs(loop, newSetup(false, 0))
			runUntil(t, loop, func() bool { return raw.Input().Len() > 0 })
			c.end(ours.Stream.Stream, raw)
			ours.wantClosed(t, c.want)
			wantNoHandshakeGoroutines(t)
		})
	}
}

func TestBlockedCallbackBuffersLittleAndIsCancelled(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	client, _, hello := pairs(loop, newSetup(false, 0))
	runUntil(t, loop, func() bool { return hello.Input().Len() > 0 })

	s, asked := newSetup(true, 0), make(chan struct{})
	s.server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		close(asked)
		<-hello.Context().Done()
		return nil, hello.Context().Err()
	}
	ours, lower, raw := pairs(loop, s)
	hello.Input().Forward(raw, hello.Input().Len())
	client.Abort(nil)
	raw.Write(noise(4 << 20))
	runWithGoroutine(t, loop, func() error { <-asked; return nil })
	for range 100 {
		_ = loop.RunNoWait()
	}
	if held := lower.Input().Len(); held > 2*lower.Config().MaxRead {
		t.Errorf("the handshake holds %d bytes", held)
	}
	ours.Abort(nil)
	ours.wantClosed(t, stream.ErrAborted)
	wantNoHandshakeGoroutines(t)
}

func TestCallbackThatPanicsEndsOnlyItsStream(t *testing.T) {
	fail := func(quit func()) error {
		s := newSetup(true, 0)
		s.server.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { quit(); return nil, nil }
		ours, theirs := s.start(t)
		runWithGoroutine(t, ours.Loop(), func() error {
			if theirs.Handshake() == nil {
				return errors.New("the handshake succeeded")
			}
			return theirs.Close()
		})
		return ours.awaitClosed(t)
	}
	err := fail(func() { panic("oops") })
	if p, ok := errors.AsType[*eddy.PanicError](err); !ok || p.Value != "oops" || !strings.Contains(string(p.Stack), t.Name()) {
		t.Errorf("closed with %v after a panic", err)
	}
	if err := fail(runtime.Goexit); !strings.Contains(fmt.Sprint(err), "Goexit") {
		t.Errorf("closed with %v after Goexit", err)
	}
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	lower, _ := connect(t, loop, stream.Config{})
	before := lower.Handler()
	renegotiates := cert.Client()
	renegotiates.Renegotiation = tls.RenegotiateOnceAsClient
	for _, c := range []struct {
		stack   func(*stream.Stream, *tls.Config, tlsstream.Config) (*tlsstream.Stream, error)
		config  *tls.Config
		timeout time.Duration
		want    string
	}{
		{tlsstream.Server, nil, 0, "Certificates"},
		{tlsstream.Server, cert.Client(), 0, "Certificates"},
		{tlsstream.Server, cert.Server(), -1, "HandshakeTimeout"},
		{tlsstream.Client, nil, 0, "ServerName"},
		{tlsstream.Client, &tls.Config{RootCAs: cert.Roots}, 0, "ServerName"},
		{tlsstream.Client, renegotiates, 0, "Renegotiation"},
	} {
		_, err := c.stack(lower, c.config, tlsstream.Config{HandshakeTimeout: c.timeout})
		if !strings.Contains(fmt.Sprint(err), c.want) || lower.Handler() != before {
			t.Errorf("got %v, want a word on %s and the stream untouched", err, c.want)
		}
	}
	lower.Close()
	if _, err := tlsstream.Server(lower, cert.Server(), tlsstream.Config{}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v over a closed stream", err)
	}
}

// dial dials a server of our own, which is silent if it has no certificate.
func dial(ctx context.Context, t *testing.T, presents *testcert.Cert, config *tls.Config) *probe {
	loop := eddytest.NewLoop(t, eddy.Config{})
	ln := assert.Must(stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{}))
	ln.Serve(func(s *stream.Stream) {
		if presents != nil {
			watch(assert.Must(tlsstream.Server(s, presents.Server(), tlsstream.Config{})), echoes)
		}
	})
	return watch(assert.Must(tlsstream.Dial(ctx, loop, "tcp", ln.Addr().String(), config, tlsstream.DialConfig{})))
}

func TestDialVerifiesTheHost(t *testing.T) {
	config := &tls.Config{RootCAs: cert.Roots}
	if dial(t.Context(), t, cert, config).awaitConnected(t); config.ServerName != "" {
		t.Error("Dial changed the caller's configuration")
	}
	other := testcert.New("other.test")
	dial(t.Context(), t, other, other.Client()).awaitConnected(t)
	if err := dial(t.Context(), t, other, &tls.Config{RootCAs: other.Roots}).awaitClosed(t); !errors.As(err, new(x509.HostnameError)) {
		t.Errorf("closed with %v on another host's certificate", err)
	}
	if err := dial(t.Context(), t, cert, nil).awaitClosed(t); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("closed with %v on a certificate that the system does not trust", err)
	}
}

func TestDialContextBoundsTheHandshakeAlone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ours := dial(ctx, t, nil, cert.Client())
	runUntil(t, ours.Loop(), func() bool { return handshakeGoroutines() > 0 })
	cancel()
	ours.wantClosed(t, context.Canceled)
	wantNoHandshakeGoroutines(t)

	ctx, cancel = context.WithCancel(t.Context())
	ours = dial(ctx, t, cert, cert.Client())
	ours.awaitConnected(t)
	cancel()
	ours.WriteString("hello")
	ours.CloseWrite()
	if ours.wantClosed(t, nil); string(ours.got) != "hello" {
		t.Errorf("got %q", ours.got)
	}
}

func TestDialReportsARefusedConnection(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	// The port of a connected socket is ours, and has no listener.
	_, conn := connect(t, loop, stream.Config{})
	ours := watch(assert.Must(tlsstream.Dial(t.Context(), loop, "tcp", conn.LocalAddr().String(), nil, tlsstream.DialConfig{})))
	if err, ok := errors.AsType[*net.OpError](ours.awaitClosed(t)); !ok || err.Op != "dial" {
		t.Errorf("closed with %v", ours.err)
	}
}
