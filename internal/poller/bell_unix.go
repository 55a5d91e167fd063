//go:build unix

package poller

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A bell is a pipe to oneself: the one way to end a wait that every Unix has.
type bell struct{ ear, rope int }

func openBell() (bell, error) {
	syscall.ForkLock.RLock() // macOS has no pipe2
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return bell{}, os.NewSyscallError("pipe", err)
	}
	b := bell{ends[0], ends[1]}
	for _, fd := range ends {
		unix.CloseOnExec(fd)
		if err := unix.SetNonblock(fd, true); err != nil {
			return bell{}, errors.Join(os.NewSyscallError("fcntl", err), b.close())
		}
	}
	return b, nil
}

// Wake makes the ear readable. It fails only if the pipe is full, which does as well.
func (b bell) Wake() { _, _ = unix.Write(b.rope, []byte{0}) }

func (b bell) silence() {
	var rings [512]byte
	for n := len(rings); n == len(rings); {
		n, _ = unix.Read(b.ear, rings[:])
	}
}

func (b bell) owns(fd int) bool { return fd == b.ear || fd == b.rope }

func (b bell) close() error { return errors.Join(unix.Close(b.ear), unix.Close(b.rope)) }

func isOpen(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil
}
