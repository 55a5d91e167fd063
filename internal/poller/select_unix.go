//go:build unix

package poller

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const selectLimit = len(unix.FdSet{}.Bits) * unix.NFDBITS

// selector is the backend on select. The call overwrites its sets, so it is given copies.
type selector struct {
	wakePipe
	read, write unix.FdSet
	gens        table[uint32]
	end         int // above every descriptor in the sets

	readable, writable unix.FdSet
	events             []Event
}

func openSelect() (Backend, error) {
	wake, err := openWakePipe()
	if err != nil {
		return nil, err
	}
	if wake.readFD >= selectLimit {
		return nil, errors.Join(errBeyondSelect, wake.Close())
	}
	p := &selector{wakePipe: wake, end: wake.readFD + 1}
	p.read.Set(wake.readFD)
	return p, nil
}

var errBeyondSelect = fmt.Errorf("select takes only descriptors below %d: %w", selectLimit, errors.ErrUnsupported)

func (p *selector) Add(fd int, gen uint32, interest Events) error {
	switch {
	case p.owns(fd) || !isOpen(fd):
		return os.NewSyscallError("select", unix.EBADF)
	case fd >= selectLimit:
		return errBeyondSelect
	}
	p.read.Clear(fd)
	p.write.Clear(fd)
	if interest&Read != 0 {
		p.read.Set(fd)
	}
	if interest&Write != 0 {
		p.write.Set(fd)
	}
	p.gens.set(fd, gen)
	p.end = max(p.end, fd+1)
	return nil
}

func (p *selector) Modify(fd int, gen uint32, interest Events) error { return p.Add(fd, gen, interest) }

func (p *selector) Remove(fd int) {
	if fd >= p.end || p.owns(fd) {
		return
	}
	p.read.Clear(fd)
	p.write.Clear(fd)
	for !p.holds(p.end - 1) {
		p.end--
	}
}

func (p *selector) holds(fd int) bool { return p.read.IsSet(fd) || p.write.IsSet(fd) }

func (p *selector) Wait(deadline int64) ([]Event, error) {
	p.readable, p.writable, p.events = p.read, p.write, p.events[:0]
	timeout := unix.NsecToTimeval(int64(timeUntil(deadline, time.Microsecond)))
	switch n, err := unix.Select(p.end, &p.readable, &p.writable, nil, &timeout); {
	case errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) || err == nil && n == 0:
		return nil, nil
	case errors.Is(err, unix.EBADF) && isOpen(p.readFD):
		return p.findClosed(), nil
	case err != nil:
		return nil, os.NewSyscallError("select", err)
	}
	for fd := range p.end {
		var ready Events
		if p.readable.IsSet(fd) {
			ready |= Read
		}
		if p.writable.IsSet(fd) {
			ready |= Write
		}
		if ready != 0 && fd == p.readFD {
			p.drain()
		} else if ready != 0 {
			p.events = append(p.events, Event{fd, p.gens[fd], ready})
		}
	}
	return p.events, nil
}

// findClosed looks for the cause of EBADF, which select does not name. There may be none left, if
// the number is in use again.
func (p *selector) findClosed() []Event {
	for fd := range p.end {
		if fd != p.readFD && p.holds(fd) && !isOpen(fd) {
			p.events = append(p.events, Event{fd, p.gens[fd], Invalid})
		}
	}
	return p.events
}
