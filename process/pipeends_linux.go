package process

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/sock"
	"example.com/eddy/stream"
)

// newPipeEnds returns a pipe whose first end goes in direction d. Unlike os.Pipe, it registers neither with
// the runtime's poller.
func newPipeEnds(d stream.Direction) (ours io.Closer, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	kind := sock.File
	if d == stream.Writing {
		kind, ends[0], ends[1] = sock.WriteOnly, ends[1], ends[0]
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK) // a stream copes with either mode
	return sock.PipeEnd{FD: ends[0], Kind: kind}, os.NewFile(uintptr(ends[1]), "pipe"), nil
}

// enlargePipe lets the child go on between the loop's reads or writes, each of which by default empties or
// fills the pipe. If the kernel refuses, the pipe works as it is.
func enlargePipe(end *os.File) {
	if raw, err := end.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 256<<10) })
	}
}
