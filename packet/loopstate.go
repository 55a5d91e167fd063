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
	dials   queue.Set[*dialer]           // those whose callback is due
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

// moveAll moves the datagrams of from to the end of *to.
func (ls *loopState) moveAll(to **datagramQueue, from *datagramQueue) {
	for from.len() > 0 {
		d := from.pop()
		ls.push(to, &d)
	}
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

// close ends every dial and then every socket as the loop closes, the oldest first.
func (ls *loopState) close() {
	ls.closed = true
	defer func() {
		if ls.dials.Len()+ls.sockets.Len() > 0 { // a callback panicked
			ls.close()
		}
	}()
	for ls.dials.Len() > 0 {
		oldest, _ := ls.dials.First()
		oldest.finish(nil, eddy.ErrClosed)
	}
	for ls.sockets.Len() > 0 {
		oldest, _ := ls.sockets.First()
		oldest.closeWithLoop()
	}
	*ls = loopState{closed: true} // frees the memory, since a closed socket may keep ls reachable for long
}
