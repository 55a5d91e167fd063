package stream

import "example.com/eddy/buffer"

const spareHoldings = 1024

// holdings are the buffers of a stream that has bytes waiting. The program never sees them, so
// they can pass from one stream to the next.
type holdings struct {
	in, out buffer.Buffer
	entry   int // in the ledger
	miss    miss

	// replies is how far the stream's own Data callbacks are ahead of the transport. Any byte sent
	// pays it off, which bounds the output without tracking whose bytes those were.
	replies int

	callback uint64 // the last one that wrote
	leftOver int    // the output that was waiting when it began
}

// A ledger knows how much buffer memory each of a loop's streams holds.
type ledger struct {
	total   int
	entries []ledgerEntry
	spare   []*holdings
}

type ledgerEntry struct {
	bytes  int
	holder *Stream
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
		s.held = new(holdings)
	}
	s.held.entry = len(l.entries)
	l.entries = append(l.entries, ledgerEntry{holder: s})
	return s.held
}

// account brings the ledger up to date, and enforces the loop's limit. That may end s.
func (s *Stream) account() {
	l := &s.hub().ledger
	entry := &l.entries[s.held.entry]
	growth := s.held.in.Footprint() + s.held.out.Footprint() - entry.bytes
	entry.bytes += growth
	l.total += growth
	for growth > 0 && l.total > s.settings.MaxLoopMemory {
		victim := l.largest()
		victim.abort(ErrMemoryLimit)
		victim.dropBuffers()
	}
}

func (l *ledger) largest() *Stream {
	var largest ledgerEntry
	for _, e := range l.entries {
		if e.bytes > largest.bytes {
			largest = e
		}
	}
	return largest.holder
}

func (s *Stream) dropInput() {
	s.unset(offered)
	if h := s.hub(); h.borrower == s {
		h.loan = nil
	}
	if s.held != nil {
		s.held.miss.shift(s.held.in.Len())
		s.held.in.Reset()
		s.account()
	}
}

// dropOutput counts the output as unsent.
func (s *Stream) dropOutput() {
	s.sealRemote()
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
	if s.is(ended) || held.in.Len()+held.out.Len() == 0 {
		held.in.Reset()
		held.out.Reset()
	}
	held.in.Compact()
	held.out.Compact()
	s.account()
	if held.in.Len()+held.out.Len() > 0 {
		return
	}
	l := &s.hub().ledger
	last := len(l.entries) - 1
	moved := l.entries[last]
	moved.holder.held.entry = held.entry
	l.entries[held.entry] = moved
	l.entries[last] = ledgerEntry{}
	l.entries, s.held = l.entries[:last], nil
	if len(l.spare) < spareHoldings {
		held.replies, held.leftOver, held.miss.from, held.miss.to = 0, 0, 0, 0
		l.spare = append(l.spare, held)
	}
}
