//go:build unix

package sock

import (
	"errors"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func TestResetIsAFailure(t *testing.T) {
	fd, peer := connectTCP(t)
	must(t, peer.SetLinger(0))
	must(t, peer.Close())
	var err error
	eventually(t, "the reset", func() bool {
		err = Failure(fd, TCP)
		return err != nil
	})
	wantError(t, err, unix.ECONNRESET)
}

func TestUnixPeerThatClosesIsAFailureButNotOneThatHalfCloses(t *testing.T) {
	fd, peer := blockingPair(t)
	must(t, CloseWrite(peer))
	must(t, Failure(fd, Unix))
	must(t, Close(peer))
	wantError(t, Failure(fd, Unix), unix.EPIPE)
}

func TestOnlyThePipeEndThatWritesFails(t *testing.T) {
	for kind, want := range map[Kind]error{File: nil, WriteOnly: unix.EPIPE} {
		kept, other, err := os.Pipe()
		must(t, err)
		if kind == WriteOnly {
			kept, other = other, kept
		}
		fd := own(t, kept)
		must(t, errors.Join(Failure(fd, kind), kept.Close(), other.Close()))
		wantError(t, Failure(fd, kind), want)
	}
}

func TestUndeliveredCountsWhatThePeerHasNoRoomFor(t *testing.T) {
	fd, peer := connectTCP(t)
	if _, known := Undelivered(fd); !known {
		t.Skip("the system does not count unacknowledged bytes")
	}
	total := 0
	for err, p := error(nil), make([]byte, 1<<20); err == nil; {
		var n int
		n, err = Write(fd, TCP, p)
		total += n
	}
	if n, _ := Undelivered(fd); n <= 0 || n > total {
		t.Errorf("%d of %d bytes are undelivered", n, total)
	}
	_, err := io.CopyN(io.Discard, peer, int64(total))
	must(t, err)
	eventually(t, "the acknowledgement", func() bool {
		n, known := Undelivered(fd)
		return known && n == 0
	})
}
