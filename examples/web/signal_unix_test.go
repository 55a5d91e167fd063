//go:build unix

package main

import (
	"io"
	"net/http"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/websocket"
)

func TestSIGTERMDrainsAndExitsWithZero(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		idle, busy := s.dial().greet(), s.dial().send(postChunked+"3\r\none\r\n")
		echoed := busy.reply()
		wantNext(t, echoed.Body, "one")
		listener := s.dial().send(getEvents)
		events := listener.reply()

		assert.OK(t, s.Signal(syscall.SIGTERM))
		idle.wantEOF()
		wantNext(t, events.Body, "data: 1\n\n") // which did not wait for the timer
		_, err := io.Copy(io.Discard, events.Body)
		assert.OK(t, err)
		listener.wantEOF()
		busy.send("3\r\ntwo\r\n0\r\n\r\n")
		wantReply(t, echoed, http.StatusOK, "two")
		busy.wantEOF()
		assert.Equal(t, "the exit status", s.ExitCode(), 0)
		assert.Equal(t, "standard error", s.Stderr(), "")
	}, "-loops", "2")
}

func TestSIGTERMClosesSocketsWithGoingAway(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		sockets := []*socket{s.open("/ws"), s.open("/ws"), s.open("/room")}
		for _, c := range sockets {
			c.send(text("hello")).want(text("hello"))
		}
		assert.OK(t, s.Signal(syscall.SIGTERM))
		for _, c := range sockets {
			c.wantClose(websocket.GoingAway)
		}
		assert.Equal(t, "the exit status", s.ExitCode(), 0)
		assert.Equal(t, "standard error", s.Stderr(), "")
	}, "-loops", "2")
}
