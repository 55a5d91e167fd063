//go:build unix

package sock

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// SetBlocking changes fd and all its duplicates.
func SetBlocking(fd int, blocking bool) error {
	return os.NewSyscallError("fcntl", unix.SetNonblock(fd, !blocking))
}

// withoutBlocking is retry for a call that has no flag to keep it from blocking. A descriptor that is
// blocking is non-blocking for the length of the call.
func withoutBlocking(fd int, name string, call func() (int, error)) (int, error) {
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_NONBLOCK == 0 {
		// A device that refuses the mode, such as the null device of some systems, never waits.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) }()
	}
	return retry(name, call)
}

// Isolate readies an adopted descriptor for Read and Write, and returns the one to use from then on.
// If it can open a pipe or a terminal again, that is a non-blocking open file whose mode nobody
// shares, and fd is closed. Standard says that fd is a duplicate of a standard file.
func Isolate(fd int, standard bool) (int, error) {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || unix.Fstat(fd, &stat) != nil {
		return fd, nil
	}
	path := pathTo(fd, &stat, standard)
	if path == "" {
		return fd, nil
	}
	private, err := unix.Open(path, flags&unix.O_ACCMODE|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fd, nil
	}
	// A named pipe that is opened after its writer has left does not report that as a hang-up.
	if _, err = unix.FcntlInt(uintptr(private), unix.F_SETFL, flags|unix.O_NONBLOCK); err != nil ||
		pollNow(fd, unix.POLLIN)&unix.POLLHUP != 0 {
		_ = unix.Close(private)
		return fd, nil
	}
	_ = unix.Close(fd)
	return private, nil
}

// pathTo returns a path that opens the same pipe or terminal as fd, or "". There is none for the
// emulator's side of a pseudo-terminal, whose path makes a new one. Other devices are left alone
// unless they are standard files, since closing their open file would give up a lock on it.
func pathTo(fd int, stat *unix.Stat_t, standard bool) string {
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

// terminalPath searches the usual places, as ttyname does. It passes over /dev/tty and /dev/tty0,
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
