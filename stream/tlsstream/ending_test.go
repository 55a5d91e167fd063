package tlsstream_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

func TestClosingTheLoopUnderAnOpenStreamSendsNoCloseNotice(t *testing.T) {
	for _, closed := range []bool{false, true} {
		ours, theirs := newSetup(true, tls.VersionTLS13).establish(t)
		ours.WriteString("half a reply")
		if closed {
			ours.Close()
		}
		ours.Loop().Close()
		// Between records crypto/tls takes a bare end of file for a close notice, so count the records.
		raw, records := assert.Must(io.ReadAll(theirs.tcp)), 0
		for theirs.tcp.unread = raw; len(raw) > 0; raw = raw[5+int(raw[3])<<8+int(raw[4]):] {
			if raw[3] == 0 && raw[4] == 2+1+16 { // an alert, its type and the tag
				records++
			}
		}
		if got := assert.Must(io.ReadAll(theirs)); string(got) != "half a reply" || (records == 1) != closed {
			t.Errorf("with Close called: %t, the peer got %q and %d alerts", closed, got, records)
		}
	}
}

func TestClientWithoutACertificateIsToldTheServersAlert(t *testing.T) {
	for name, act := range map[string]func(*probe){
		"it uploads":                  func(p *probe) { p.Write(streamtest.Noise(streamtest.Flood)) },
		"it uploads and closes":       func(p *probe) { p.Write(streamtest.Noise(streamtest.Flood)); p.Close() },
		"it writes a little, closing": func(p *probe) { p.WriteString("hello"); p.Close() },
	} {
		for _, reads := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, reading: %t", name, reads), func(t *testing.T) {
				if wine.Running {
					t.Skip("this system drops what it has received when a reset arrives")
				}
				s := newSetup(false, tls.VersionTLS13)
				s.server.ClientAuth = tls.RequireAnyClientCert
				ours, theirs := s.start(t, func(h *stream.Handler) {
					if !reads {
						h.Data = nil
					}
				})
				act(ours)
				runWithGoroutine(t, ours.Loop(), func() error {
					if theirs.Handshake() == nil {
						return errors.New("the handshake succeeded")
					}
					return theirs.tcp.Close()
				})
				if err := ours.awaitClosed(t); !strings.Contains(fmt.Sprint(err), "certificate required") {
					t.Errorf("closed with %v", err)
				}
			})
		}
	}
}

func TestFlushLoadsAFileRangeOnlyAsFastAsItIsSent(t *testing.T) {
	const size = 4 << 20
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, streamtest.Noise(size), 0o600); err != nil {
		t.Fatal(err)
	}
	f := assert.Must(os.Open(name))
	defer f.Close()
	r := streamtest.NewFastRig(t, eddy.Config{})
	near, far := streamtest.Pair.Connect(t, r.Loop, stream.Config{MaxOutput: 1 << 20, MaxLoopMemory: 2 << 20})
	client, server := secure(near, far)
	a, b := r.Watch(client.Stream), r.Watch(server.Stream)
	b.Await("connected")
	var body buffer.Buffer
	whole := buffer.NewFileRange(f, 0, size-3, nil)
	_ = body.AppendFile(whole)
	whole.Release()
	b.WriteBuffer(&body)
	b.Flush()
	r.After(0, func() {
		b.Write(streamtest.Noise(size)[size-3:])
		b.Flush()
	})
	a.AwaitBytes(streamtest.Noise(size))
}

func TestTimeoutSetBeforeTLSRunsDuringTheHandshake(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	silent, lower := newPair(loop)
	silent.SetHandler(&stream.Handler{Data: func(*stream.Stream, stream.Input) {}})
	lower.SetTimeouts(stream.Timeouts{Read: 600 * time.Millisecond})
	ours := watch(assert.Must(tlsstream.Server(lower, cert.Server(), tlsstream.Config{})))
	ours.wantClosed(t, os.ErrDeadlineExceeded)
	if clock.Elapsed() != 600*time.Millisecond {
		t.Errorf("it ended after %v with %v", clock.Elapsed(), ours.err)
	}
}
