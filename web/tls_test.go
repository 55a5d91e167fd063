package web_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

func TestTLSOffersOnlyHTTP1(t *testing.T) {
	cert := testcert.New()
	both := cert.Server()
	both.NextProtos = []string{"h2", "http/1.1"}
	chosen := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return both, nil }}
	for _, config := range []*tls.Config{both, chosen} {
		s := newSite(t, func(w web.Writer, r web.Request) { w.Text(200, r.TLS().NegotiatedProtocol) }, web.Config{TLS: config})
		transport := &http.Transport{TLSClientConfig: cert.Client(), ForceAttemptHTTP2: true}
		for range 2 {
			response := assert.Must((&http.Client{Transport: transport}).Get("https://" + s.Addr().String()))
			assert.Equal(t, "the protocol", string(assert.Must(io.ReadAll(response.Body))), "http/1.1")
		}
		transport.CloseIdleConnections()
		silent := s.dial("")
		assert.Eventually(t, "the connection", func() bool { return s.Stats().Accepted == 2 })
		s.BeginShutdown(time.Hour, nil)
		silent.expectEOF()
	}
}

func TestConnectionsEndOverTLSAsTheyDoInTheClear(t *testing.T) {
	cert, left, large := testcert.New(), make(chan parked, 1), streamtest.Noise(1<<20)
	s := newSite(t, func(w web.Writer, r web.Request) {
		switch r.Path() {
		case "/later":
			r.OnLeave(func() { left <- parked{w, r} })
		case "/echo":
			echoBody(w, r)
		case "/abort":
			w.WriteString("part")
			w.Abort(nil)
		case "/upgrade":
			assert.Must(w.Upgrade("echo")).SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }})
		default:
			w.Send(200, "", large)
		}
	}, web.Config{TLS: cert.Server()})
	dial := func(text string) (*tls.Conn, *visitor) {
		v, config := s.dial(""), cert.Client()
		config.ServerName = "127.0.0.1"
		secure := tls.Client(v.TCPConn, config)
		v.in = bufio.NewReader(secure)
		assert.Must(io.WriteString(secure, text))
		return secure, v
	}

	for _, closeNotice := range []bool{true, false} {
		secure, v := dial(request("GET /later") + request("GET /"))
		assert.OK(t, map[bool]func() error{true: secure.CloseWrite, false: v.CloseWrite}[closeNotice]())
		later := await(t, left)
		s.do(func() { later.w.Text(200, "late") })
		v.expect(200, "late")
		v.expect(200, string(large))
		v.expectEOF()
	}

	_, early := dial(post(10<<20, false))
	early.expect(200, string(large))
	early.expectEOF()

	secure, echo := dial(request("POST /echo", fmt.Sprint("Content-Length: ", len(large))))
	go func() { _, _ = secure.Write(large) }()
	echo.expect(200, string(large))

	_, aborted := dial("GET /abort HTTP/1.0\r\n\r\n")
	if _, err := io.ReadAll(aborted.in); err == nil && !wine.Running {
		t.Error("an aborted reply has a clean end")
	}

	secure, upgraded := dial(request("GET /upgrade", "Connection: upgrade", "Upgrade: echo") + "early")
	upgraded.expect(101, "")
	assert.OK(t, secure.CloseWrite())
	assert.Equal(t, "the echo", string(assert.Must(io.ReadAll(upgraded.in))), "early")

	s.BeginShutdown(time.Hour, nil)
	echo.expectEOF()
}
