package poller

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	epollBatch = 512

	// In place of a descriptor, these mark the events of the eventfd and the timerfd.
	wakeToken  = -1
	timerToken = -2
)

// epoll waits by parking its goroutine on the runtime's poller, which watches the epoll
// descriptor like any other. That holds no thread, and spares the scheduler the bookkeeping of a
// blocking system call. Deadlines come from a timerfd, as the runtime rounds its own up to 1 ms.
//
// The eventfd and the timerfd are edge-triggered, so neither is ever read.
type epoll struct {
	fd, wake, timer int

	file    *os.File // owns fd
	runtime syscall.RawConn
	attempt func(uintptr) bool // tryWait, bound once
	sched   schedulerCompat

	timerAt  int64 // when the timerfd fires
	deadline int64 // of the Wait in progress
	parked   bool  // in that Wait
	count    int   // of raw events
	err      error

	raw    [epollBatch]unix.EpollEvent
	events [epollBatch]Event
}

func openEpoll() (Backend, error) {
	p := &epoll{wake: -1, timer: -1, timerAt: Never}
	p.attempt = p.tryWait
	if err := p.open(); err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

func (p *epoll) open() (err error) {
	if p.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	// The runtime watches only files that are non-blocking, and only those take a deadline.
	err = unix.SetNonblock(p.fd, true)
	p.file = os.NewFile(uintptr(p.fd), "epoll")
	if err = errors.Join(err, p.file.SetDeadline(time.Time{})); err != nil {
		return err
	}
	if p.runtime, err = p.file.SyscallConn(); err != nil {
		return err
	}
	if p.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	if p.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC); err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	addOwn := func(fd int, token int32) error {
		event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: token}
		return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &event))
	}
	return errors.Join(addOwn(p.wake, wakeToken), addOwn(p.timer, timerToken))
}

func (p *epoll) Close() error {
	p.sched.close()
	for _, fd := range []int{p.wake, p.timer} {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
	return p.file.Close()
}

func (p *epoll) Descriptor() int { return p.fd }

func (p *epoll) Add(fd int, gen uint32, interest Events) error {
	return p.register(unix.EPOLL_CTL_ADD, fd, gen, interest)
}

func (p *epoll) Modify(fd int, gen uint32, interest Events) error {
	return p.register(unix.EPOLL_CTL_MOD, fd, gen, interest)
}

func (p *epoll) Remove(fd int) {
	if !p.owns(fd) {
		_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil)
	}
}

func (p *epoll) owns(fd int) bool { return fd == p.fd || fd == p.wake || fd == p.timer }

func (p *epoll) register(op, fd int, gen uint32, interest Events) error {
	if p.owns(fd) {
		return unix.EBADF
	}
	// epoll and poll have the same bits for these conditions.
	event := unix.EpollEvent{Events: uint32(pollBits(interest)), Fd: int32(fd), Pad: int32(gen)}
	if interest&Edge != 0 {
		event.Events |= unix.EPOLLET
	}
	err := unix.EpollCtl(p.fd, op, fd, &event)
	switch {
	case errors.Is(err, unix.EEXIST):
		err = unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, fd, &event)
	case errors.Is(err, unix.ENOENT):
		err = unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &event)
	}
	if errors.Is(err, unix.EPERM) {
		return ErrAlwaysReady
	}
	return os.NewSyscallError("epoll_ctl", err)
}

func (p *epoll) Wake() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _ = unix.Write(p.wake, one[:]) // fails only when the counter is full, after 2⁶⁴ calls
}

func (p *epoll) Wait(deadline int64) ([]Event, error) {
	p.deadline, p.parked = deadline, false
	if deadline == NoWait {
		p.poll(0)
	} else if err := p.runtime.Read(p.attempt); err != nil {
		return nil, err
	}
	p.sched.resume(p.parked)
	if p.err != nil {
		return nil, p.err
	}
	return p.translate(), nil
}

// tryWait reports whether the wait is over. If not, the runtime parks the goroutine until the
// epoll descriptor is readable, and calls it again.
func (p *epoll) tryWait(uintptr) bool {
	if p.poll(0) {
		return true
	}
	if p.parked {
		return false
	}
	if p.deadline < p.timerAt {
		now := Now()
		if p.deadline <= now {
			return true
		}
		p.err = p.setTimer(now)
		if p.err != nil {
			return true
		}
	}
	if p.sched.mayBlock() {
		if p.poll(blockMillis) {
			return true
		}
	}
	p.sched.stopBlocking()
	p.parked = true
	return false
}

// setTimer makes the timerfd fire earlier. It is never set later: one early wake-up is cheaper than a
// system call for each postponed timeout.
func (p *epoll) setTimer(now int64) error {
	const longest = int64(24 * time.Hour) // fits a 32-bit timespec
	delay := min(p.deadline-now, longest)
	p.timerAt = now + delay
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(delay)}
	return os.NewSyscallError("timerfd_settime", unix.TimerfdSettime(p.timer, 0, &spec, nil))
}

// poll reports whether there are events, or an interruption or error, to return.
func (p *epoll) poll(millis uintptr) bool {
	// A raw call is safe because it ends within blockMillis, and sooner if the runtime signals
	// the thread to preempt it. The kernel writes only to p.raw, and keeps no pointer.
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd),
		uintptr(unsafe.Pointer(&p.raw)), epollBatch, millis, 0, 0)
	p.count, p.err = int(n), nil
	if errno != 0 {
		p.count = 0
		if errno != unix.EINTR {
			p.err = os.NewSyscallError("epoll_pwait", errno)
		}
	}
	return n != 0
}

func (p *epoll) translate() []Event {
	events := p.events[:0]
	for i := range p.raw[:p.count] {
		raw := &p.raw[i]
		if raw.Fd < 0 {
			if raw.Fd == timerToken {
				p.timerAt = Never
			}
			continue
		}
		var ready Events
		if raw.Events&unix.EPOLLIN != 0 {
			ready |= Read
		}
		if raw.Events&unix.EPOLLOUT != 0 {
			ready |= Write
		}
		if raw.Events&unix.EPOLLRDHUP != 0 {
			ready |= PeerClosed
		}
		if raw.Events&(unix.EPOLLERR|unix.EPOLLHUP) != 0 {
			ready = Broken
		}
		events = append(events, Event{int(raw.Fd), uint32(raw.Pad), ready})
	}
	return events
}
