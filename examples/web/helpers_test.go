package main

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/testcert"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

const testTimeout = 50 * time.Second

var cert = testcert.New()

// A server is the program, with Go's client for it.
type server struct {
	*proctest.Server
	t        *testing.T
	url      string
	certFile string // empty without TLS
	client   *http.Client
}

func start(t *testing.T, scheme string, args ...string) server {
	t.Helper()
	s := server{t: t}
	if scheme == "https" {
		var keyFile string
		s.certFile, keyFile = cert.Files(t)
		args = append([]string{"-cert", s.certFile, "-key", keyFile}, args...)
	}
	s.Server = proctest.Start(t, args...)
	s.url = scheme + "://" + s.Addr
	transport := &http.Transport{TLSClientConfig: cert.Client(), ForceAttemptHTTP2: true, ExpectContinueTimeout: testTimeout}
	s.client = &http.Client{Transport: transport, Timeout: testTimeout}
	t.Cleanup(transport.CloseIdleConnections)
	return s
}

// eachScheme runs a test against a plain server and against one with TLS.
func eachScheme(t *testing.T, test func(*testing.T, server), args ...string) {
	t.Parallel()
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, start(t, scheme, args...))
		})
	}
}

// send returns once the reply's head is in. The fields are names and values in turn.
func (s server) send(method, path string, body io.Reader, fields ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+path, body)
	assert.OK(s.t, err)
	for ; len(fields) > 0; fields = fields[2:] {
		request.Header.Add(fields[0], fields[1])
	}
	reply, err := s.client.Do(request)
	assert.OK(s.t, err)
	s.t.Cleanup(func() { reply.Body.Close() })
	return reply
}

func wantReply(t *testing.T, reply *http.Response, status int, body string) {
	t.Helper()
	got, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status || string(got) != body {
		t.Errorf("got %d, %d bytes (%.60q) and %v, want %d and %d bytes (%.60q)", reply.StatusCode, len(got), got, err, status, len(body), body)
	}
}

func writeFile(t *testing.T, dir, name string, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	assert.OK(t, os.WriteFile(path, content, 0o600))
	return path
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func wantNext(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	assert.OK(t, err)
	assert.MustEqual(t, "what came next", string(got), want)
}

// A rawClient sends bytes as they are given.
type rawClient struct {
	net.Conn
	t     *testing.T
	input *bufio.Reader
}

func (s server) dial() rawClient {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	assert.OK(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	assert.OK(s.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	if s.certFile != "" {
		secure := tls.Client(conn, cert.Client())
		return rawClient{secure, s.t, bufio.NewReader(secure)}
	}
	return rawClient{conn, s.t, bufio.NewReader(conn)}
}

func (c rawClient) send(text string) rawClient {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	assert.OK(c.t, err)
	return c
}

func (c rawClient) reply() *http.Response {
	c.t.Helper()
	reply, err := http.ReadResponse(c.input, nil)
	assert.OK(c.t, err)
	return reply
}

const (
	getHello    = "GET /hello HTTP/1.1\r\nHost: x\r\n\r\n"
	getEvents   = "GET /events HTTP/1.1\r\nHost: x\r\n\r\n"
	postChunked = "POST /echo HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
	helloWorld  = "Hello, World!"
)

// greet checks that the connection is served.
func (c rawClient) greet() rawClient {
	c.t.Helper()
	wantReply(c.t, c.send(getHello).reply(), http.StatusOK, helloWorld)
	return c
}

// wantEOF checks that the server has closed, and then closes too.
func (c rawClient) wantEOF() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.input); len(rest) > 0 || err != nil {
		c.t.Errorf("got %.60q and %v, want the end of file", rest, err)
	}
	c.Close()
}
