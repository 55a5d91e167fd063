package netconn_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
)

func TestHTTPServer(t *testing.T) {
	cert := testcert.New()
	for name, c := range map[string]struct {
		scheme, proto string
		enable        func(*http.Protocols, bool)
	}{
		"HTTP1":          {"http", "HTTP/1.1", (*http.Protocols).SetHTTP1},
		"HTTP1 with TLS": {"https", "HTTP/1.1", (*http.Protocols).SetHTTP1},
		"HTTP2":          {"http", "HTTP/2.0", (*http.Protocols).SetUnencryptedHTTP2},
		"HTTP2 with TLS": {"https", "HTTP/2.0", (*http.Protocols).SetHTTP2},
	} {
		t.Run(name, func(t *testing.T) {
			srv, ln := newListener(t, stream.ServerConfig{})
			protocols := new(http.Protocols)
			c.enable(protocols, true)
			server := &http.Server{Handler: http.HandlerFunc(echoBody), Protocols: protocols, TLSConfig: cert.Server(), ReadTimeout: testTimeout}
			served := make(chan error, 1)
			go func() {
				if c.scheme == "https" {
					served <- server.ServeTLS(ln, "", "")
				} else {
					served <- server.Serve(ln)
				}
			}()

			const clients = 4
			var requests sync.WaitGroup
			for range clients {
				requests.Go(func() {
					client := &http.Client{Transport: &http.Transport{Protocols: protocols, TLSClientConfig: cert.Client()}, Timeout: testTimeout}
					defer client.CloseIdleConnections()
					for _, size := range []int{0, 1, 1 << 20, 100} {
						assert.ErrorIs(t, post(client, c.scheme+"://"+ln.Addr().String(), c.proto, size), nil)
					}
				})
			}
			requests.Wait()
			assert.OK(t, server.Shutdown(t.Context()))
			assert.ErrorIs(t, <-served, http.ErrServerClosed)
			assert.OK(t, srv.Shutdown(t.Context()))
			assert.Equal(t, "connections, which are kept alive", srv.Stats().Accepted, clients)
		})
	}
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func post(client *http.Client, url, proto string, size int) error {
	body := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
	resp, err := client.Post(url, "text/plain", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err == nil && (resp.Proto != proto || !bytes.Equal(got, body)) {
		err = fmt.Errorf("%s answered %d bytes with %d others", resp.Proto, size, len(got))
	}
	return err
}

func TestHTTPHandlerSeesItsClientLeave(t *testing.T) {
	_, ln := newListener(t, stream.ServerConfig{})
	peer, cancelled := dial(t, ln), make(chan bool)
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		peer.Close()
		select {
		case <-r.Context().Done():
			cancelled <- true
		case <-time.After(testTimeout):
			cancelled <- false
		}
	})}
	go func() { assert.ErrorIs(t, server.Serve(ln), http.ErrServerClosed) }()
	send(t, peer, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	assert.Equal(t, "whether the request was cancelled", <-cancelled, true)
	assert.OK(t, server.Close())
}

func TestListenerCloseEndsAcceptAndSparesAcceptedConnections(t *testing.T) {
	srv, ln := newListener(t, stream.ServerConfig{})
	peer := dial(t, ln)
	conn, err := ln.Accept()
	assert.OK(t, err)
	unwanted := dial(t, ln)
	assert.Eventually(t, "the second connection", func() bool { return srv.Stats().Accepted == 2 })

	assert.OK(t, ln.Close())
	assert.ErrorIs(t, ln.Close(), net.ErrClosed)
	_, err = ln.Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
	if _, err := unwanted.Read(make([]byte, 1)); err == nil {
		t.Error("a connection that nobody accepted has input")
	}
	assert.Eventually(t, "the second connection to close", func() bool { return srv.Stats().Open == 1 })
	send(t, conn, "still here")
	assert.OK(t, conn.Close())
	assert.Equal(t, "the output", readAll(t, peer), "still here")
}

func TestAcceptReturnsEveryConnectionAfterTheServerStopsListening(t *testing.T) {
	srv, ln := newListener(t, stream.ServerConfig{})
	for range 3 {
		dial(t, ln)
	}
	assert.Eventually(t, "the connections", func() bool { return srv.Stats().Accepted == 3 })
	assert.OK(t, srv.CloseListener())
	for range 3 {
		conn, err := ln.Accept()
		assert.OK(t, err)
		assert.OK(t, conn.Close())
	}
	_, err := ln.Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestClosingTheGroupEndsAccept(t *testing.T) {
	eddytest.CheckLeaks(t)
	group, err := eddy.NewGroup(2, eddy.Config{})
	assert.OK(t, err)
	srv, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", stream.ServerConfig{})
	assert.OK(t, err)
	ln := netconn.NewListener(srv)
	go func() { assert.ErrorIs(t, group.Close(), nil) }()
	_, err = ln.Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestListenerThatIsNotAskedLeavesClientsInTheBacklog(t *testing.T) {
	const waiting, clients = 64, 100
	group := eddytest.StartGroup(t, 1, eddy.Config{})
	srv, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", stream.ServerConfig{})
	assert.OK(t, err)
	ln := netconn.NewListener(srv)
	settle := func() {
		for range 3 {
			assert.OK(t, group.Loops()[0].Remote().Call(t.Context(), func() {}))
		}
	}
	for i := range clients {
		if dial(t, ln); i == waiting-1 {
			assert.Eventually(t, "a full queue", func() bool { return srv.Stats().Accepted == waiting })
			settle()
		}
	}
	settle()
	assert.Equal(t, "connections taken from the backlog", srv.Stats().Accepted, waiting)
	for range clients {
		conn, err := ln.Accept()
		assert.OK(t, err)
		assert.OK(t, conn.Close())
	}
}
