//go:build unix

package main

import (
	"fmt"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func TestSIGTERMDrainsAndExitsWithZero(t *testing.T) {
	r := start(t, "-loops", "2")
	listening, busy := r.dial(), r.dial()
	events := listening.get("/events", 200)
	wantNext(t, events, "data: 1\n\n")
	echoed := busy.ask("POST /echo HTTP/1.1\r\nHost: site\r\nContent-Length: 8\r\n\r\none\n", 200)

	assert.OK(t, r.Signal(syscall.SIGTERM))
	assert.Equal(t, "further events", text(events), "")
	fmt.Fprint(busy, "two\n")
	assert.Equal(t, "the echo", text(echoed), "onetwo")
	listening.Close()
	busy.Close()
	assert.Equal(t, "the exit status", r.ExitCode(), 0)
	assert.Equal(t, "standard error", r.Stderr(), "")
}
