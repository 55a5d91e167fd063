//go:build unix

package sock

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

func readFile(fd int, p []byte) (int, error) {
	read := func() (int, error) { return unix.Read(fd, p) }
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
		err = cmp.Or(OS.Failure(fd, kind), err)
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

func (*system) SetBlocking(fd int, blocking bool) error {
	return os.NewSyscallError("fcntl", unix.SetNonblock(fd, !blocking))
}

// withoutBlocking is retry for a call that has no flag to keep it from blocking. A blocking descriptor
// is made non-blocking for the duration of the call.
func withoutBlocking(fd int, name string, call func() (int, error)) (int, error) {
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_NONBLOCK == 0 {
		// A device that refuses the mode, such as the null device of some systems, never waits.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) }()
	}
	return retry(name, call)
}

// Isolate reopens a pipe or a terminal where possible, and closes fd, to get a non-blocking open file whose
// mode nobody shares.
func (*system) Isolate(fd int, standard bool) (int, error) {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || unix.Fstat(fd, &stat) != nil {
		return fd, nil
	}
	path := reopenPath(fd, &stat, standard)
	if path == "" {
		return fd, nil
	}
	private, err := unix.Open(path, flags&unix.O_ACCMODE|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fd, nil
	}
	_, err = unix.FcntlInt(uintptr(private), unix.F_SETFL, flags|unix.O_NONBLOCK)
	// A named pipe that is opened after its writer has left does not report that as a hang-up.
	if err != nil || pollNow(fd, unix.POLLIN)&unix.POLLHUP != 0 {
		_ = unix.Close(private)
		return fd, nil
	}
	_ = unix.Close(fd)
	return private, nil
}

// reopenPath returns a path that opens the same pipe or terminal as fd, or "". There is none for the
// master side of a pseudo-terminal, whose path makes a new one. Other devices are left alone
// unless they are standard files, since closing their open file would give up a lock on it.
func reopenPath(fd int, stat *unix.Stat_t, standard bool) string {
	const firstPTS, lastPTS = 136, 143 // the major numbers of /dev/pts/N on Linux
	device := stat.Mode&unix.S_IFMT == unix.S_IFCHR
	if device && standard {
		if path := terminalPath(stat); path != "" {
			return path
		}
	}
	major := unix.Major(uint64(stat.Rdev)) //nolint:unconvert,nolintlint // its type differs among systems
	if runtime.GOOS == "linux" && (stat.Mode&unix.S_IFMT == unix.S_IFIFO || device && firstPTS <= major && major <= lastPTS) {
		return "/proc/self/fd/" + strconv.Itoa(fd)
	}
	return ""
}

// terminalPath searches the usual places, as ttyname does. It skips /dev/tty and /dev/tty0,
// which stand for whichever terminal is current.
func terminalPath(want *unix.Stat_t) string {
	for _, pattern := range [...]string{"/dev/pts/[0-9]*", "/dev/tty[^0]*"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			var stat unix.Stat_t
			if unix.Stat(path, &stat) == nil && stat.Dev == want.Dev && stat.Ino == want.Ino && stat.Rdev == want.Rdev {
				return path
			}
		}
	}
	return ""
}
