package sock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/fault"
)

// A Pipe carries bytes from one socket to another without copying them. The zero value is ready,
// and opens its descriptors on first use. Whatever Fill puts in must be taken out by Drain and Read.
type Pipe struct {
	ends [2]int
	open bool
}

// Fill moves up to n bytes from a socket into the empty pipe. Zero with no error means only that
// an ordinary read must find out why: splice also stops at urgent data.
func (p *Pipe) Fill(from, n int) (int, error) {
	if isBlocking(from) {
		return 0, nil
	}
	if !p.open {
		if fault.Enabled && fault.Fail(fault.Pipe, -1) != nil {
			return 0, nil
		}
		if err := unix.Pipe2(p.ends[:], unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
			return 0, nil
		}
		p.open = true
	}
	n, err := splice(fault.SpliceIn, from, p.ends[1], n)
	if errors.Is(err, ErrAgain) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return 0, nil
	}
	return n, err
}

// Drain moves up to n bytes from the pipe to a socket, and none to one that is blocking.
func (p *Pipe) Drain(to, n int) (int, error) {
	if isBlocking(to) {
		return 0, nil
	}
	return splice(fault.SpliceOut, p.ends[0], to, n)
}

// Read takes the last len(rest) bytes out of the pipe. If that fails, the pipe is discarded.
func (p *Pipe) Read(rest []byte) error {
	for len(rest) > 0 {
		n, err := Read(p.ends[0], File, rest)
		if err != nil {
			p.Close()
			return os.NewSyscallError("splice", err)
		}
		rest = rest[n:]
	}
	return nil
}

// Close returns the pipe to its zero value.
func (p *Pipe) Close() {
	if p.open {
		_, _ = unix.Close(p.ends[0]), unix.Close(p.ends[1])
		p.open = false
	}
}

func splice(call fault.Call, from, to, n int) (int, error) {
	move := func(n int) (int, error) {
		moved, err := unix.Splice(from, nil, to, nil, n, unix.SPLICE_F_NONBLOCK|unix.SPLICE_F_MOVE)
		return int(moved), err
	}
	return retry("splice", func() (int, error) {
		if fault.Enabled {
			return fault.Move(call, from, n, move)
		}
		return move(n)
	})
}

// isBlocking is checked before sendfile and splice, which have no flag to keep a socket from blocking.
// The call is raw because it never waits, and takes no pointer.
func isBlocking(fd int) bool {
	flags, _, errno := unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_GETFL, 0)
	return errno == 0 && flags&unix.O_NONBLOCK == 0
}

// SendFile sends up to n bytes of f from offset, and returns zero at the end of the file. It may
// wait for the disk. An error that matches errors.ErrUnsupported means: read and write instead.
func SendFile(fd int, f *os.File, offset int64, n int) (sent int, err error) {
	if isBlocking(fd) {
		return 0, errors.ErrUnsupported
	}
	if controlErr := control(f, func(file int) {
		sent, err = retry("sendfile", func() (int, error) {
			if fault.Enabled {
				return fault.Move(fault.SendFile, fd, n, func(n int) (int, error) { return unix.Sendfile(fd, file, &offset, n) })
			}
			return unix.Sendfile(fd, file, &offset, n)
		})
	}); controlErr != nil {
		return 0, controlErr
	}
	if errors.Is(err, unix.EINVAL) {
		return 0, errors.ErrUnsupported // sendfile does not support this pair of descriptors
	}
	return sent, err
}
