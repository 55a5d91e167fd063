package sim

import (
	"errors"
	"syscall"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
)

// maxEvents is how many one Wait reports.
const maxEvents = 1024

var errCrashed = errors.New("sim: the host has crashed")

// A backend is the poller of a simulated loop. Its Wait is where the loop lets the others run.
type backend struct {
	process *process
	changed queue.FIFO[file] // those that may be ready
	events  []poller.Event
	waiter  *task // during a Wait
	woken   bool
	closed  bool
}

// A descriptor is the part of a file that ties it to its process and its backend.
type descriptor struct {
	process  *process
	backend  *backend // nil unless it is watched
	fd       int32    // zero unless it is open
	gen      uint32
	interest poller.Events
	queued   bool // in backend.changed
}

func (d *descriptor) base() *descriptor { return d }

func (p *process) driver(poller.Driver) poller.Driver {
	return poller.Driver{
		Name:     "sim",
		Features: poller.EdgeTriggering | poller.EarlyClose | poller.ConstantTime | poller.HangUpAlone,
		Open:     func() (poller.Backend, error) { return &backend{process: p}, nil },
	}
}

// notify follows any change that can make f ready.
func notify(f file) {
	d := f.base()
	b := d.backend
	if b == nil || f.ready()&d.interest == 0 {
		return
	}
	if !d.queued {
		d.queued = true
		b.changed.Push(f)
	}
	if b.waiter != nil {
		b.waiter.fire()
	}
}

func (b *backend) Add(fd int, gen uint32, interest poller.Events) error {
	f := b.process.file(fd)
	switch {
	case fd >= 0 && fd < firstDescriptor:
		return env.NotSimulated("a real descriptor")
	case f == nil:
		return syscall.EBADF
	}
	d := f.base()
	if d.backend != b {
		if d.backend != nil && !d.backend.closed {
			return env.NotSimulated("a socket that two loops watch")
		}
		d.backend, d.queued = b, false
	}
	d.gen, d.interest = gen, interest
	notify(f)
	return nil
}

func (b *backend) Modify(fd int, gen uint32, interest poller.Events) error {
	return b.Add(fd, gen, interest)
}

func (b *backend) Remove(fd int) {
	if f := b.process.file(fd); f != nil && f.base().backend == b {
		f.base().backend = nil
	}
}

func (b *backend) Wait(deadline int64) ([]poller.Event, error) {
	p, s := b.process, b.process.sim
	if b.woken || b.anyReady() || p.crashed {
		deadline = poller.NoWait
	}
	b.waiter = s.current
	s.wait(nil, deadline)
	b.waiter = nil
	if p.crashed { // only a loop that the test runs gets here
		return nil, errCrashed
	}
	if p.frozenUntil > s.now { // likewise
		s.sleepUntil(p.frozenUntil)
	}
	b.woken = false
	return b.collect(), nil
}

// readiness returns what to report of a file in b.changed.
func (b *backend) readiness(f file) poller.Events {
	if d := f.base(); d.backend == b && d.queued {
		return f.ready() & d.interest
	}
	return 0
}

// pop takes the first file out of b.changed.
func (b *backend) pop() {
	if d := b.changed.Pop().base(); d.backend == b {
		d.queued = false
	}
}

func (b *backend) anyReady() bool {
	for b.changed.Len() > 0 && b.readiness(b.changed.Front()) == 0 {
		b.pop()
	}
	return b.changed.Len() > 0
}

// collect returns the events in an order drawn from the seed. A level-triggered file goes to the back of the
// queue, to be looked at again.
func (b *backend) collect() []poller.Event {
	events := b.events[:0]
	for n := b.changed.Len(); n > 0 && len(events) < maxEvents; n-- {
		f := b.changed.Front()
		d, ready := f.base(), b.readiness(f)
		if ready != 0 {
			events = append(events, poller.Event{FD: int(d.fd), Gen: d.gen, Ready: ready})
		}
		if ready == 0 || d.interest&poller.Edge != 0 {
			b.pop()
		} else {
			b.changed.Push(b.changed.Pop())
		}
	}
	b.events = events
	b.process.sim.source.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

func (b *backend) Wake() {
	if !b.process.sim.isOwner() {
		return
	}
	b.woken = true
	if b.waiter != nil {
		b.waiter.fire()
	}
}

func (b *backend) Close() error {
	b.closed = true
	return nil
}
