package main

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/testcert"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

const testTimeout = 30 * time.Second

var cert = testcert.New()

// A client is a TCP or a TLS connection.
type client interface {
	net.Conn
	CloseWrite() error
}

// A server is the program, with the way to talk to it.
type server struct {
	*proctest.Server
	tls *tls.Config // nil for plain TCP
}

func startPlain(t *testing.T, args ...string) server {
	t.Helper()
	eddytest.CheckLeaks(t)
	return server{Server: proctest.Start(t, args...)}
}

func startTLS(t *testing.T, args ...string) server {
	t.Helper()
	certFile, keyFile := cert.Files(t)
	s := startPlain(t, append([]string{"-cert", certFile, "-key", keyFile}, args...)...)
	s.tls = cert.Client()
	return s
}

// eachProtocol runs a test against a plain server and against one with TLS.
func eachProtocol(t *testing.T, test func(*testing.T, server), args ...string) {
	t.Run("tcp", func(t *testing.T) { test(t, startPlain(t, args...)) })
	t.Run("tls", func(t *testing.T) { test(t, startTLS(t, args...)) })
}

func (s server) dial(t *testing.T) client {
	t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testTimeout))
	if s.tls != nil {
		return tls.Client(conn, s.tls)
	}
	return conn.(*net.TCPConn)
}

func ping(t *testing.T, c client) client {
	t.Helper()
	got := make([]byte, 4)
	_, err := io.WriteString(c, "ping")
	if err == nil {
		_, err = io.ReadFull(c, got)
	}
	if err != nil || string(got) != "ping" {
		t.Fatalf("got %q and %v", got, err)
	}
	return c
}

// roundTrip sends size bytes, half-closes, and expects them back before a clean end.
func roundTrip(t *testing.T, c client, size int) {
	t.Helper()
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
	sent := make(chan error, 1)
	go func() {
		_, err := c.Write(payload)
		if err == nil {
			err = c.CloseWrite()
		}
		sent <- err
	}()
	got, err := io.ReadAll(c)
	if sendErr := <-sent; err != nil || sendErr != nil || !bytes.Equal(got, payload) {
		t.Fatalf("%d of %d bytes came back; reading: %v, sending: %v", len(got), size, err, sendErr)
	}
	c.Close()
}

func TestEveryByteReturnsToAClientThatHalfCloses(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s server) {
		for _, size := range []int{0, 1, 8 << 20} {
			roundTrip(t, s.dial(t), size)
		}
	})
}

func TestServesOnEachBackendAndSaysWhich(t *testing.T) {
	for _, backend := range eddy.Backends() {
		t.Run(backend.Name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s server) {
				if s.Backend != backend.Name || !strings.HasPrefix(s.Addr, "127.0.0.1:") {
					t.Errorf("listening on %s with %s", s.Addr, s.Backend)
				}
				roundTrip(t, s.dial(t), 1<<20)
			}, "-backend", strings.ToUpper(backend.Name))
		})
	}
}

func TestServesSeveralClientsHoweverItsLoopsAreSet(t *testing.T) {
	for _, setting := range []string{"-loops=0", "-loops=3", "-spin=50us"} {
		t.Run(setting, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s server) {
				var clients []client
				for range 6 {
					clients = append(clients, ping(t, s.dial(t)))
				}
				for _, c := range clients {
					roundTrip(t, c, 100_000)
				}
			}, setting)
		})
	}
}

func TestListensOnLoopbackByDefault(t *testing.T) {
	out, err := proctest.Command(t, "-help").Output()
	if err != nil || !bytes.Contains(out, []byte(`(default "127.0.0.1:`)) {
		t.Errorf("-help gave %v and:\n%s", err, out)
	}
}

func TestBadCommandLinesAreRefusedInOneLine(t *testing.T) {
	proctest.Refuses(t, 2, "-port", "-port", "7")
	proctest.Refuses(t, 2, "stray", "stray")
	proctest.Refuses(t, 2, "-spin", "-spin", "soon")
	proctest.Refuses(t, 2, "-spin must not be negative", "-spin", "-1s")
	proctest.Refuses(t, 2, "-loops must not be negative", "-loops", "-1")
	proctest.Refuses(t, 2, "go together", "-cert", "cert.pem")
	proctest.Refuses(t, 2, "go together", "-key", "key.pem")
	proctest.Refuses(t, 1, "missing port", "-addr", "127.0.0.1")
	proctest.Refuses(t, 1, eddy.Backends()[0].Name, "-addr", "127.0.0.1:0", "-backend", "abacus")
}

func TestSecondCopyIsRefusedThePort(t *testing.T) {
	s := startPlain(t)
	proctest.Refuses(t, 1, s.Addr+": bind", "-addr", s.Addr)
	proctest.Refuses(t, 1, s.Addr+": bind", "-addr", s.Addr, "-loops", "2")
	ping(t, s.dial(t))
}

// rewrite returns a file with the changed content of another.
func rewrite(t *testing.T, path string, change func(string) string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if path = filepath.Join(t.TempDir(), "edited.pem"); err == nil {
		err = os.WriteFile(path, []byte(change(string(text))), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadKeyFilesAreRefusedInOneLine(t *testing.T) {
	certFile, keyFile := cert.Files(t)
	_, otherKey := testcert.New().Files(t)
	missing := filepath.Join(t.TempDir(), "missing.pem")
	wide := rewrite(t, keyFile, func(text string) string {
		return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	})
	for _, c := range []struct{ cert, key, want string }{
		{missing, keyFile, missing},
		{certFile, missing, missing},
		{certFile, otherKey, "does not match"},
		{keyFile, certFile, "switched"},
		{certFile, rewrite(t, keyFile, func(string) string { return "" }), "PEM data in key"},
		{certFile, wide, wide + " is in UTF-16"},
	} {
		proctest.Refuses(t, 1, c.want, "-addr", "127.0.0.1:0", "-cert", c.cert, "-key", c.key)
	}
}

func TestKeyFilesWorkAsEditorsSaveThem(t *testing.T) {
	certFile, keyFile := cert.Files(t)
	for name, edit := range map[string]func(string) string{
		"CRLF":          func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":           func(text string) string { return "\ufeff" + text },
		"empty lines":   func(text string) string { return "\n\n" + text + "\n\n" },
		"no final line": strings.TrimSpace,
	} {
		t.Run(name, func(t *testing.T) {
			s := startTLS(t, "-cert", rewrite(t, certFile, edit), "-key", rewrite(t, keyFile, edit))
			ping(t, s.dial(t))
		})
	}
}

func TestChainJoinedFromFilesWithBOMsIsSentWhole(t *testing.T) {
	certFile, _ := cert.Files(t)
	s := startTLS(t, "-cert", rewrite(t, certFile, func(text string) string { return strings.Repeat("\ufeff"+text, 2) }))
	if chain := ping(t, s.dial(t)).(*tls.Conn).ConnectionState().PeerCertificates; len(chain) != 2 {
		t.Errorf("the chain has %d certificates", len(chain))
	}
}

func TestPlainClientOfATLSServerIsDroppedAndHarmsNoOne(t *testing.T) {
	s := startTLS(t)
	good, plain := ping(t, s.dial(t)), server{Server: s.Server}.dial(t)
	_, _ = io.WriteString(plain, "hello there\r\n")
	if got, err := io.ReadAll(plain); err != nil || bytes.Contains(got, []byte("hello")) {
		t.Errorf("got %q and %v", got, err)
	}
	ping(t, good)
}
