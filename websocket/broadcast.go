package websocket

import (
	"slices"
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/websocket/internal/wire"
)

// This file is a loop's side of topics. Messages wait in one queue for the loop, whatever their topic. Consecutive ones
// for a topic make a run, which each member gets in one write. A run goes to a few members in each callback, so that
// it can be sent straight from the loop's memory, and other connections are served in between.
//
// Each message has a position in the queue, and each connection knows the position up to which it has had its own. So
// one connection can get its messages ahead of the queue, before a Send or a Close, and leave the others to their turn.

const (
	maxQueued     = 64 << 20
	queueOverhead = 1 << 10 // counted for each message: about the memory of the smallest

	maxRun = 64 << 10

	// A callback ends once it has written to so many members, or so many bytes.
	turnMembers = 32
	turnBytes   = 64 << 10

	// maxCopied is the longest run that is cheaper to copy for a member than to share.
	maxCopied = 8 << 10

	// maxSpare is the most room, in messages, that an empty queue keeps.
	maxSpare = 1 << 10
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
	shard    *shard
	previous int64 // the position of the shard's message before this one, or zero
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
	taken  []queuedBroadcast
	first  int64 // the position of taken[0]
	next   int64 // of the first message that some member has yet to get
	runEnd int64 // the run is from next up to this
	run    frames
	owed   int // only the first so many of its shard's members may have yet to get the run

	// Scratch space for one connection's messages.
	positions []int64
	own       buffer.Buffer
}

func (q *broadcastQueue) init(loop *eddy.Loop) {
	q.remote, q.wake = loop.Remote(), q.turn.Feed
	q.first, q.next = 1, 1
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
	q.arrived, q.awake = append(q.arrived, queuedBroadcast{broadcast: b, shard: sh}), true
}

func (q *broadcastQueue) at(position int64) *queuedBroadcast { return &q.taken[position-q.first] }
func (q *broadcastQueue) end() int64                         { return q.first + int64(len(q.taken)) }

// takeArrived reports false if nothing is left to deliver. The next message then wakes the loop.
func (q *broadcastQueue) takeArrived() bool {
	if done := int(q.next - q.first); done > len(q.taken)/2 {
		q.taken, q.first = slices.Delete(q.taken, 0, done), q.next
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range q.arrived {
		b.previous, b.shard.last = b.shard.last, q.end()
		q.taken = append(q.taken, b)
	}
	q.arrived = slices.Delete(q.arrived, 0, len(q.arrived))
	q.awake = q.next < q.end()
	if !q.awake && cap(q.taken) > maxSpare {
		q.arrived, q.taken, q.positions = nil, nil, nil
	}
	return q.awake
}

func (q *broadcastQueue) takeTurn() {
	for members, bytes := 0, 0; members < turnMembers && bytes < turnBytes; members++ {
		if q.next == q.end() && !q.takeArrived() {
			return
		}
		bytes += q.deliverOne()
	}
	q.turn.Feed()
}

// deliverAll is for a loop that is closing, and has no more turns.
func (q *broadcastQueue) deliverAll() {
	for q.takeArrived(); q.next < q.end(); {
		q.deliverOne()
	}
}

// deliverOne writes to the next member, and returns about how many bytes. It goes from the last member to the first, so
// that one that leaves, and whose place the last takes, makes it miss none.
func (q *broadcastQueue) deliverOne() (n int) {
	if q.owed == 0 {
		q.beginRun()
	}
	n, members := q.run.plain.Len(), q.at(q.next).shard.members
	q.owed = min(q.owed, len(members))
	if q.owed > 0 {
		q.owed--
		q.sendRun(members[q.owed].c)
	}
	if q.owed == 0 {
		q.endRun()
	}
	return n
}

func (q *broadcastQueue) beginRun() {
	sh := q.at(q.next).shard
	q.owed = len(sh.members)
	deflate := sh.topic.deflating.Load() > 0
	for q.runEnd = q.next; q.runEnd < q.end() && q.at(q.runEnd).shard == sh && q.run.plain.Len() < maxRun; q.runEnd++ {
		b := q.at(q.runEnd)
		b.plain.ShareTo(&q.run.plain)
		if deflate {
			b.form(true).ShareTo(&q.run.deflated)
		}
	}
	if q.runEnd-q.next > 1 { // sharing takes time and memory for each piece, and for each member
		for _, form := range [...]*buffer.Buffer{&q.run.plain, &q.run.deflated} {
			form.Contiguous(min(form.Len(), maxRun))
		}
	}
}

func (q *broadcastQueue) endRun() {
	q.run.reset()
	for ; q.next < q.runEnd; q.next++ {
		b := q.at(q.next)
		q.size.Add(-b.cost())
		b.release()
		*b = queuedBroadcast{}
	}
}

// sendRun sends as much of it as the member has not had.
func (q *broadcastQueue) sendRun(c *Conn) {
	if from := c.ext.caughtUp; from <= q.next {
		c.sendFrames(q.run.form(c.deflates()))
	} else {
		for ; from < q.runEnd; from++ {
			q.at(from).form(c.deflates()).ShareTo(&q.own)
		}
		q.sendOwn(c)
	}
	c.ext.caughtUp = max(c.ext.caughtUp, q.runEnd)
}

// catchUp sends a connection all that has been published to it so far. That runs no callback.
func (q *broadcastQueue) catchUp(c *Conn) {
	if q.size.Load() == 0 {
		return
	}
	q.takeArrived()
	for _, position := range q.positionsFor(c) {
		if q.at(position).form(c.deflates()).ShareTo(&q.own); q.own.Len() >= maxRun {
			q.sendOwn(c)
		}
	}
	q.sendOwn(c)
	c.ext.caughtUp = q.end()
}

// positionsFor finds the messages that a connection has yet to get. It looks through the queue or through the
// connection's topics, whichever is shorter.
func (q *broadcastQueue) positionsFor(c *Conn) []int64 {
	from := max(c.ext.caughtUp, q.next)
	q.positions = q.positions[:0]
	if q.end()-from < int64(len(c.ext.subscriptions)) {
		for position := from; position < q.end(); position++ {
			if q.at(position).shard.find(c) != nil {
				q.positions = append(q.positions, position)
			}
		}
		return q.positions
	}
	for _, sub := range c.ext.subscriptions {
		for position := sub.shard.last; position >= from; position = q.at(position).previous {
			q.positions = append(q.positions, position)
		}
	}
	slices.Sort(q.positions)
	return q.positions
}

func (q *broadcastQueue) sendOwn(c *Conn) {
	if q.own.Len() > 0 {
		c.sendFrames(&q.own)
		q.own.Reset()
	}
}

// sendFrames takes a buffer that belongs to the loop.
func (c *Conn) sendFrames(b *buffer.Buffer) {
	backlog := c.s.Buffered()
	switch {
	case c.admit(backlog) != nil:
	case c.isClient():
		c.sendMasked(b)
	case backlog == 0 && b.Len() <= maxCopied:
		all, _ := b.Contiguous(b.Len())
		c.s.Write(all)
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
