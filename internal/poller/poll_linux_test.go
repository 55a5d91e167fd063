package poller

import (
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
)

// pollAsOnMacOS gives the answers of a poll that is built on kqueue's filters: the end of the input
// is a hang-up if reading was asked for, and a hang-up hides writability.
func pollAsOnMacOS(fds []unix.PollFd, millis int) (int, error) {
	asked := make([]unix.PollFd, len(fds))
	for i, entry := range fds {
		if asked[i] = entry; entry.Events&unix.POLLIN != 0 {
			asked[i].Events |= unix.POLLRDHUP
		}
	}
	n, err := unix.Poll(asked, millis)
	for i, answer := range asked {
		if fds[i].Revents = answer.Revents; answer.Revents&(unix.POLLRDHUP|unix.POLLHUP|unix.POLLERR) != 0 {
			fds[i].Revents = unix.POLLHUP | answer.Events&unix.POLLIN
		}
	}
	return n, err
}

func TestHalfCloseThatPollCallsAHangUpDoesNotWakeTheWriter(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		p, ok := r.Backend.(*poll)
		if !ok {
			return
		}
		p.call = pollAsOnMacOS
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1, Read|Write))
		assert.OK(r, sock.OS.CloseWrite(b))
		r.expect(a, 1, Read|Write)
		r.fill(a)
		if r.expect(a, 1, Read)&Write != 0 {
			r.Fatal("a full socket is writable")
		}
		assert.OK(r, r.Modify(a, 2, Write))
		r.sleeps()
		assert.OK(r, r.Modify(a, 3, Read|Write))
		sock.OS.ResetOnClose(b)
		r.close(b)
		r.expect(a, 3, Read|Write)
	})
}
