package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// The defaults of package web.
const (
	maxHead       = 32 << 10
	maxFields     = 100
	maxChunkLine  = 4 << 10
	maxExtensions = 16 << 10
	maxSkipped    = 256 << 10
)

// With this many clients, a server that kept ten times maxHead for each would pass its cap.
const crowd = 64

// startCapped returns a server that dies if it takes much more memory, and a client that it is serving.
func startCapped(t *testing.T) (server, rawClient) {
	t.Helper()
	t.Parallel()
	s := server{Server: startWithCap(t, 16<<20), t: t}
	return s, s.dial().greet()
}

// No request here has an end, so a refusal shows that the server has not waited for one.
func TestTenTimesALimitIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	const inHead, inTrailers = "GET /hello HTTP/1.1\r\nHost: x\r\n", postChunked + "0\r\n"
	for name, c := range map[string]struct {
		start, unit string
		limit       int // of units
		status      int
		cause       string
	}{
		"request line":   {"GET /", "a", maxHead, 414, "request line is longer than the limit of 32768 bytes"},
		"head":           {inHead + "A: ", "a", maxHead, 431, "longer than the limit of 32768 bytes"},
		"fields":         {inHead, "A: a\r\n", maxFields, 431, "more fields than the limit of 100"},
		"trailers":       {inTrailers + "A: ", "a", maxHead, 431, "longer than the limit of 32768 bytes"},
		"trailer fields": {inTrailers, "A: a\r\n", maxFields, 431, "more fields than the limit of 100"},
		"chunk line":     {postChunked + "1;", "a", maxChunkLine, 400, "a chunk's line is longer than 4 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			s, bystander := startCapped(t)
			under, whole := c.start+strings.Repeat(c.unit, c.limit*9/10), c.start+strings.Repeat(c.unit, 10*c.limit)
			var clients []rawClient
			for range crowd {
				clients = append(clients, s.dial().send(under))
			}
			for _, client := range clients {
				bystander.greet()
				reply := client.send(whole[len(under):]).reply()
				assert.MustEqual(t, "the status", reply.StatusCode, c.status)
				assert.MustEqual(t, "whether it closes", reply.Close, true)
				wantText(t, string(assert.Must(io.ReadAll(reply.Body))), c.cause)
			}
			s.dial().greet()
		})
	}
}

// The limit is on what extensions add to the data, and /echo has begun its reply with the first of that.
func TestTenTimesTheChunkExtensionsCutTheReply(t *testing.T) {
	s, bystander := startCapped(t)
	const each = 1 << 10
	reply := s.dial().send(postChunked + strings.Repeat("1;"+strings.Repeat("a", each)+"\r\nx\r\n", 10*maxExtensions/each)).reply()
	echoed, err := io.ReadAll(reply.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	if len(echoed) > maxExtensions/each {
		t.Errorf("%d chunks were echoed", len(echoed))
	}
	bystander.greet()
}

func TestTenTimesTheUnreadBodyGetsItsReplyAndACloseAfterIt(t *testing.T) {
	s, bystander := startCapped(t)
	request := "POST /nowhere HTTP/1.1\r\nHost: x\r\nContent-Length: 2621440\r\n\r\n" + strings.Repeat("a", 10*maxSkipped)
	for range 10 {
		c := s.dial().send(request)
		reply := c.reply()
		wantReply(t, reply, http.StatusNotFound, "not found\n")
		assert.Equal(t, "whether it closes", reply.Close, true)
		c.wantEOF()
		bystander.greet()
	}
}
