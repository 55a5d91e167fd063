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
	b := s.buffers
	was := b.readsAhead
	b.readsAhead = (was || b.stalled) && s.lower() == nil && s.top().waits(Reading, waitReplies) && !s.settings.NoReadAhead
	if b.readsAhead != was {
		s.schedule()
	}
}

// readAheadRoom returns how much the stream may read ahead now.
func (s *Stream) readAheadRoom() int {
	const largestBlock = 65 << 10 // by which a buffer's memory may grow beyond the bytes that are added

	if s.buffers == nil || !s.buffers.readsAhead || s.input != inputOpen || s.isDone() || s.failed || s.waits(Reading, waitRate) {
		return 0
	}
	top, memory := s.top(), &s.loopState().memory
	if top.waits(Reading, waitProgram|waitRelay) || top.handler.Data == nil {
		return 0
	}
	limit := top.settings.ReadHigh
	if limit == 0 {
		limit = top.settings.MaxInput
	}
	spare := min(s.settings.MaxLoopMemory/4, s.settings.MaxLoopMemory-memory.buffers.Total()) - memory.readAhead.Total()
	return max(min(limit-top.unread()-s.buffers.ahead.Len(), spare-largestBlock, s.settings.MaxRead), 0)
}

func (s *Stream) readAhead() {
	if room := s.readAheadRoom(); room > 0 {
		s.read(room, &s.buffers.ahead)
	}
}

// hasReadAhead reports whether the next input comes from what was read ahead.
func (s *Stream) hasReadAhead() bool {
	return s.input == eofAhead || s.buffers != nil && s.buffers.ahead.Len() > 0
}

func (s *Stream) takeReadAhead() {
	if s.buffers == nil || s.buffers.ahead.Len() == 0 {
		s.setEOFSeen()
		return
	}
	s.buffers.ahead.MoveTo(&s.buffers.in, s.readRoom())
	s.inputGrew()
}
