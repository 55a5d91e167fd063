//go:build unix

package sock

import (
	"errors"
	"io"
	"os"
	"testing"

	"example.com/eddy/internal/testing/assert"

	"golang.org/x/sys/unix"
)

func TestResetIsAFailure(t *testing.T) {
	fd, peer := connectTCP(t)
	assert.OK(t, peer.SetLinger(0))
	assert.OK(t, peer.Close())
	var err error
	assert.Eventually(t, "the reset", func() bool {
		err = OS.Failure(fd, TCP)
		return err != nil
	})
	assert.ErrorIs(t, err, unix.ECONNRESET)
}

func TestUnixPeerThatClosesIsAFailureButNotOneThatHalfCloses(t *testing.T) {
	fd, peer := blockingPair(t)
	assert.OK(t, OS.CloseWrite(peer))
	assert.OK(t, OS.Failure(fd, Unix))
	assert.OK(t, OS.Close(peer))
	assert.ErrorIs(t, OS.Failure(fd, Unix), unix.EPIPE)
}

func TestOnlyThePipeEndThatWritesFails(t *testing.T) {
	for kind, want := range map[Kind]error{File: nil, WriteOnly: unix.EPIPE} {
		kept, other, err := os.Pipe()
		assert.OK(t, err)
		if kind == WriteOnly {
			kept, other = other, kept
		}
		fd := own(t, kept)
		assert.OK(t, errors.Join(OS.Failure(fd, kind), kept.Close(), other.Close()))
		assert.ErrorIs(t, OS.Failure(fd, kind), want)
	}
}

func TestUnacknowledgedCountsWhatThePeerHasNoRoomFor(t *testing.T) {
	fd, peer := connectTCP(t)
	if _, known := OS.Unacknowledged(fd); !known {
		t.Skip("the system does not count unacknowledged bytes")
	}
	total := 0
	for err, p := error(nil), make([]byte, 1<<20); err == nil; {
		var n int
		n, err = OS.Write(fd, TCP, p)
		total += n
	}
	if n, _ := OS.Unacknowledged(fd); n <= 0 || n > total {
		t.Errorf("%d of %d bytes are undelivered", n, total)
	}
	_, err := io.CopyN(io.Discard, peer, int64(total))
	assert.OK(t, err)
	assert.Eventually(t, "the acknowledgement", func() bool {
		n, known := OS.Unacknowledged(fd)
		return known && n == 0
	})
}
