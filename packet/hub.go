package packet

import (
	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A hub is what the sockets of one loop share.
type hub struct {
	closed         bool
	oldest, newest *Socket                      // of those that are open, or whose Closed is due
	carrier        sock.Carrier                 // holds the memory that datagrams are received into
	batch          [sock.MaxBatch]sock.Datagram // on their way to the carrier

	spares      []*queue
	spareMemory int
}

// maxSpareMemory is how much the empty queues may hold: a full batch of the largest replies, twice.
const maxSpareMemory = 2 * sock.MaxBatch * (sock.MaxDatagram + overhead)

var (
	hubs       = eddy.NewLocal(newHub, (*hub).close)
	newCarrier = sock.NewCarrier // tests put others here
)

func newHub(*eddy.Loop) *hub {
	return &hub{carrier: newCarrier()}
}

func (h *hub) add(s *Socket) {
	if s.older = h.newest; s.older != nil {
		s.older.newer = s
	} else {
		h.oldest = s
	}
	h.newest = s
}

func (h *hub) remove(s *Socket) {
	if s.older != nil {
		s.older.newer = s.newer
	} else {
		h.oldest = s.newer
	}
	if s.newer != nil {
		s.newer.older = s.older
	} else {
		h.newest = s.older
	}
	s.older, s.newer = nil, nil
}

// push adds a copy of d to *q, which is taken from the spares if it is nil.
func (h *hub) push(q **queue, d *sock.Datagram) {
	if last := len(h.spares) - 1; *q == nil && last >= 0 {
		*q, h.spares[last], h.spares = h.spares[last], nil, h.spares[:last]
		h.spareMemory -= (*q).memory()
	} else if *q == nil {
		*q = new(queue)
	}
	(*q).push(d)
}

// reclaim takes *q back if it is empty.
func (h *hub) reclaim(q **queue) {
	if *q == nil || (*q).len() > 0 {
		return
	}
	if memory := (*q).memory(); h.spareMemory+memory <= maxSpareMemory {
		h.spares = append(h.spares, *q)
		h.spareMemory += memory
	}
	*q = nil
}

// close ends every socket as the loop closes, the oldest first.
func (h *hub) close() {
	h.closed = true
	defer func() {
		if h.oldest != nil { // a Closed callback panicked
			h.close()
		}
	}()
	for h.oldest != nil {
		h.oldest.closeWithLoop()
	}
	h.carrier, h.spares = nil, nil // a closed socket may keep the hub reachable for long
}
