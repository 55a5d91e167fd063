//go:build unix

package sock

import (
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
)

// failFirst returns a call that fails so many times with errno, as it would on another system, and then
// is made.
func failFirst(times int, errno unix.Errno, call func() (int, error)) func() (int, error) {
	return func() (int, error) {
		if times == 0 {
			return call()
		}
		times--
		return -1, errno
	}
}

func TestInterruptedCallIsRepeated(t *testing.T) {
	n, err := retry("read", failFirst(3, unix.EINTR, func() (int, error) { return 7, nil }))
	assert.OK(t, err)
	assert.Equal(t, "the count", n, 7)
	_, err = retry("read", failFirst(3, unix.EINTR, func() (int, error) { return -1, unix.EAGAIN }))
	assert.ErrorIs(t, err, ErrAgain)
}

func TestSendOutlastsAPassingEPROTOTYPEButNotALastingOne(t *testing.T) {
	fd, peer := blockingPair(t)
	assert.OK(t, OS.Close(peer))
	for times, want := range map[int]error{2: unix.EPIPE, 1000: unix.EPROTOTYPE} {
		_, err := retrySend(fd, failFirst(times, unix.EPROTOTYPE, func() (int, error) { return unix.Write(fd, []byte{0}) }))
		assert.ErrorIs(t, err, want)
	}
}

func TestENOTCONNIsNoFailureOnceAUnixPeerHasClosed(t *testing.T) {
	tcp, _ := connectTCP(t)
	assert.ErrorIs(t, shutdownResult(tcp, unix.ENOTCONN), unix.ENOTCONN)
	fd, peer := blockingPair(t)
	assert.ErrorIs(t, shutdownResult(fd, unix.ENOTCONN), unix.ENOTCONN)
	assert.OK(t, OS.Close(peer))
	assert.OK(t, shutdownResult(fd, unix.ENOTCONN))
}

func TestRefusedCountIsUnknown(t *testing.T) {
	if _, known := OS.Unacknowledged(-1); known {
		t.Error("the count is known")
	}
}
