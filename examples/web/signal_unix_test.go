//go:build unix

package main

import (
	"net/http"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func TestSIGTERMDrainsAndExitsWithZero(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		idle, busy := s.dial().greet(), s.dial().send(postChunked+"3\r\none\r\n")
		echoed := busy.reply()
		wantNext(t, echoed.Body, "one")

		assert.OK(t, s.Signal(syscall.SIGTERM))
		idle.wantEOF()
		busy.send("3\r\ntwo\r\n0\r\n\r\n")
		wantReply(t, echoed, http.StatusOK, "two")
		busy.wantEOF()
		assert.Equal(t, "the exit status", s.ExitCode(), 0)
		assert.Equal(t, "standard error", s.Stderr(), "")
	}, "-loops", "2")
}
