package packet

import "example.com/eddy/internal/sock"

// A datagramQueue holds copies of datagrams, first in, first out, with their bytes in one slice. A nil
// one is empty.
type datagramQueue struct {
	entries []entry
	bytes   []byte // the path and then the payload of each entry, end to end
	first   int    // the entries before this one are gone,
	offset  int    // and so are the bytes before this one
}

type entry struct {
	sock.Route
	length     int32 // with the path
	pathLength uint8
	truncated  bool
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

// fits reports whether d may join queues whose sizes come to used.
func fits(d *sock.Datagram, used, limit int) bool {
	return used == 0 || len(d.Path)+len(d.Bytes)+overhead <= limit-used
}

func (q *datagramQueue) memory() int { return cap(q.bytes) + cap(q.entries)*overhead }

func (q *datagramQueue) push(d *sock.Datagram) {
	// Compacting only once half has been consumed keeps the cost for each datagram constant.
	if gone := q.offset + q.first*overhead; gone > q.size() {
		q.entries = q.entries[:copy(q.entries, q.entries[q.first:])]
		q.bytes = q.bytes[:copy(q.bytes, q.bytes[q.offset:])]
		q.first, q.offset = 0, 0
	}
	q.entries = append(q.entries, entry{d.Route, int32(len(d.Path) + len(d.Bytes)), uint8(len(d.Path)), d.Truncated})
	q.bytes = append(append(q.bytes, d.Path...), d.Bytes...)
}

// peek fills batch with the first datagrams, and returns those. Their bytes stay valid until the
// next push.
func (q *datagramQueue) peek(batch []sock.Datagram) []sock.Datagram {
	batch = batch[:min(len(batch), q.len())]
	bytes := q.bytes[q.offset:]
	for i := range batch {
		e := &q.entries[q.first+i]
		batch[i] = sock.Datagram{Bytes: bytes[e.pathLength:e.length], Route: e.Route, Truncated: e.truncated}
		if e.pathLength > 0 {
			batch[i].Path = string(bytes[:e.pathLength])
		}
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
