package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// wantIdle checks that the server comes to use under a twentieth of a core. A loop that spins gets
// more than that even on a busy machine, and a slow machine only takes longer to settle.
func (s server) wantIdle(t *testing.T) {
	t.Helper()
	const window = 300 * time.Millisecond
	var used time.Duration
	for range 10 {
		before := s.CPU(t)
		time.Sleep(window)
		if used = s.CPU(t) - before; used < window/20 {
			return
		}
	}
	t.Errorf("the server still uses %v of CPU in %v", used, window)
}

func TestIdleServerRests(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s server) {
		ping(t, s.dial(t))
		s.dial(t) // never says a word
		s.wantIdle(t)
	}, "-spin", "50us")
}

// writeUntilFull writes to c until the server takes no more, and returns how much it took.
func writeUntilFull(t *testing.T, c client) (sent int64) {
	t.Helper()
	block := make([]byte, 64<<10)
	for sent < 256<<20 {
		_ = c.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
		n, err := c.Write(block)
		if sent += int64(n); errors.Is(err, os.ErrDeadlineExceeded) {
			return sent
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Fatalf("the server took %d bytes from a client that does not read", sent)
	return 0
}

func TestMemoryStaysFlatWhenAClientNeverReads(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s server) {
		roundTrip(t, s.dial(t), 4<<20) // pages in the code, and warms the pools
		before := s.Resident(t)
		deaf := ping(t, s.dial(t))
		sent := writeUntilFull(t, deaf)
		s.wantIdle(t)
		if growth := s.Resident(t) - before; growth > 16<<20 {
			t.Errorf("memory grew by %d bytes", growth)
		}
		ping(t, s.dial(t))

		if s.tls == nil { // a TLS write that timed out has left half a record
			_ = deaf.CloseWrite()
			if n, err := io.Copy(io.Discard, deaf); n != sent || err != nil {
				t.Errorf("%d of %d bytes came back, and %v", n, sent, err)
			}
		}
	})
}

func TestRunningOutOfDescriptorsPausesAccepting(t *testing.T) {
	const limit = 32
	s := startPlain(t)
	early := ping(t, s.dial(t))
	if err := unix.Prlimit(s.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil); err != nil {
		t.Fatal(err)
	}
	var crowd []client
	for range 2 * limit {
		crowd = append(crowd, s.dial(t))
	}
	await(t, "a complaint", func() bool { return strings.Contains(s.Stderr(), "too many open files") })
	s.wantIdle(t)
	if ping(t, early); strings.Count(s.Stderr(), "\n") != 1 {
		t.Errorf("the server complained more than once:\n%s", s.Stderr())
	}
	for _, c := range crowd { // each that leaves makes room for one that waited
		roundTrip(t, c, 100)
	}
}
