package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/streamtest"
)

func TestHello(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		for method, body := range map[string]string{"GET": helloWorld, "HEAD": ""} {
			reply := s.send(method, "/hello", nil)
			wantReply(t, reply, http.StatusOK, body)
			assert.Equal(t, "the protocol", reply.Proto, "HTTP/1.1")
			assert.Equal(t, "the type", reply.Header.Get("Content-Type"), "text/plain")
			assert.Equal(t, "the length", reply.ContentLength, int64(len(helloWorld)))
		}
		for range 2 { // one for each loop
			c := s.dial().send(strings.Repeat(getHello, 16))
			for range 16 {
				wantReply(t, c.reply(), http.StatusOK, helloWorld)
			}
		}
	}, "-loops", "2")
}

func TestAnythingElseIsNotFound(t *testing.T) {
	t.Parallel()
	s := start(t, "http")
	for _, request := range []string{"POST /", "GET /index.html", "GET /hello/", "GET /hello/x", "GET /Hello", "POST /hello", "GET /echo", "GET /files/main.go"} {
		method, path, _ := strings.Cut(request, " ")
		assert.Equal(t, request, s.send(method, path, nil).StatusCode, http.StatusNotFound)
	}
}

func TestEchoReturnsTheBody(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		for _, size := range []int{0, 1, 5 << 20} { // the last is more than could be collected
			body := streamtest.Noise(size)
			wantReply(t, s.send("POST", "/echo", bytes.NewReader(body)), http.StatusOK, string(body))
			chunked := io.MultiReader(bytes.NewReader(body))
			wantReply(t, s.send("POST", "/echo", chunked, "Expect", "100-continue"), http.StatusOK, string(body))
		}
	})
}

func TestEchoAnswersAsTheBodyArrives(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		c := s.dial().send(postChunked + "6\r\none")
		reply := c.reply()
		wantNext(t, reply.Body, "one")
		c.send("two\r\n")
		wantNext(t, reply.Body, "two")
		c.send("0\r\n\r\n")
		wantReply(t, reply, http.StatusOK, "")
		c.greet()
	})
}

func TestEventsKeepComing(t *testing.T) {
	t.Parallel()
	s := start(t, "http")
	left, stays := s.send("GET", "/events", nil), s.send("GET", "/events", nil)
	assert.Equal(t, "the type", stays.Header.Get("Content-Type"), "text/event-stream")
	assert.OK(t, left.Body.Close())
	wantReply(t, s.send("HEAD", "/events", nil), http.StatusOK, "")
	wantNext(t, stays.Body, "data: 1\n\ndata: 2\n\n")
}

func TestFiles(t *testing.T) {
	outside, large := t.TempDir(), string(streamtest.Noise(3<<20))
	dir := filepath.Join(outside, "public")
	assert.OK(t, os.Mkdir(dir, 0o700))
	writeFile(t, dir, "index.html", []byte("<p>home"))
	writeFile(t, dir, "a large one", []byte(large))
	writeFile(t, dir, ".hidden", nil)
	writeFile(t, outside, "private", nil)
	eachScheme(t, func(t *testing.T, s server) {
		index := s.send("GET", "/files", nil)
		wantReply(t, index, http.StatusOK, "<p>home")
		assert.Equal(t, "the path that it led to", index.Request.URL.Path, "/files/")
		wantText(t, index.Header.Get("Content-Type"), "text/html")

		const path = "/files/a%20large%20one"
		whole := s.send("GET", path, nil)
		wantReply(t, whole, http.StatusOK, large)
		wantReply(t, s.send("GET", path, nil, "If-None-Match", whole.Header.Get("ETag")), http.StatusNotModified, "")
		wantReply(t, s.send("GET", path, nil, "Range", "bytes=1000-"), http.StatusPartialContent, large[1000:])

		for _, name := range []string{"missing", ".hidden", "../private", "..%2Fprivate", "%2E%2E/private"} {
			assert.Equal(t, name, s.send("GET", "/files/"+name, nil).StatusCode, http.StatusNotFound)
		}
	}, "-dir", dir, "-loops", "2")
}

func TestBadCommandLinesAreRefusedInOneLine(t *testing.T) {
	t.Parallel()
	proctest.Refuses(t, 2, "-loops must not be negative", "-loops", "-1")
	proctest.Refuses(t, 2, "-max-message must be from 1", "-max-message", "0")
	proctest.Refuses(t, 2, "-max-message must be from 1", "-max-message", "536870913")
	proctest.Refuses(t, 2, "go together", "-cert", "cert.pem")
	proctest.Refuses(t, 1, "missing.pem", "-cert", "missing.pem", "-key", "missing.pem")
	proctest.Refuses(t, 1, "-dir: ", "-dir", "missing")
	proctest.Refuses(t, 1, "-dir: ", "-dir", "main.go")
	proctest.Refuses(t, 1, "missing port", "-addr", "127.0.0.1")
}
