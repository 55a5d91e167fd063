package stream

// A stream stops reading while its replies wait. If the peer does the same, or sends all its requests
// before it reads, each waits for the other. So once its output has stood still for a second, the
// stream reads ahead.
//
// Those bytes extend the kernel's receive buffer. They wait in the lowest stream, apart from its
// input, and later become input one read's worth at a time. So the handler, the filters and the input
// limit see what they would have seen without it.

// updateReadAhead decides whether s, which has buffers, reads ahead. Once it has begun it goes on
// until the replies have left, for a peer that reads ahead too makes the output move.
func (s *Stream) updateReadAhead() {
	held := s.held
	was := held.readsAhead
	held.readsAhead = (was || held.stalled) && s.lower() == nil && s.top().is(throttled) && !s.settings.NoReadAhead
	if held.readsAhead != was {
		s.touch()
	}
}

// readAheadRoom returns how much the stream may read ahead now.
func (s *Stream) readAheadRoom() int {
	if s.held == nil || !s.held.readsAhead || s.is(eofSeen|eofAhead|closing|broken|ended) ||
		s.rare != nil && s.rare.rates.waiting(Reading) {
		return 0
	}
	top, memory := s.top(), &s.hub().ledger
	if top.is(readPaused|heldUp) || top.handler.Data == nil {
		return 0
	}
	limit := top.settings.ReadHigh
	if limit == 0 {
		limit = top.settings.MaxInput
	}
	spare := min(s.settings.MaxLoopMemory/4, s.settings.MaxLoopMemory-memory.buffers.Total()) - memory.readAhead.Total()
	return max(min(limit-top.unread()-s.held.ahead.Len(), spare-largestBlock, s.settings.MaxRead), 0)
}

// largestBlock is the most by which a buffer's memory may grow beyond the bytes that are added.
const largestBlock = 65 << 10

// hasReadAhead reports whether the next read comes from what was read ahead.
func (s *Stream) hasReadAhead() bool {
	return s.is(eofAhead) || s.held != nil && s.held.ahead.Len() > 0
}

// readAhead reads once, and delivers nothing.
func (s *Stream) readAhead() {
	room := s.readAheadRoom()
	if room > 0 {
		room = s.allowance(Reading, room)
	}
	if room == 0 {
		return
	}
	n, err := s.readTransport(room, &s.held.ahead)
	s.countRead(n)
	s.readEnded(err, eofAhead)
}

// takeReadAhead stands in for a read.
func (s *Stream) takeReadAhead() {
	if s.held == nil || s.held.ahead.Len() == 0 {
		s.unset(eofAhead)
		s.set(eofSeen)
		return
	}
	s.held.ahead.MoveTo(&s.held.in, s.room())
	s.received()
}
