package main

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestShortWebRunReachesTheLimitAndRestarts(t *testing.T) {
	t.Parallel()
	args := []string{"-web", "-for", "300ms", "-limit", "72", "-loops", "2", "-rate", "2000"}
	if runtime.GOOS == "windows" {
		proctest.Refuses(t, 1, "this system has none", args...)
		return
	}
	out, err := proctest.Command(t, args...).CombinedOutput()
	if want := `passed: [1-9]\d* surges .* [1-9]\d* restarts; [1-9]\d* bytes checked`; err != nil || !regexp.MustCompile(want).Match(out) {
		t.Errorf("got %v and:\n%s", err, out)
	}
}

func TestFaultyRepliesAreWrong(t *testing.T) {
	for _, reply := range []string{
		"Content-Length: 3\r\n\r\nabd",
		"Content-Length: 4\r\n\r\nabcd",
		"Content-Length: 2\r\n\r\nab",
		"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
	} {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		v := &visit{webClients: &webClients{checker: checker{options: options{patience: time.Minute}}}, conn: pipeConn{near}}
		v.reader = bufio.NewReader(strings.NewReader("HTTP/1.1 200 OK\r\n" + reply))
		if err := v.roundTrip(t.Context(), v.newRequest(http.MethodGet, "/", nil), http.StatusOK, []byte("abc")); !errors.Is(err, errWrong) {
			t.Errorf("%q: got %v", reply, err)
		}
		assert.OK(t, near.Close())
	}
}

type pipeConn struct{ net.Conn }

func (c pipeConn) CloseWrite() error { return c.Close() }

func TestAFailureIsExcusedOnlyByItsCause(t *testing.T) {
	full, unavailable := statusError{http.StatusBadGateway, noDescriptor}, statusError{status: http.StatusServiceUnavailable}
	for _, c := range []struct {
		to                         role
		err                        error
		surge, restart, halfClosed bool
		excused                    bool
	}{
		{to: gatewayRole, err: full, surge: true, excused: true},
		{to: gatewayRole, err: full, restart: true},
		{to: siteRole, err: unavailable, surge: true, excused: true},
		{to: siteRole, err: unavailable},
		{to: gatewayRole, err: statusError{status: http.StatusBadGateway}, restart: true, excused: true},
		{to: gatewayRole, err: statusError{status: http.StatusBadGateway}, surge: true},
		{to: upstreamRole, err: syscall.ECONNRESET, restart: true, excused: true},
		{to: upstreamRole, err: syscall.ECONNRESET, surge: true, halfClosed: true},
		{to: gatewayRole, err: io.ErrUnexpectedEOF, halfClosed: true, excused: true},
		{to: siteRole, err: io.ErrUnexpectedEOF, surge: true, restart: true, halfClosed: true},
		{to: gatewayRole, err: errWrong, surge: true, restart: true, halfClosed: true},
	} {
		v := &visit{webClients: new(webClients), to: target{role: c.to}, name: "files", halfClosed: c.halfClosed}
		if c.surge {
			v.surge.begin()
		}
		if c.restart {
			v.restart.begin()
			v.restart.end()
		}
		if cause := v.explain(c.err); (cause != "") != c.excused {
			t.Errorf("%+v: got %q", c, cause)
		}
	}
}
