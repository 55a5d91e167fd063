package main

import (
	"strings"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestUnreadRepliesAndAnnouncedValuesTakeLittleMemory(t *testing.T) {
	const depth = 8000
	srv := proctest.Start(t)
	control, copied, referred := dial(t, srv), dial(t, srv), dial(t, srv)
	small := strings.Repeat("s", large-1)
	control.check("+OK", "SET", "s", small)
	control.check("+OK", "SET", "l", strings.Repeat("l", 1<<20))
	before := srv.Resident(t)

	copied.send(strings.Repeat("GET s\n", depth))   // 128 MB
	referred.send(strings.Repeat("GET l\n", depth)) // 8 GB
	copied.expect(bulk(small))
	referred.expect("$1048576\r\nl")
	for range 20 {
		p := dial(t, srv)
		p.send("PING\n*3\r\n" + bulk("SET") + bulk("k") + "$16777216\r\nx")
		p.expect("+PONG\r\n")
	}
	if grown := srv.Resident(t) - before; grown > 32<<20 {
		t.Errorf("the server grew by %d MiB", grown>>20)
	}
	for range depth - 1 {
		copied.expect(bulk(small))
	}
}

func TestASignalClosesClientsAndEndsTheServer(t *testing.T) {
	srv := proctest.Start(t)
	p := dial(t, srv).subscribe("c")
	assert.OK(t, srv.Signal(syscall.SIGTERM))
	p.expectLast("")
	assert.OK(t, p.Close())
	if code := srv.ExitCode(); code != 0 {
		t.Errorf("the exit status is %d", code)
	}
}
