//go:build faults && unix

package sock

import (
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
	"example.com/eddy/internal/testing/assert"
)

// answer has the next so many calls of one kind fail, as they would on another system.
func answer(t *testing.T, call fault.Call, errno syscall.Errno, times int) {
	old := fault.Inject
	t.Cleanup(func() { fault.Inject = old })
	fault.Inject = func(c fault.Call, _, n int) (int, syscall.Errno) {
		if c != call || times == 0 {
			return n, 0
		}
		times--
		return 0, errno
	}
}

func TestSendOutlastsAPassingEPROTOTYPEButNotALastingOne(t *testing.T) {
	fd, peer := blockingPair(t)
	assert.OK(t, Close(peer))
	for times, want := range map[int]error{2: unix.EPIPE, 1000: unix.EPROTOTYPE} {
		answer(t, fault.Write, unix.EPROTOTYPE, times)
		_, err := send(fd, [][]byte{{0}})
		assert.ErrorIs(t, err, want)
	}
}

func TestENOTCONNIsNoFailureOnceAUnixPeerHasClosed(t *testing.T) {
	answer(t, fault.Shutdown, unix.ENOTCONN, 3)
	tcp, _ := connectTCP(t)
	assert.ErrorIs(t, CloseWrite(tcp), unix.ENOTCONN)
	fd, peer := blockingPair(t)
	assert.ErrorIs(t, CloseWrite(fd), unix.ENOTCONN)
	assert.OK(t, Close(peer))
	assert.OK(t, CloseWrite(fd))
}

func TestRefusedCountIsUnknown(t *testing.T) {
	answer(t, fault.Undelivered, unix.ENOTTY, 1)
	fd, _ := connectTCP(t)
	if _, known := Undelivered(fd); known {
		t.Error("the count is known")
	}
}
