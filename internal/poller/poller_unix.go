//go:build unix

package poller

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A wakePipe is a self-pipe, the only way to interrupt a wait that every Unix has.
type wakePipe struct{ readFD, writeFD int }

func openWakePipe() (wakePipe, error) {
	syscall.ForkLock.RLock() // macOS has no pipe2
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return wakePipe{}, os.NewSyscallError("pipe", err)
	}
	w := wakePipe{ends[0], ends[1]}
	for _, fd := range ends {
		unix.CloseOnExec(fd)
		if err := unix.SetNonblock(fd, true); err != nil {
			return wakePipe{}, errors.Join(os.NewSyscallError("fcntl", err), w.Close())
		}
	}
	return w, nil
}

// Wake writes one byte to the pipe. That fails only if the pipe is full, and so readable already.
func (w wakePipe) Wake() { _, _ = unix.Write(w.writeFD, []byte{0}) }

func (w wakePipe) drain() {
	var buf [512]byte
	for n := len(buf); n == len(buf); {
		n, _ = unix.Read(w.readFD, buf[:])
	}
}

func (w wakePipe) owns(fd int) bool { return fd == w.readFD || fd == w.writeFD }

func (w wakePipe) Close() error { return errors.Join(unix.Close(w.readFD), unix.Close(w.writeFD)) }

func isOpen(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil
}

// unwatchableError returns the error for an open descriptor that the kernel will not watch. On macOS,
// kqueue and poll refuse devices such as /dev/null, which never blocks, and /dev/tty, which does.
func unwatchableError(backend string, fd int) error {
	if _, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ); err == nil {
		return selectOnlyError(backend, "terminal")
	}
	return ErrAlwaysReady
}

func selectOnlyError(backend, what string) error {
	return fmt.Errorf("%s cannot watch this %s, though select can: %w", backend, what, errors.ErrUnsupported)
}
