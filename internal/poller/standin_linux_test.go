package poller

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// standInKqueue has one set for each filter.
type standInKqueue struct {
	epollSim
	serial          uint32
	refusesTerminal bool // as macOS does with /dev/tty
}

func openStandInKqueue() (Backend, error) {
	k := new(standInKqueue)
	if err := k.open(); err != nil {
		return nil, err
	}
	return newKqueue(k)
}

func (k *standInKqueue) change(fd int, filter Events, action keventAction) error {
	set, bits := &k.sets[0], uint32(unix.EPOLLIN|unix.EPOLLRDHUP)
	if filter == Write {
		set, bits = &k.sets[1], unix.EPOLLOUT
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if action == keventDelete {
		return set.drop(fd)
	}
	probe := []unix.PollFd{{Fd: int32(fd)}}
	_, _ = unix.Poll(probe, 0)
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFREG:
		return nil // and then never a word, as at the end of the file
	case kind == unix.S_IFIFO && filter == Write && probe[0].Revents&unix.POLLERR != 0:
		return unix.EPIPE
	case kind == unix.S_IFCHR && k.refusesTerminal:
		return unix.EINVAL
	}
	if old, ok := set.find(fd); ok {
		bits |= old.event.Events & unix.EPOLLET // an existing kevent keeps its flags
	} else if action == keventAddClear {
		bits |= unix.EPOLLET
	}
	k.serial++
	switch err := set.put(fd, bits, k.serial); {
	case errors.Is(err, unix.EPERM):
		return unix.EINVAL
	case err == nil && k.serial%3 == 0:
		return unix.EINTR // with the change made
	default:
		return err
	}
}

func (k *standInKqueue) wait(into []kevent, timeout time.Duration) (int, error) {
	return k.await(timeout, func() int {
		found := into[:0]
		for i, filter := range []Events{Read, Write} {
			for _, e := range k.sets[i].ready(len(into) / 2) {
				socket := k.sets[i].files[int(e.Fd)].socket
				found = append(found, kevent{int(e.Fd), filter,
					e.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0, socket && e.Events&unix.EPOLLERR != 0})
			}
		}
		return len(found)
	})
}

type standInPort struct {
	epollSim
	files map[int]portEvent // those that poll finds always ready
	calls int
}

func openStandInPort() (Backend, error) {
	p := &standInPort{files: make(map[int]portEvent)}
	if err := p.open(); err != nil {
		return nil, err
	}
	return newPort(p)
}

const portSourceFD = 4

func (p *standInPort) associate(fd int, bits int16, user uint32) error {
	delete(p.files, fd)
	switch err := p.sets[0].put(fd, uint32(bits), user); { // poll and epoll agree on these bits
	case errors.Is(err, unix.EPERM):
		p.files[fd] = portEvent{bits: int32(bits), source: portSourceFD, fd: uintptr(fd), user: uintptr(user)}
		return nil
	case errors.Is(err, unix.EBADF):
		return unix.EBADFD
	default:
		return err
	}
}

func (p *standInPort) dissociate(fd int) error {
	delete(p.files, fd)
	if !isOpen(fd) {
		return unix.EBADFD
	}
	return p.sets[0].drop(fd)
}

func (p *standInPort) getn(into []portEvent, timeout time.Duration) (int, error) {
	n, err := p.await(timeout, func() int {
		found := into[:0]
		for fd, e := range p.files {
			found = append(found, e)
			delete(p.files, fd)
		}
		for _, e := range p.sets[0].ready(len(into) - len(found)) {
			found = append(found, portEvent{bits: int32(e.Events), source: portSourceFD, fd: uintptr(e.Fd), user: uintptr(uint32(e.Pad))})
			_ = p.sets[0].drop(int(e.Fd))
		}
		return len(found)
	})
	switch p.calls++; {
	case err != nil:
		return 1, err // the count that was asked for, left as it was
	case n == 0 || p.calls%2 == 0:
		return n, unix.ETIME
	}
	return n, nil
}
