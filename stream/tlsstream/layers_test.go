package tlsstream_test

import (
	"bytes"
	"crypto/tls"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

func newPair(loop *eddy.Loop) (a, b *stream.Stream) {
	a, b, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		panic(err)
	}
	return a, b
}

// secure puts TLS on both ends of a connection.
func secure(a, b *stream.Stream) (client, server *tlsstream.Stream) {
	return assert.Must(tlsstream.Client(a, cert.Client(), tlsstream.Config{})), assert.Must(tlsstream.Server(b, cert.Server(), tlsstream.Config{}))
}

func TestConformance(t *testing.T) {
	kinds := map[string]streamtest.Kind{"tcp": streamtest.TCP}
	if !testing.Short() { // the suite's floods take minutes to encrypt on an emulator
		kinds["pair"] = streamtest.Pair
	}
	for name, kind := range kinds {
		connect := kind.Connect
		kind.Overshoot = 16 << 10 // a record
		kind.Connect = func(t *testing.T, loop *eddy.Loop, config stream.Config) (a, b *stream.Stream) {
			client, server := secure(connect(t, loop, config))
			return client.Stream, server.Stream
		}
		t.Run(name, func(t *testing.T) { streamtest.Run(t, kind) })
	}
}

func TestTLSOverTLSOverAPair(t *testing.T) {
	payload := noise(1 << 20)
	for depth := range 3 {
		client, server := secure(newPair(eddytest.NewLoop(t, eddy.Config{})))
		for range depth {
			client, server = secure(client.Stream, server.Stream)
		}
		ours, theirs := watch(client), watch(server, echoes)
		ours.Write(payload)
		ours.CloseWrite()
		ours.wantClosed(t, nil)
		if theirs.wantClosed(t, nil); !bytes.Equal(ours.got, payload) {
			t.Errorf("%d layers: %d of %d bytes came back", depth+1, len(ours.got), len(payload))
		}
	}
}

func TestUpgradeBeginsWithTheInputThatIsHeld(t *testing.T) {
	a, b := newPair(eddytest.NewLoop(t, eddy.Config{}))
	const command = "STARTTLS\r\n"
	b.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		if in.Len() > len(command) {
			in.Discard(len(command))
			watch(assert.Must(tlsstream.Server(s, cert.Server(), tlsstream.Config{})), echoes)
		}
	}})
	a.WriteString(command)
	ours := watch(assert.Must(tlsstream.Client(a, cert.Client(), tlsstream.Config{})))
	ours.WriteString("hello")
	ours.CloseWrite()
	if ours.wantClosed(t, nil); string(ours.got) != "hello" {
		t.Errorf("got %q", ours.got)
	}
}

func TestRelayWithATLSSide(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.start(t)
		near, far := newPair(ours.Loop())
		var echo stream.Handler
		echoes(&echo)
		far.SetHandler(&echo)
		stream.Relay(ours.Stream.Stream, near, func(err error) { ours.closed, ours.err = true, err })
		runWithGoroutine(t, ours.Loop(), func() error { return roundTrip(theirs.Conn, noise(2<<20)) })
		ours.wantClosed(t, nil)
	})
}

func TestRelayDoesNotPassOffAFailureAsACleanEnd(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	client, server := secure(newPair(loop))
	near, far := newPair(loop)
	stream.Relay(server.Stream, near, nil)
	ours := watch(client)
	far.WriteString("part")
	runUntil(t, loop, func() bool { return len(ours.got) > 0 })
	far.Abort(nil)
	if runUntil(t, loop, func() bool { return ours.eof || ours.closed }); ours.eof || ours.err == nil {
		t.Errorf("end of file %v, error %v", ours.eof, ours.err)
	}
}

func TestOnlyThisPackageLinksTLS(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`,
		"example.com/eddy", "example.com/eddy/stream/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var linking []string
	for line := range strings.Lines(string(out)) {
		if words := strings.Fields(line); slices.Contains(words, "crypto/tls") {
			linking = append(linking, words[0])
		}
	}
	if !slices.Equal(linking, []string{"example.com/eddy/stream/tlsstream"}) {
		t.Errorf("crypto/tls is linked by %q", linking)
	}
}

func TestEveryLayerFindsTheTLSState(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	lower, conn := connect(t, loop, stream.Config{})
	assert.Equal(t, "the TLS layer of a plain stream", tlsstream.Of(lower), nil)
	secure := assert.Must(tlsstream.Server(lower, cert.Server(), tlsstream.Config{}))
	upper := assert.Must(stream.Stack(secure.Stream, stream.Filter{}))
	var version uint16
	upper.SetHandler(&stream.Handler{Connected: func(s *stream.Stream) { version = tlsstream.Of(s).ConnectionState().Version }})
	runWithGoroutine(t, loop, tls.Client(conn, cert.Client()).Handshake)
	runUntil(t, loop, func() bool { return version != 0 })
	assert.Equal(t, "the version", version, tls.VersionTLS13)
	for _, layer := range []*stream.Stream{lower, secure.Stream, upper} {
		assert.Equal(t, "the TLS layer", tlsstream.Of(layer), secure)
	}
}

func TestHandshakeDoesNotKeepTheLoopAliveForAnExcusedStream(t *testing.T) {
	ours, _ := newSetup(true, tls.VersionTLS13).start(t)
	ours.SetKeepLoopAlive(false)
	assert.OK(t, ours.Loop().Run(t.Context()))
	assert.Equal(t, "closed", ours.closed, false)
}
