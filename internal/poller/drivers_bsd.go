//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package poller

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Drivers lists this system's backends, best first.
var Drivers = []Driver{
	{"kqueue", EdgeTriggering | ConstantTime | Embeddable, openKqueue},
	{"poll", 0, openPoll},
	{"select", 0, openSelect},
}

const pollPeerClosed = 0

// realKqueue makes the calls. The widths of a kevent's fields differ from system to system.
type realKqueue struct {
	fd  int
	raw [kqueueBatch]unix.Kevent_t
}

func openKqueue() (Backend, error) {
	fd, err := unix.Kqueue() // no child inherits it
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	unix.CloseOnExec(fd)
	return newKqueue(&realKqueue{fd: fd})
}

func (k *realKqueue) descriptor() int { return k.fd }

func (k *realKqueue) close() error { return unix.Close(k.fd) }

func (k *realKqueue) change(fd int, filter Events, action keventAction) error {
	mode := unix.EVFILT_READ
	if filter == Write {
		mode = unix.EVFILT_WRITE
	}
	flags := [...]int{keventAdd: unix.EV_ADD, keventAddClear: unix.EV_ADD | unix.EV_CLEAR, keventDelete: unix.EV_DELETE}
	k.raw[0] = unix.Kevent_t{}
	unix.SetKevent(&k.raw[0], fd, mode, flags[action])
	_, err := unix.Kevent(k.fd, k.raw[:1], nil, nil)
	return err
}

func (k *realKqueue) wait(into []kevent, timeout time.Duration) (int, error) {
	spec := unix.NsecToTimespec(int64(timeout))
	n, err := unix.Kevent(k.fd, nil, k.raw[:len(into)], &spec)
	for i := 0; i < n && err == nil; i++ {
		raw := &k.raw[i]
		e := kevent{fd: int(raw.Ident), filter: Read, eof: raw.Flags&unix.EV_EOF != 0}
		if raw.Filter == unix.EVFILT_WRITE {
			e.filter = Write
		}
		e.failed = raw.Flags&unix.EV_ERROR != 0 || e.eof && raw.Fflags != 0
		into[i] = e
	}
	return n, err
}
