package stream

import (
	"container/list"
	"time"

	"example.com/eddy"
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
	dialers list.List // of *dialer
	timer   eddy.Timer
	delay   time.Duration
}

// dialQueues holds the queues that are not empty, by address.
var dialQueues = eddy.NewLocal(func(*eddy.Loop) map[string]*dialQueue { return make(map[string]*dialQueue) }, nil)

// dialUnix connects at once, unless the backlog is full or earlier dials are waiting for it.
func (d *dialer) dialUnix() {
	loop, address := d.s.Loop(), d.target.address
	queues := dialQueues.Get(loop)
	q := queues[address]
	if q == nil {
		if d.tryUnix() {
			return
		}
		q = &dialQueue{address: address, delay: minBacklogDelay}
		q.timer.Init(loop, q.retry)
		q.timer.Start(q.delay)
		queues[address] = q
	}
	d.queue, d.place = q, q.dialers.PushBack(d)
}

func (d *dialer) leaveQueue() {
	q := d.queue
	if q == nil {
		return
	}
	q.dialers.Remove(d.place)
	d.queue, d.place = nil, nil
	if q.dialers.Len() == 0 {
		q.timer.Stop()
		delete(dialQueues.Get(d.s.Loop()), q.address)
	}
}

func (q *dialQueue) retry() {
	q.delay = min(2*q.delay, maxBacklogDelay)
	for range maxQueuedDials {
		d := q.dialers.Front().Value.(*dialer)
		if d.goesOn() && !d.tryUnix() {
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
