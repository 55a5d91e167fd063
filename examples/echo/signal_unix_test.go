//go:build unix

package main

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// signal sends sig, and waits until the server has stopped listening.
func (s server) signal(t *testing.T, sig os.Signal) {
	t.Helper()
	if err := s.Signal(sig); err != nil {
		t.Fatal(err)
	}
	await(t, "a refused connection", func() bool {
		conn, err := net.Dial("tcp", s.Addr)
		if err == nil {
			conn.Close()
		}
		return errors.Is(err, syscall.ECONNREFUSED)
	})
}

func (s server) wantQuietExit(t *testing.T) {
	t.Helper()
	if status := s.ExitCode(); status != 0 || s.Stderr() != "" {
		t.Errorf("status %d and %q on standard error", status, s.Stderr())
	}
}

func TestSignalLetsOpenConnectionsFinish(t *testing.T) {
	for sig, loops := range map[os.Signal]string{syscall.SIGINT: "1", syscall.SIGTERM: "2"} {
		t.Run(sig.String(), func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, s server) {
				first, second := ping(t, s.dial(t)), ping(t, s.dial(t))
				s.signal(t, sig)
				roundTrip(t, first, 1<<20)
				roundTrip(t, second, 1<<20)
				s.wantQuietExit(t)
			}, "-loops", loops)
		})
	}
}

func TestSignalEndsAServerWithoutClients(t *testing.T) {
	s := startPlain(t)
	if err := s.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	s.wantQuietExit(t)
}

func TestSecondSignalCutsOpenConnections(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s server) {
		c := ping(t, s.dial(t))
		s.signal(t, syscall.SIGTERM)
		ping(t, c)
		if err := s.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		// The grace period would cut it too, after 10 s.
		_ = c.SetDeadline(time.Now().Add(8 * time.Second))
		if _, err := io.ReadAll(c); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the connection ended with %v, want a reset", err)
		}
		s.wantQuietExit(t)
	})
}
