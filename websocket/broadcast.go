package websocket

import (
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/websocket/internal/wire"
)

// This file is a loop's side of topics. Messages wait in one queue for the loop, whatever their topic. Consecutive ones
// for a topic make a run, which each member gets in one write. A run goes to a few members in each callback, so that
// it can be sent straight from the loop's memory, and other connections are served in between.

const (
	maxQueued     = 64 << 20
	queueOverhead = 1 << 10 // counted for each message: about the memory of the smallest

	maxRun = 64 << 10

	// A callback ends once it has written to so many members, or so many bytes.
	turnMembers = 32
	turnBytes   = 64 << 10

	// maxCopied is the longest run that is cheaper to copy for a member than to share.
	maxCopied = 8 << 10
)

// frames are the same messages in the two forms that members take.
type frames struct{ plain, deflated buffer.Buffer }

func (f *frames) form(deflated bool) *buffer.Buffer {
	if deflated && f.deflated.Len() > 0 {
		return &f.deflated
	}
	return &f.plain
}

func (f *frames) reset() {
	f.plain.Reset()
	f.deflated.Reset()
}

// A broadcast is a message that was published. Loops only share from it.
type broadcast struct {
	frames
	holders atomic.Int32
}

var spareBroadcasts = sync.Pool{New: func() any { return new(broadcast) }}

func newBroadcast(kind Kind, data []byte, deflate bool) *broadcast {
	b := spareBroadcasts.Get().(*broadcast)
	b.holders.Store(1)
	frame(&b.plain, kind, data, false, false)
	if deflate {
		frame(&b.deflated, kind, data, false, true)
	}
	return b
}

func (b *broadcast) cost() int64 { return int64(b.plain.Len() + b.deflated.Len() + queueOverhead) }

func (b *broadcast) release() {
	if b.holders.Add(-1) == 0 {
		b.reset()
		spareBroadcasts.Put(b)
	}
}

type queuedBroadcast struct {
	*broadcast
	shard *shard
}

type broadcastQueue struct {
	remote *eddy.Remote
	turn   eddy.Timer
	wake   func() // feeds turn

	size atomic.Int64 // the cost of what is in arrived and taken

	mu      sync.Mutex
	arrived []queuedBroadcast
	awake   bool // a turn is coming that will look at arrived

	// These belong to the loop.
	taken []queuedBroadcast
	next  int // in taken
	run   frames
	shard *shard // that the run is for
	owed  int    // the first so many of its members have yet to get the run
}

func (q *broadcastQueue) init(loop *eddy.Loop) {
	q.remote, q.wake = loop.Remote(), q.turn.Feed
	q.turn.Init(loop, q.takeTurn)
}

func (q *broadcastQueue) isFull() bool { return q.size.Load() >= maxQueued }

// add is for any goroutine.
func (q *broadcastQueue) add(sh *shard, b *broadcast) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.awake && q.remote.Deliver(q.wake) != nil {
		return // the loop is closing, and its members with it
	}
	b.holders.Add(1)
	q.size.Add(b.cost())
	q.arrived, q.awake = append(q.arrived, queuedBroadcast{b, sh}), true
}

// takeArrived reports false if there is nothing to take. The next message then wakes the loop.
func (q *broadcastQueue) takeArrived() bool {
	clear(q.taken)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken, q.arrived, q.next = q.arrived, q.taken[:0], 0
	q.awake = len(q.taken) > 0
	return q.awake
}

func (q *broadcastQueue) takeTurn() {
	for members, bytes := 0, 0; members < turnMembers && bytes < turnBytes; members++ {
		if q.isDelivered() && !q.takeArrived() {
			return
		}
		bytes += q.deliverOne()
	}
	q.turn.Feed()
}

// deliverAll queues all that has been published so far with its members' streams. That runs no callback.
func (q *broadcastQueue) deliverAll() {
	if q.size.Load() == 0 && q.owed == 0 {
		return
	}
	q.deliverTaken()
	q.takeArrived()
	q.deliverTaken()
}

func (q *broadcastQueue) deliverTaken() {
	for !q.isDelivered() {
		q.deliverOne()
	}
}

// isDelivered reports whether all that was taken is.
func (q *broadcastQueue) isDelivered() bool { return q.owed == 0 && q.next == len(q.taken) }

// deliverOne writes to the next member, and returns about how many bytes.
func (q *broadcastQueue) deliverOne() (n int) {
	if q.owed == 0 {
		q.beginRun()
	}
	if n = q.run.plain.Len(); q.owed > 0 {
		q.owed--
		q.shard.members[q.owed].c.sendRun(&q.run)
	}
	q.endRunIfDone()
	return n
}

func (q *broadcastQueue) beginRun() {
	q.shard = q.taken[q.next].shard
	q.owed = len(q.shard.members)
	deflate := q.shard.topic.deflating.Load() > 0
	for ; q.next < len(q.taken) && q.taken[q.next].shard == q.shard && q.run.plain.Len() < maxRun; q.next++ {
		b := q.taken[q.next]
		b.plain.ShareTo(&q.run.plain)
		if deflate {
			b.form(true).ShareTo(&q.run.deflated)
		}
		q.size.Add(-b.cost())
		b.release()
	}
	for _, form := range [...]*buffer.Buffer{&q.run.plain, &q.run.deflated} {
		if form.Len() <= maxCopied {
			form.Contiguous(form.Len())
		}
	}
}

func (q *broadcastQueue) endRunIfDone() {
	if q.owed == 0 {
		q.run.reset()
		q.shard = nil
	}
}

// leaving moves a member out of those that are owed the run, so that it can be removed.
func (q *broadcastQueue) leaving(sub *subscription) {
	if sub.shard == q.shard && int(sub.inShard) < q.owed {
		q.owed--
		q.shard.swap(int(sub.inShard), q.owed)
		q.endRunIfDone()
	}
}

func (c *Conn) sendRun(run *frames) {
	backlog, b := c.s.Buffered(), run.form(c.deflates())
	switch {
	case c.admit(backlog) != nil:
	case c.isClient():
		c.sendMasked(b)
	case backlog == 0 && b.Len() <= maxCopied:
		c.s.Write(b.Front())
	default:
		c.s.WriteShared(b)
	}
}

// sendMasked frames the messages again, since each of a client's needs a key of its own.
func (c *Conn) sendMasked(b *buffer.Buffer) {
	for rest, _ := b.Contiguous(b.Len()); len(rest) > 0; {
		var h wire.Header
		size, _ := h.Parse(rest)
		end := size + int(h.Length)
		h.Masked = true
		_ = c.loopState().framer.writeFrame(c.s, h, rest[size:end]) // a failure reaches Closed
		rest = rest[end:]
	}
}
