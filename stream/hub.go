package stream

import (
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
)

// A hub is what the streams of one loop share.
//
// Above all they share the memory that they read into. A stream with no input left over is lent
// the bytes where they landed, and copies only what its handler does not consume. If the handler
// forwards them, they are sent from there too. So an echo or a proxy that keeps up touches no
// buffer of its own.
type hub struct {
	loop      *eddy.Loop
	closed    bool
	newest    *Stream
	listeners map[*Listener]struct{}

	current  *Stream // in step
	replying *Stream // in its Data callback

	memory    []byte
	borrower  *Stream
	loan      buffer.Buffer // the borrower's input: a reference to memory
	forwardTo *Stream
	forward   []byte // part of memory, and all of forwardTo's output

	pins  buffer.Pins // keep what Input has shown intact until the callback ends
	unpin eddy.Timer  // fed when that callback is not a stream's
	empty buffer.Buffer
	views [sock.MaxViews][]byte

	pipe sock.Pipe // for relays; empty between steps

	ledger
	inFlight atomic.Int64 // memory of writes that other goroutines have posted
}

var hubs = eddy.NewLocal(newHub, (*hub).close)

func newHub(loop *eddy.Loop) *hub {
	h := &hub{loop: loop, listeners: make(map[*Listener]struct{})}
	h.unpin.Init(loop, h.pins.Release)
	return h
}

func newSettings(call string, loop *eddy.Loop, config Config) (*settings, error) {
	loop.AssertOwner(call)
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	h := hubs.Get(loop)
	if h.closed {
		return nil, eddy.ErrClosed
	}
	return &settings{Config: config, hub: h}, nil
}

func (h *hub) add(s *Stream) {
	if s.older = h.newest; s.older != nil {
		s.older.newer = s
	}
	h.newest = s
}

func (h *hub) remove(s *Stream) {
	if s.older != nil {
		s.older.newer = s.newer
	}
	if s.newer != nil {
		s.newer.older = s.older
	} else {
		h.newest = s.older
	}
	s.older, s.newer = nil, nil
}

func (h *hub) readMemory(n int) []byte {
	if len(h.memory) < n {
		h.memory = make([]byte, max(n, 2*len(h.memory)))
	}
	return h.memory[:n]
}

// reclaim takes the read memory back.
func (h *hub) reclaim() {
	if s := h.forwardTo; s != nil {
		s.sendForwarded()
	}
	if s := h.borrower; s != nil {
		h.borrower = nil
		if h.loan.Len() > 0 {
			s.hold().in.Write(h.loan.Front())
			h.loan.Reset()
			s.account()
		}
	}
}

// pin keeps the first chunk of b intact until the current callback has returned.
func (h *hub) pin(b *buffer.Buffer) {
	if b == &h.loan || b.Len() == 0 {
		return
	}
	h.pins.Add(b)
	if h.current == nil {
		h.unpin.Feed()
	}
}

// close ends everything as the loop closes. Newer streams go first, so that a filter hands its
// output down before the stream beneath it sends for the last time.
func (h *hub) close() {
	h.closed = true
	for ln := range h.listeners {
		_ = ln.Close()
	}
	var oldest *Stream
	for s := h.newest; s != nil; s = s.older {
		s.closeWithLoop()
		oldest = s
	}
	defer func() {
		if h.newest != nil { // a Closed callback panicked
			h.close()
		}
	}()
	for oldest != nil {
		s := oldest
		oldest = s.newer
		s.step(0)
	}
	h.pins.Release()
	h.pipe.Close()
}
