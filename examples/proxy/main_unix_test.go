//go:build unix

package main

import (
	"net"
	"os"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// beginShutdown sends sig, and waits until new clients are refused.
func (r rig) beginShutdown(sig os.Signal) {
	assert.OK(r.t, r.Signal(sig))
	assert.Eventually(r.t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", r.Addr)
		if err == nil {
			_ = conn.(*net.TCPConn).SetLinger(0) // so that the proxy does not wait for it
			conn.Close()
		}
		return err != nil
	})
}

func TestShutdownLetsConnectionsFinish(t *testing.T) {
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		r := start(t, "-loops", "2")
		client, server := r.connect()
		r.beginShutdown(sig)
		pass(t, client, server, "question")
		assert.OK(t, client.CloseWrite())
		expectEOF(t, server)
		pass(t, server, client, "answer")
		assert.OK(t, server.Close())
		expectEOF(t, client)
		if status := r.ExitCode(); status != 0 {
			t.Errorf("the exit status after %v is %d", sig, status)
		}
	}
}

func TestSecondSignalResetsBothEnds(t *testing.T) {
	r := start(t)
	client, server := r.connect()
	pass(t, client, server, "unfinished")
	r.beginShutdown(syscall.SIGTERM)
	assert.OK(t, r.Signal(syscall.SIGTERM))
	expectReset(t, client)
	expectReset(t, server)
	if status := r.ExitCode(); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
}
