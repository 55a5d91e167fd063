package stream

import (
	"sync/atomic"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

// A hub is what the streams of one loop share.
type hub struct {
	loop      *eddy.Loop
	closed    bool
	newest    *Stream
	listeners queue.Set[*Listener]

	current  *Stream // in step
	replying *Stream // in its Data callback
	telling  state   // the event whose callback the current stream is in

	hearsHangUps bool        // the backend can report them alone
	peerPoll     *time.Timer // set while streams are polled for them

	arena

	pins  buffer.Pins // keep what Input has shown intact until the callback ends
	unpin eddy.Timer  // fed when that callback is not a stream's
	views [sock.MaxViews][]byte

	pipe sock.Pipe // for relays; empty between steps

	ledger
	inFlight atomic.Int64 // memory of writes that other goroutines have posted
}

var hubs = eddy.NewLocal(newHub, (*hub).close)

func newHub(loop *eddy.Loop) *hub {
	h := &hub{loop: loop}
	h.hearsHangUps = loop.Backend().Features&eddy.HangUpAlone != 0
	h.unpin.Init(loop, h.pins.Release)
	h.sendSoon.Init(loop, h.sendBatch)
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

// pin keeps the first chunk of b intact until the current callback has returned.
func (h *hub) pin(b *buffer.Buffer) {
	if b.Len() == 0 {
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
	if h.peerPoll != nil {
		h.peerPoll.Stop()
	}
	h.sendBatch()
	for ln := range h.listeners.All() {
		_ = ln.Close()
	}
	for s := h.newest; s != nil; s = s.older {
		if !s.is(closing|ended) && s.above() == nil {
			s.noteError(eddy.ErrClosed) // before a peer on this loop goes, and gives it another reason
		}
	}
	h.endStreams(h.newest)
}

// endStreams ends s and the streams older than it, and then has all of the loop's run Closed. A panic
// in a filter or a callback spares the rest.
func (h *hub) endStreams(s *Stream) {
	next := s
	defer func() {
		if next == nil {
			return
		}
		next.abort(eddy.ErrClosed)
		h.endStreams(next)
	}()
	var oldest *Stream
	for ; next != nil; next = next.older {
		next.closeWithLoop()
		oldest = next
	}
	h.reportStreams(oldest)
}

// reportStreams has s and the streams newer than it run Closed.
func (h *hub) reportStreams(next *Stream) {
	finished := false
	defer func() {
		if !finished {
			h.reportStreams(next)
		}
	}()
	for next != nil {
		s := next
		next = s.newer
		s.step(0)
	}
	finished = true
	h.pins.Release()
	h.pipe.Close()
}
