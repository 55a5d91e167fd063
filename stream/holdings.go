package stream

import "example.com/eddy/buffer"

const spareHoldings = 1024

// holdings are the buffers of a stream that has bytes waiting. The program never sees them, so
// they can pass from one stream to the next.
type holdings struct {
	s       *Stream
	in, out buffer.Buffer
	miss    miss

	ahead      buffer.Buffer // read ahead, and not yet input
	readsAhead bool

	stall          stallTimer
	stalled        bool // the output has stood still for long enough to read ahead
	producerFailed bool // Drained has found the stream broken, and may never resume its reading

	retained int // by the buffers, as the ledger last saw it
	ranking  *ranking
	rank     int

	// replies is how far the stream's own Data callbacks are ahead of the transport. Any byte sent
	// pays it off, which bounds the output without tracking whose bytes those were.
	replies int

	callback uint64 // the last one that wrote
	leftOver int    // the output that was waiting when it began
}

// queued returns the length of the stream's own output.
func (s *Stream) queued() int {
	if s.forwarded != 0 {
		return len(s.hub().batch[s.forwarded-1].bytes)
	}
	if s.held == nil {
		return 0
	}
	return s.held.out.Len()
}

// hold returns the stream's buffers, which stay its own at least until its next step ends. Call
// account after changing them.
func (s *Stream) hold() *holdings {
	if s.held != nil {
		return s.held
	}
	l := &s.hub().ledger
	if last := len(l.spare) - 1; last >= 0 {
		s.held, l.spare = l.spare[last], l.spare[:last]
	} else {
		s.held = s.hub().newHoldings()
	}
	s.held.s = s
	l.unranked.add(s.held)
	return s.held
}

func (h *hub) newHoldings() *holdings {
	held := new(holdings)
	held.in.SetAccount(&h.buffers)
	held.out.SetAccount(&h.buffers)
	held.ahead.SetAccount(&h.readAhead)
	held.stall.timer.Init(h.loop, func() { held.stall.fire(held.s) })
	return held
}

func (s *Stream) dropInput() {
	s.unset(offered)
	if h := s.hub(); h.borrower == s {
		h.loan = nil
	}
	if s.held != nil {
		s.held.miss.shift(s.held.in.Len())
		s.held.in.Reset()
		s.held.ahead.Reset()
		s.account()
	}
}

// dropOutput counts the output as unsent.
func (s *Stream) dropOutput() {
	s.sealRemote(true)
	s.dropReplies()
	if n := s.queued(); n > 0 {
		s.needRare().unsent += n
	}
	s.takeForwarded()
	if s.held != nil {
		s.held.out.Reset()
		s.payReplies(s.held.replies)
		s.account()
	}
}

func (s *Stream) dropBuffers() {
	s.dropOutput()
	s.dropInput()
}

// releaseHoldings trims the buffers at the end of a step, and gives them up if they are empty.
func (s *Stream) releaseHoldings() {
	held := s.held
	if held == nil {
		return
	}
	idle := s.is(ended) || held.in.Len()+held.out.Len()+held.ahead.Len() == 0 && !s.hasReplies() && !s.awaitsLastReply()
	if !idle {
		held.in.Compact()
		held.out.Compact()
		held.ahead.Compact()
		s.account()
		return
	}
	held.in.Reset()
	held.out.Reset()
	if held.stall.running {
		held.stall.stop()
	}
	held.ranking.remove(held)
	s.held, held.s = nil, nil
	if l := &s.hub().ledger; len(l.spare) < spareHoldings {
		held.replies, held.leftOver, held.retained, held.miss.from, held.miss.to = 0, 0, 0, 0, 0
		held.readsAhead, held.stalled, held.producerFailed = false, false, false
		l.spare = append(l.spare, held)
	}
}
