package packet

import (
	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

// A loopState is what the sockets of one loop share.
type loopState struct {
	closed  bool
	calls   sock.Calls
	sockets queue.Set[*Socket]           // those that are open, or whose Closed is due
	io      sock.DatagramIO              // holds the memory that datagrams are received into
	batch   [sock.MaxBatch]sock.Datagram // scratch space for sending

	spares      []*datagramQueue
	spareMemory int
}

// maxSpareMemory is how much the empty queues may hold: a full batch of the largest replies, twice.
const maxSpareMemory = 2 * sock.MaxBatch * (sock.MaxDatagram + overhead)

var loopStates = eddy.NewLocal(func(loop *eddy.Loop) *loopState {
	calls := env.Of(loop).Sockets
	return &loopState{calls: calls, io: calls.NewDatagramIO()}
}, (*loopState).close)

// push adds a copy of d to *q, which is taken from the spares if it is nil.
func (ls *loopState) push(q **datagramQueue, d *sock.Datagram) {
	if last := len(ls.spares) - 1; *q == nil && last >= 0 {
		*q, ls.spares[last], ls.spares = ls.spares[last], nil, ls.spares[:last]
		ls.spareMemory -= (*q).memory()
	} else if *q == nil {
		*q = new(datagramQueue)
	}
	(*q).push(d)
}

// reclaim moves *q to the spares, or drops it, if it is empty.
func (ls *loopState) reclaim(q **datagramQueue) {
	if *q == nil || (*q).len() > 0 {
		return
	}
	if memory := (*q).memory(); ls.spareMemory+memory <= maxSpareMemory {
		ls.spares = append(ls.spares, *q)
		ls.spareMemory += memory
	}
	*q = nil
}

// close ends every socket as the loop closes, the oldest first.
func (ls *loopState) close() {
	ls.closed = true
	defer func() {
		if ls.sockets.Len() > 0 { // a Closed callback panicked
			ls.close()
		}
	}()
	for ls.sockets.Len() > 0 {
		oldest, _ := ls.sockets.First()
		oldest.closeWithLoop()
	}
	*ls = loopState{closed: true} // frees the memory, since a closed socket may keep ls reachable for long
}

// A datagramQueue holds copies of datagrams, first in, first out, with their bytes in one slice. A nil
// one is empty.
type datagramQueue struct {
	entries []entry
	bytes   []byte // of all the entries, end to end
	first   int    // the entries before this one are gone,
	offset  int    // and so are the bytes before this one
}

type entry struct {
	sock.Route
	length    int32
	truncated bool
}

// overhead is the memory of an entry, rounded up. Without it empty datagrams would have no limit.
const overhead = 64

func (q *datagramQueue) len() int {
	if q == nil {
		return 0
	}
	return len(q.entries) - q.first
}

// size is what counts towards Config.MaxOutput.
func (q *datagramQueue) size() int {
	if q == nil {
		return 0
	}
	return len(q.bytes) - q.offset + q.len()*overhead
}

func (q *datagramQueue) memory() int { return cap(q.bytes) + cap(q.entries)*overhead }

func (q *datagramQueue) push(d *sock.Datagram) {
	// Compacting only once half has been consumed keeps the cost for each datagram constant.
	if gone := q.offset + q.first*overhead; gone > q.size() {
		q.entries = q.entries[:copy(q.entries, q.entries[q.first:])]
		q.bytes = q.bytes[:copy(q.bytes, q.bytes[q.offset:])]
		q.first, q.offset = 0, 0
	}
	q.entries = append(q.entries, entry{d.Route, int32(len(d.Bytes)), d.Truncated})
	q.bytes = append(q.bytes, d.Bytes...)
}

// peek fills batch with the first datagrams, and returns those. Their bytes stay valid until the
// next push.
func (q *datagramQueue) peek(batch []sock.Datagram) []sock.Datagram {
	batch = batch[:min(len(batch), q.len())]
	bytes := q.bytes[q.offset:]
	for i := range batch {
		e := &q.entries[q.first+i]
		batch[i] = sock.Datagram{Bytes: bytes[:e.length], Route: e.Route, Truncated: e.truncated}
		bytes = bytes[e.length:]
	}
	return batch
}

// pop removes the first datagram. Its bytes stay valid until the next push.
func (q *datagramQueue) pop() sock.Datagram {
	var first [1]sock.Datagram
	q.peek(first[:])
	q.discard(1)
	return first[0]
}

func (q *datagramQueue) discard(n int) {
	for range n {
		q.offset += int(q.entries[q.first].length)
		q.first++
	}
}
