//go:build unix

package sock

import (
	"os"

	"golang.org/x/sys/unix"
)

var errNoReader = os.NewSyscallError("write", unix.EPIPE)

// Failure returns why nothing can be written to fd any more, or nil. It moves no bytes and does not
// block. A socket tells of an error only once, to this call or to another.
//
// A TCP socket fails only by a reset or a timeout. A Unix socket that has been shut down for writing
// may look as if its peer had closed.
func Failure(fd int, kind Kind) error {
	if kind.IsSocket() {
		return socketFailure(fd, kind)
	}
	// A pipe's reading end hangs up too, but that is its end of file.
	if pollNow(fd, unix.POLLOUT)&(unix.POLLERR|unix.POLLHUP) != 0 && (kind == WriteOnly || isDevice(fd)) {
		return errNoReader
	}
	return nil
}

// pollNow returns which of the events fd is ready for, with any error or hang-up.
func pollNow(fd int, events int16) int16 {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: events}}
	_, _ = retry("poll", func() (int, error) { return unix.Poll(fds[:], 0) })
	return fds[0].Revents
}
