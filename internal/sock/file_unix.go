//go:build unix

package sock

import (
	"cmp"
	"errors"
	"io"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

func readFile(fd int, p []byte) (int, error) {
	read := func() (int, error) {
		if fault.Enabled {
			return fault.Move(fault.ReadFile, fd, len(p), func(n int) (int, error) { return unix.Read(fd, p[:n]) })
		}
		return unix.Read(fd, p)
	}
	n, err := withoutBlocking(fd, "read", read)
	if err == nil && n == 0 && isPipe(fd) {
		// A named pipe also reads as empty before its first writer, but is not ready then.
		if !isReadable(fd) {
			return 0, ErrAgain
		}
		n, err = withoutBlocking(fd, "read", read) // that writer may have just come
	}
	if err == nil && n == 0 || errors.Is(err, unix.EIO) && isDevice(fd) {
		return 0, io.EOF // EIO is how Linux says that a pseudo-terminal's other side has closed
	}
	return n, err
}

// writeFile makes a call that writes. A full terminal whose other side has closed says that it would
// block, though it will never have room.
func writeFile(fd int, kind Kind, write func() (int, error)) (int, error) {
	n, err := withoutBlocking(fd, "write", write)
	if errors.Is(err, ErrAgain) {
		err = cmp.Or(Failure(fd, kind), err)
	}
	return n, err
}

func isReadable(fd int) bool {
	if runtime.GOOS != "darwin" {
		return pollNow(fd, unix.POLLIN) != 0
	}
	// Only select sees the end of a named pipe there.
	var set unix.FdSet
	if fd >= 32*len(set.Bits) {
		return true
	}
	n, err := retry("select", func() (int, error) {
		set.Set(fd)
		return unix.Select(fd+1, &set, nil, nil, new(unix.Timeval))
	})
	return n > 0 || err != nil
}

func isPipe(fd int) bool   { return fileType(fd) == unix.S_IFIFO }
func isDevice(fd int) bool { return fileType(fd) == unix.S_IFCHR }

func fileType(fd int) int {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return int(stat.Mode & unix.S_IFMT)
}
