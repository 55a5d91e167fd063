//go:build solaris || linux

package poller

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const portBatch = 512

// portCalls is the kernel's side of an event port, for descriptors only.
type portCalls interface {
	descriptor() int
	associate(fd int, bits int16, user uint32) error
	dissociate(fd int) error
	getn(into []portEvent, timeout time.Duration) (int, error) // waits for one
	close() error
}

// portEvent has the layout of port_event_t.
type portEvent struct {
	bits   int32
	source uint16
	_      uint16
	fd     uintptr
	user   uintptr
}

// port is the backend on event ports. Retrieving an event ends its association, so each is renewed
// before the next wait, unless the caller has replaced or removed it by then.
type port struct {
	wakePipe
	kernel     portCalls
	registered table[association]
	fired      []int   // since the last renewal
	lost       []Event // associations that could not be renewed
	raw        [portBatch]portEvent
	events     []Event
}

type association struct {
	gen   uint32
	bits  int16 // zero for none
	fired bool
}

// newPort takes over kernel, even if it fails.
func newPort(kernel portCalls) (Backend, error) {
	wake, err := openWakePipe()
	if err != nil {
		return nil, errors.Join(err, kernel.close())
	}
	p := &port{wakePipe: wake, kernel: kernel}
	if err := p.associate(wake.readFD, 0, unix.POLLIN); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *port) Close() error { return errors.Join(p.kernel.close(), p.wakePipe.Close()) }

func (p *port) Descriptor() int {
	p.renew()
	if len(p.lost) > 0 {
		p.Wake()
	}
	return p.kernel.descriptor()
}

func (p *port) Add(fd int, gen uint32, interest Events) error {
	if p.owns(fd) || fd == p.kernel.descriptor() {
		return os.NewSyscallError("port_associate", unix.EBADF)
	}
	return p.associate(fd, gen, pollBits(interest))
}

func (p *port) Modify(fd int, gen uint32, interest Events) error { return p.Add(fd, gen, interest) }

func (p *port) associate(fd int, gen uint32, bits int16) error {
	err := p.kernel.associate(fd, bits, gen)
	if errors.Is(err, unix.EBADFD) {
		err = unix.EBADF // from the kernel, EBADF would mean that the port is bad
	}
	if err == nil {
		p.registered.set(fd, association{gen: gen, bits: bits})
	}
	return os.NewSyscallError("port_associate", err)
}

func (p *port) Remove(fd int) {
	if registered := p.registered.get(fd); registered.bits != 0 && !p.owns(fd) {
		if !registered.fired {
			_ = p.kernel.dissociate(fd) // fails if a close has ended the association already
		}
		p.registered.set(fd, association{})
	}
}

func (p *port) renew() {
	for _, fd := range p.fired {
		a := p.registered[fd]
		if !a.fired {
			continue
		}
		if err := p.associate(fd, a.gen, a.bits); err != nil {
			p.lost = append(p.lost, Event{fd, a.gen, Invalid})
		}
	}
	p.fired = p.fired[:0]
}

func (p *port) Wait(deadline int64) ([]Event, error) {
	p.renew()
	p.events, p.lost = append(p.events[:0], p.lost...), p.lost[:0]
	if len(p.events) > 0 {
		deadline = NoWait
	}
	// A call that times out or is interrupted may have retrieved events all the same, or may not have
	// written the count. The first event's source, which is never zero, tells which.
	p.raw[0].source = 0
	n, err := p.kernel.getn(p.raw[:], timeUntil(deadline, time.Microsecond))
	if err != nil && !errors.Is(err, unix.ETIME) && !errors.Is(err, unix.EINTR) {
		return nil, os.NewSyscallError("port_getn", err)
	}
	for i := 0; i < n && p.raw[0].source != 0; i++ {
		e := &p.raw[i]
		fd := int(e.fd)
		p.registered[fd].fired, p.fired = p.registered[fd].bits != 0, append(p.fired, fd)
		if fd == p.readFD {
			p.drain()
		} else {
			p.events = append(p.events, Event{fd, uint32(e.user), pollEvents(int16(e.bits))})
		}
	}
	return p.events, nil
}
