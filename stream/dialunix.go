package stream

import (
	"errors"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

const (
	minBacklogDelay = time.Millisecond
	maxBacklogDelay = 64 * time.Millisecond
	maxQueuedDials  = 64 // in one iteration
)

// A dialQueue holds a loop's dials to one Unix socket whose backlog is full, oldest first. No event
// tells of room in a backlog, so the oldest tries again on a timer: soon while dials get in, and ever
// less often while none does. The others cost nothing until their turn.
type dialQueue struct {
	address string
	dialers queue.Set[*dialer]
	timer   eddy.Timer
	delay   time.Duration
}

// dialUnix connects at once, unless the backlog is full or earlier dials are waiting for it.
func (d *dialer) dialUnix() {
	loop, address := d.s.Loop(), d.addr.address
	queues := d.s.loopState().dialQueues
	q := queues[address]
	if q == nil {
		full := d.tryUnix()
		if !full {
			return
		}
		q = &dialQueue{address: address, delay: minBacklogDelay}
		initTimer(&q.timer, loop, q.retry)
		q.timer.Start(q.delay)
		queues[address] = q
	}
	d.queue = q
	q.dialers.Add(d)
}

func (d *dialer) leaveQueue() {
	q := d.queue
	if q == nil {
		return
	}
	q.dialers.Delete(d)
	d.queue = nil
	if q.dialers.Len() == 0 {
		q.timer.Stop()
		delete(d.s.loopState().dialQueues, q.address)
	}
}

func (q *dialQueue) retry() {
	q.delay = min(2*q.delay, maxBacklogDelay)
	q.timer.Start(0) // for those that are left after this turn, or after a panic in Control
	for range maxQueuedDials {
		d, _ := q.dialers.First()
		full := d.tryUnix()
		if full {
			q.timer.Reset(q.delay)
			return
		}
		d.leaveQueue()
		if q.dialers.Len() == 0 {
			return
		}
		q.delay = minBacklogDelay
	}
}

// tryUnix begins the one attempt or fails the dial. It does neither if the listener's backlog is full.
func (d *dialer) tryUnix() (full bool) {
	d.checkContext()
	if d.stopped {
		return false
	}
	fd, err := d.s.calls().ConnectUnix(d.addr.address, func(fd int) error { return d.callControl(d.addr, fd) })
	if errors.Is(err, sock.ErrAgain) {
		return true
	}
	if err := d.await(fd, sock.Addr{}, err); err != nil {
		d.fail(err)
	}
	return false
}
