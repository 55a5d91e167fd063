package poller

import (
	"errors"
	"os"
	"slices"
	"sync"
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
	port      windows.Handle
	unit      time.Duration // of the port's timeouts: a millisecond, except in tests
	timer     deadlineTimer
	afds      []windows.Handle
	freeSlots []windows.Handle // each AFD handle, repeated once for each further request that it can take

	current     table[*request]
	unsubmitted []*request           // to be submitted
	spare       []*request           // dropped, and to be used again
	inFlight    map[uintptr]*request // by address; the kernel writes to them, so this keeps them alive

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
	return &iocp{port: port, unit: time.Millisecond, timer: deadlineTimer{at: Never, port: port}, inFlight: make(map[uintptr]*request)}, nil
}

func (p *iocp) Close() (err error) {
	p.timer.close()
	for fd := range p.current {
		p.Remove(fd)
	}
	for len(p.inFlight) > 0 && err == nil {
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
	if r := p.current.get(fd); r != nil && p.inFlight[r.address()] == nil {
		r.base, r.gen, r.interest = base, gen, interest
		return nil
	}
	if len(p.freeSlots) == 0 {
		afd, err := openAFD(p.port)
		if err != nil {
			return err
		}
		p.afds, p.freeSlots = append(p.afds, afd), slices.Repeat([]windows.Handle{afd}, requestsPerHandle)
	}
	p.Remove(fd)
	if len(p.spare) == 0 {
		p.spare = append(p.spare, new(request))
	}
	r := pop(&p.spare)
	*r = request{afd: pop(&p.freeSlots), base: base, fd: fd, gen: gen, interest: interest}
	p.unsubmitted = append(p.unsubmitted, r)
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
		p.current[fd], p.freeSlots = nil, append(p.freeSlots, r.afd)
		if p.inFlight[r.address()] != nil {
			_ = windows.CancelIoEx(r.afd, &r.overlapped) // fails if it has completed; either way it arrives
		}
	}
}

func (p *iocp) Wake() { _ = windows.PostQueuedCompletionStatus(p.port, 0, 0, nil) }

func (p *iocp) Wait(deadline int64) ([]Event, error) {
	p.events = p.events[:0]
	// A cancelled request, a timer set for an earlier deadline or a timeout that a coarse clock has
	// cut short does not end the wait.
	for {
		p.submit()
		if len(p.events) > 0 {
			deadline = NoWait
		}
		timeout := timeUntil(deadline, p.unit)
		if timeout > 0 {
			p.timer.advance(deadline)
		}
		woken, err := p.collect(timeout)
		if err != nil || woken || len(p.events) > 0 || timeout == 0 && p.count < iocpBatch {
			return p.events, err
		}
	}
}

func (p *iocp) submit() {
	for _, r := range p.unsubmitted {
		if p.current[r.fd] != r {
			p.spare = append(p.spare, r)
			continue
		}
		r.overlapped, r.info = windows.Overlapped{}, newAFDPollInfo(r.base, r.interest)
		info, size := (*byte)(unsafe.Pointer(&r.info)), uint32(unsafe.Sizeof(r.info))
		err := windows.DeviceIoControl(r.afd, afdPoll, info, size, info, size, new(uint32), &r.overlapped)
		if err == nil || errors.Is(err, windows.ERROR_IO_PENDING) {
			p.inFlight[r.address()] = r
		} else {
			p.invalidate(r)
		}
	}
	clear(p.unsubmitted)
	p.unsubmitted = p.unsubmitted[:0]
}

func (p *iocp) invalidate(r *request) {
	p.Remove(r.fd)
	p.events = append(p.events, Event{r.fd, r.gen, Invalid})
}

// collect turns completions into events, and reports whether a Wake was among them.
func (p *iocp) collect(timeout time.Duration) (woken bool, err error) {
	if ok, _, err := syscall.SyscallN(getCompletions.Addr(), uintptr(p.port), uintptr(unsafe.Pointer(&p.raw)), iocpBatch,
		uintptr(unsafe.Pointer(&p.count)), uintptr(timeout.Milliseconds()), 0); uint32(ok) == 0 {
		p.count = 0
		if err == windows.WAIT_TIMEOUT {
			return false, nil
		}
		return false, os.NewSyscallError(getCompletions.Name, err)
	}
	for _, done := range p.raw[:p.count] {
		r := p.inFlight[done.address]
		delete(p.inFlight, done.address)
		switch {
		case done.key == timerKey:
			p.timer.at = Never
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
	ready := r.info.ready()
	switch status := windows.NTStatus(r.overlapped.Internal); {
	case status == windows.STATUS_CANCELLED: // as when the thread that submitted it has ended
	case int32(status) < 0 || ready == Invalid:
		p.invalidate(r)
		return
	case ready != 0:
		p.events = append(p.events, Event{r.fd, r.gen, ready})
	}
	p.unsubmitted = append(p.unsubmitted, r)
}

// timerKey marks the completions of a deadlineTimer.
const timerKey = 1

// A deadlineTimer posts to a completion port at a deadline. The port's own timeout is rounded to the
// system's tick, usually 15.6 ms, whereas the runtime's timers use a high-resolution one.
type deadlineTimer struct {
	at    int64 // Never once the completion has been taken
	timer *time.Timer

	mu   sync.Mutex
	port windows.Handle // zero once it is closing
}

// advance makes the timer fire earlier. It is never set later: one early wake-up is cheaper than a call
// for each postponed timeout.
func (t *deadlineTimer) advance(deadline int64) {
	if deadline >= t.at {
		return
	}
	t.at = deadline
	if t.timer == nil {
		t.timer = time.AfterFunc(Never, t.post)
	}
	t.timer.Reset(time.Duration(deadline - Now()))
}

// post runs on the timer's goroutine.
func (t *deadlineTimer) post() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.port != 0 {
		_ = windows.PostQueuedCompletionStatus(t.port, 0, timerKey, nil) // on failure the port's timeout still ends the wait
	}
}

func (t *deadlineTimer) close() {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.port = 0
}
