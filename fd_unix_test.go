//go:build unix

package eddy_test

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func init() {
	fdKinds["pipe"] = func(t testing.TB) fdPair {
		r, w, err := os.Pipe()
		assert.OK(t, err)
		return pairOf(t, r, w)
	}
	fdKinds["blocking pipe"] = func(t testing.TB) fdPair {
		var ends [2]int
		assert.OK(t, unix.Pipe(ends[:]))
		return blockingFDs(t, ends)
	}
	fdKinds["blocking socket"] = func(t testing.TB) fdPair {
		return blockingFDs(t, assert.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)))
	}
}

func blockingFDs(t testing.TB, ends [2]int) fdPair {
	return pairOf(t, os.NewFile(uintptr(ends[0]), "reader"), os.NewFile(uintptr(ends[1]), "writer"))
}

func TestFDLeavesTheBlockingModeAsItWas(t *testing.T) {
	forEachFDKind(t, func(t *testing.T, p fdPair) {
		for fd, call := range map[eddy.FD]func([]byte) (int, error){p.reader: p.reader.Read, p.writer: p.writer.Write} {
			mode := func() int { return assert.Must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)) & unix.O_NONBLOCK }
			before := mode()
			_, _ = call(make([]byte, 1)) // a read may find a byte or not
			assert.Equal(t, "the mode", mode(), before)
		}
	})
}

func TestFDLeavesDatagramsAloneForAnEmptySlice(t *testing.T) {
	p := blockingFDs(t, assert.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)))
	assert.Must(p.writer.Write(nil))
	assert.Must(p.writer.Write([]byte("first")))
	assert.Must(p.reader.Read(nil))
	assert.Equal(t, "the datagram", assert.Must(awaitRead(t, p.reader)), "first")
}

// Package os would end the process here.
func TestFDSurvivesABrokenPipeAsStandardError(t *testing.T) {
	p := fdKinds["blocking pipe"](t)
	assert.OK(t, p.closeReader())
	saved := assert.Must(unix.Dup(unix.Stderr))
	assert.OK(t, unix.Dup2(int(p.writer), unix.Stderr))
	_, err := fmt.Fprint(eddy.FD(unix.Stderr), "lost")
	assert.OK(t, errors.Join(unix.Dup2(saved, unix.Stderr), unix.Close(saved)))
	assert.ErrorIs(t, err, syscall.EPIPE)
}
