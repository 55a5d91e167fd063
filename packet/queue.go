package packet

import "example.com/eddy/internal/sock"

// A queue holds copies of datagrams, first in, first out. A nil one is empty.
type queue struct {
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

func (q *queue) len() int {
	if q == nil {
		return 0
	}
	return len(q.entries) - q.first
}

// size is what counts towards Config.MaxOutput.
func (q *queue) size() int {
	if q == nil {
		return 0
	}
	return len(q.bytes) - q.offset + q.len()*overhead
}

func (q *queue) memory() int { return cap(q.bytes) + cap(q.entries)*overhead }

func (q *queue) push(d *sock.Datagram) {
	// Moving up only once half is gone keeps the cost for each datagram constant.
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
func (q *queue) peek(batch []sock.Datagram) []sock.Datagram {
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
func (q *queue) pop() sock.Datagram {
	var first [1]sock.Datagram
	q.peek(first[:])
	q.discard(1)
	return first[0]
}

func (q *queue) discard(n int) {
	for range n {
		q.offset += int(q.entries[q.first].length)
		q.first++
	}
}
