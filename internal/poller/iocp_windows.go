package poller

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	iocpBatch = 512

	// Cancelling a request searches all those of its handle, so each handle carries only a few.
	requestsPerHandle = 32
)

var getCompletions = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetQueuedCompletionStatusEx")

// iocp gets readiness from a completion port. Each socket has one poll request, which completes
// when the socket is ready, and is submitted again before the next wait.
type iocp struct {
	port  windows.Handle
	unit  time.Duration // of the port's timeouts: a millisecond, except in tests
	alarm alarm
	afds  []windows.Handle
	seats []windows.Handle // each handle, once for every further request that it may carry

	current table[*request]
	idle    []*request           // to be submitted
	spare   []*request           // dropped, and to be used again
	flying  map[uintptr]*request // by address; the kernel writes to them, so this keeps them alive

	count  uint32
	raw    [iocpBatch]completion
	events []Event
}

// A request that is no longer its socket's current one is dropped when it is next seen.
type request struct {
	overlapped windows.Overlapped
	info       afdPollInfo
	afd, base  windows.Handle
	fd         int
	gen        uint32
	interest   Events
}

func (r *request) address() uintptr { return uintptr(unsafe.Pointer(&r.overlapped)) }

// completion has the layout of OVERLAPPED_ENTRY.
type completion struct {
	key, address, _ uintptr
	_               uint32
}

func openIOCP() (Backend, error) {
	// The limit on running threads must not apply: the goroutine moves from one to another, and each
	// that has waited counts as running until it blocks.
	port, err := windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, ^uint32(0))
	if err != nil {
		return nil, os.NewSyscallError("CreateIoCompletionPort", err)
	}
	return &iocp{port: port, unit: time.Millisecond, alarm: alarm{at: Never, port: port}, flying: make(map[uintptr]*request)}, nil
}

func (p *iocp) Close() (err error) {
	p.alarm.close()
	for fd := range p.current {
		p.Remove(fd)
	}
	for len(p.flying) > 0 && err == nil {
		_, err = p.collect(time.Second)
	}
	for _, afd := range p.afds {
		err = errors.Join(err, windows.CloseHandle(afd))
	}
	return errors.Join(err, windows.CloseHandle(p.port))
}

func (p *iocp) Add(fd int, gen uint32, interest Events) error {
	base, err := baseSocket(fd)
	if err != nil {
		if errors.Is(err, ErrAlwaysReady) {
			p.Remove(fd)
		}
		return err
	}
	if r := p.current.get(fd); r != nil && p.flying[r.address()] == nil {
		r.base, r.gen, r.interest = base, gen, interest
		return nil
	}
	if len(p.seats) == 0 {
		afd, err := openAFD(p.port)
		if err != nil {
			return err
		}
		p.afds, p.seats = append(p.afds, afd), slices.Repeat([]windows.Handle{afd}, requestsPerHandle)
	}
	p.Remove(fd)
	if len(p.spare) == 0 {
		p.spare = append(p.spare, new(request))
	}
	r := pop(&p.spare)
	*r = request{afd: pop(&p.seats), base: base, fd: fd, gen: gen, interest: interest}
	p.idle = append(p.idle, r)
	p.current.set(fd, r)
	return nil
}

func pop[T any](list *[]T) T {
	last := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	return last
}

func (p *iocp) Modify(fd int, gen uint32, interest Events) error { return p.Add(fd, gen, interest) }

func (p *iocp) Remove(fd int) {
	if r := p.current.get(fd); r != nil {
		p.current[fd], p.seats = nil, append(p.seats, r.afd)
		if p.flying[r.address()] != nil {
			_ = windows.CancelIoEx(r.afd, &r.overlapped) // fails if it has completed; either way it arrives
		}
	}
}

func (p *iocp) Wake() { _ = windows.PostQueuedCompletionStatus(p.port, 0, 0, nil) }

func (p *iocp) Wait(deadline int64) ([]Event, error) {
	p.events = p.events[:0]
	// A cancelled request, an earlier alarm or a timeout that a coarse clock has cut short does not end the wait.
	for {
		p.submit()
		if len(p.events) > 0 {
			deadline = NoWait
		}
		timeout := timeUntil(deadline, p.unit)
		if timeout > 0 {
			p.alarm.advance(deadline)
		}
		woken, err := p.collect(timeout)
		if err != nil || woken || len(p.events) > 0 || timeout == 0 && p.count < iocpBatch {
			return p.events, err
		}
	}
}

func (p *iocp) submit() {
	for _, r := range p.idle {
		if p.current[r.fd] != r {
			p.spare = append(p.spare, r)
			continue
		}
		r.overlapped, r.info = windows.Overlapped{}, afdQuestion(r.base, r.interest)
		info, size := (*byte)(unsafe.Pointer(&r.info)), uint32(unsafe.Sizeof(r.info))
		if err := windows.DeviceIoControl(r.afd, afdPoll, info, size, info, size, new(uint32), &r.overlapped); err == nil ||
			errors.Is(err, windows.ERROR_IO_PENDING) {
			p.flying[r.address()] = r
		} else {
			p.invalidate(r)
		}
	}
	clear(p.idle)
	p.idle = p.idle[:0]
}

func (p *iocp) invalidate(r *request) {
	p.Remove(r.fd)
	p.events = append(p.events, Event{r.fd, r.gen, Invalid})
}

// collect turns completions into events, and reports whether a Wake was among them.
func (p *iocp) collect(timeout time.Duration) (woken bool, err error) {
	if ok, _, err := syscall.SyscallN(getCompletions.Addr(), uintptr(p.port), uintptr(unsafe.Pointer(&p.raw)), iocpBatch,
		uintptr(unsafe.Pointer(&p.count)), uintptr(timeout.Milliseconds()), 0); uint32(ok) == 0 {
		if p.count = 0; err == windows.WAIT_TIMEOUT {
			return false, nil
		}
		return false, os.NewSyscallError(getCompletions.Name, err)
	}
	for _, done := range p.raw[:p.count] {
		r := p.flying[done.address]
		delete(p.flying, done.address)
		switch {
		case done.key == alarmKey:
			p.alarm.at = Never
		case r == nil:
			woken = true
		case p.current[r.fd] == r:
			p.complete(r)
		default:
			p.spare = append(p.spare, r)
		}
	}
	return woken, nil
}

func (p *iocp) complete(r *request) {
	ready := r.info.answer()
	switch status := windows.NTStatus(r.overlapped.Internal); {
	case status == windows.STATUS_CANCELLED: // as when the thread that submitted it has ended
	case int32(status) < 0 || ready == Invalid:
		p.invalidate(r)
		return
	case ready != 0:
		p.events = append(p.events, Event{r.fd, r.gen, ready})
	}
	p.idle = append(p.idle, r)
}
