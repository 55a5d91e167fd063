package stream

import (
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/queue"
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
		if full := d.tryUnix(); !full {
			return
		}
		q = &dialQueue{address: address, delay: minBacklogDelay}
		q.timer.Init(loop, q.retry)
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
	for range maxQueuedDials {
		d, _ := q.dialers.First()
		if full := d.tryUnix(); full {
			q.timer.Start(q.delay)
			return
		}
		d.leaveQueue()
		if q.dialers.Len() == 0 {
			return
		}
		q.delay = minBacklogDelay
	}
	q.timer.Start(0)
}
