//go:build unix && !solaris

package poller

import (
	"errors"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const kqueueBatch = 512

// keventCalls is the kernel's side of a kqueue, in terms that are the same on every BSD.
type keventCalls interface {
	descriptor() int
	change(fd int, filter Events, action keventAction) error // the filter is Read or Write
	wait(into []kevent, timeout time.Duration) (int, error)
	close() error
}

type keventAction uint8

const (
	keventAdd      keventAction = iota // EV_ADD
	keventAddClear                     // EV_ADD | EV_CLEAR
	keventDelete                       // EV_DELETE
)

type kevent struct {
	fd     int
	filter Events
	eof    bool // EV_EOF
	failed bool // EV_ERROR, or a socket's error beside EV_EOF
}

// kqueue makes each change in a call of its own, so that its error comes straight back.
//
// Closing a descriptor removes its kevents even if a duplicate lives on. So no report is ever for an
// older file, and generations can stay in a table. The kevent field that could carry them is a pointer.
type kqueue struct {
	wakePipe
	kernel     keventCalls
	registered table[knotes]
	raw        [kqueueBatch]kevent
	events     [kqueueBatch]Event
}

type knotes struct {
	gen      uint32
	interest Events
	pipe     bool
}

// newKqueue takes over kernel, even if it fails.
func newKqueue(kernel keventCalls) (Backend, error) {
	wake, err := openWakePipe()
	if err != nil {
		return nil, errors.Join(err, kernel.close())
	}
	p := &kqueue{wakePipe: wake, kernel: kernel}
	if err := kernel.change(wake.readFD, Read, keventAdd); err != nil {
		return nil, errors.Join(os.NewSyscallError("kevent", err), p.Close())
	}
	return p, nil
}

func (p *kqueue) Close() error { return errors.Join(p.kernel.close(), p.wakePipe.Close()) }

func (p *kqueue) Descriptor() int { return p.kernel.descriptor() }

func (p *kqueue) Add(fd int, gen uint32, interest Events) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || p.owns(fd) || fd == p.Descriptor() {
		return os.NewSyscallError("kevent", unix.EBADF)
	}
	kind := stat.Mode & unix.S_IFMT
	switch {
	case kind == unix.S_IFREG || kind == unix.S_IFDIR:
		p.Remove(fd)
		return ErrAlwaysReady // a kqueue would report nothing at the end of the file
	case kind == unix.S_IFIFO && stat.Dev != 0 && runtime.GOOS == "darwin":
		return selectOnlyError("kqueue", "named pipe") // it misses the last writer's close
	}
	old := p.registered.get(fd)
	if (old.interest^interest)&Edge != 0 {
		p.Remove(fd) // adding again would not change EV_CLEAR
		old = knotes{}
	}
	err := p.add(fd, interest)
	switch {
	case err == nil:
		p.delete(fd, old.interest&^interest)
		p.registered.set(fd, knotes{gen, interest, kind == unix.S_IFIFO})
		return nil
	case kind == unix.S_IFIFO && !errors.Is(err, unix.ENOMEM):
		err = ErrAlwaysReady // the other end has closed, for which each BSD has an errno of its own
	case kind == unix.S_IFCHR && !errors.Is(err, unix.ENOMEM):
		err = unwatchableError("kqueue", fd)
	default:
		err = os.NewSyscallError("kevent", err)
	}
	p.delete(fd, interest&^old.interest)
	if errors.Is(err, ErrAlwaysReady) {
		p.Remove(fd)
	}
	return err
}

func (p *kqueue) Modify(fd int, gen uint32, interest Events) error { return p.Add(fd, gen, interest) }

func (p *kqueue) Remove(fd int) {
	if old := p.registered.get(fd); old.interest != 0 {
		p.delete(fd, old.interest)
		p.registered.set(fd, knotes{})
	}
}

func (p *kqueue) add(fd int, interest Events) error {
	action := keventAdd
	if interest&Edge != 0 {
		action = keventAddClear
	}
	for _, filter := range [...]Events{Read, Write} {
		if interest&filter != 0 {
			// After an interruption the change has been made.
			if err := p.kernel.change(fd, filter, action); err != nil && !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	}
	return nil
}

func (p *kqueue) delete(fd int, filters Events) {
	for _, filter := range [...]Events{Read, Write} {
		if filters&filter != 0 {
			_ = p.kernel.change(fd, filter, keventDelete) // fails if a close has removed it already
		}
	}
}

func (p *kqueue) Wait(deadline int64) ([]Event, error) {
	n, err := p.kernel.wait(p.raw[:], timeUntil(deadline, time.Microsecond))
	if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ETIMEDOUT) { // Go's runtime has seen ETIMEDOUT here
		return nil, nil
	} else if err != nil {
		return nil, os.NewSyscallError("kevent", err)
	}
	events := p.events[:0]
	for _, e := range p.raw[:n] {
		if e.fd == p.readFD {
			p.drain()
			continue
		}
		registered, ready := p.registered.get(e.fd), e.filter
		// On a socket, the read filter's end of file is only a half-close. On a pipe, some systems
		// have no other way to tell a writer that its reader has gone.
		if e.failed || e.eof && (e.filter == Write || registered.pipe) {
			ready = Broken
		}
		events = append(events, Event{e.fd, registered.gen, ready})
	}
	return events, nil
}
