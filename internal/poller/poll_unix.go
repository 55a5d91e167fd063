//go:build unix

package poller

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// poll keeps its descriptors packed in the array that the call takes, with the wake pipe first.
type poll struct {
	wakePipe
	fds     []unix.PollFd
	gens    []uint32   // parallel to fds
	indexes table[int] // into fds; zero for none
	events  []Event
	probe   [1]unix.PollFd
	call    func(fds []unix.PollFd, millis int) (int, error) // unix.Poll, except in tests
}

func openPoll() (Backend, error) {
	wake, err := openWakePipe()
	if err != nil {
		return nil, err
	}
	return &poll{wakePipe: wake, fds: []unix.PollFd{{Fd: int32(wake.readFD), Events: unix.POLLIN}}, gens: []uint32{0}, call: unix.Poll}, nil
}

func (p *poll) Add(fd int, gen uint32, interest Events) error {
	entry := unix.PollFd{Fd: int32(fd), Events: pollBits(interest)}
	if p.owns(fd) || p.pollOne(entry)&unix.POLLNVAL != 0 {
		if p.owns(fd) || !isOpen(fd) {
			return os.NewSyscallError("poll", unix.EBADF)
		}
		p.Remove(fd)
		return unwatchableError("poll", fd)
	}
	if p.indexes.get(fd) == 0 {
		p.indexes.set(fd, len(p.fds))
		p.fds, p.gens = append(p.fds, unix.PollFd{}), append(p.gens, 0)
	}
	p.fds[p.indexes[fd]], p.gens[p.indexes[fd]] = entry, gen
	return nil
}

// pollOne polls one descriptor without waiting.
func (p *poll) pollOne(entry unix.PollFd) int16 {
	p.probe[0] = entry
	_, _ = p.call(p.probe[:], 0) // after a failure nothing is ready
	return p.probe[0].Revents
}

func (p *poll) Modify(fd int, gen uint32, interest Events) error { return p.Add(fd, gen, interest) }

func (p *poll) Remove(fd int) {
	if i, last := p.indexes.get(fd), len(p.fds)-1; i != 0 {
		p.fds[i], p.gens[i] = p.fds[last], p.gens[last]
		p.indexes[p.fds[last].Fd], p.indexes[fd] = i, 0
		p.fds, p.gens = p.fds[:last], p.gens[:last]
	}
}

func (p *poll) Wait(deadline int64) ([]Event, error) {
	n, err := p.call(p.fds, int(timeUntil(deadline, time.Millisecond).Milliseconds()))
	if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
		return nil, nil
	} else if err != nil {
		return nil, os.NewSyscallError("poll", err)
	}
	if p.fds[0].Revents != 0 {
		p.drain()
		n--
	}
	p.events = p.events[:0]
	for i := 1; i < len(p.fds) && len(p.events) < n; i++ {
		if entry := p.fds[i]; entry.Revents != 0 {
			p.events = append(p.events, Event{int(entry.Fd), p.gens[i], pollEvents(p.verify(entry))})
		}
	}
	return p.events, nil
}

// verify returns the entry's events, corrected for macOS. If reading was requested, that reports a
// half-close as a hang-up and omits writability. A writer that took the hang-up for writability would
// spin on a full socket, so writability is polled separately.
func (p *poll) verify(entry unix.PollFd) int16 {
	const both = unix.POLLIN | unix.POLLOUT
	if entry.Revents&unix.POLLHUP == 0 || entry.Events&both != both {
		return entry.Revents
	}
	return entry.Revents&^unix.POLLHUP | unix.POLLIN | p.pollOne(unix.PollFd{Fd: entry.Fd, Events: unix.POLLOUT})
}

func pollBits(interest Events) (bits int16) {
	if interest&Read != 0 {
		bits |= unix.POLLIN
	}
	if interest&Write != 0 {
		bits |= unix.POLLOUT
	}
	if interest&PeerClosed != 0 {
		bits |= pollPeerClosed
	}
	return bits
}

func pollEvents(bits int16) (ready Events) {
	switch {
	case bits&unix.POLLNVAL != 0:
		return Invalid
	case bits&(unix.POLLERR|unix.POLLHUP) != 0:
		return Broken
	}
	for _, condition := range [...]Events{Read, Write, PeerClosed} {
		if bits&pollBits(condition) != 0 {
			ready |= condition
		}
	}
	return ready
}
