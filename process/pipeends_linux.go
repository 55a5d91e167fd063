package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlargePipe lets the writer go on while the loop handles a read, which by default takes all that a pipe
// holds. If the kernel refuses, the pipe works as it is.
func enlargePipe(end *os.File) {
	if raw, err := end.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 256<<10) })
	}
}
