package stream

import (
	"errors"
	"io"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
)

// A readArena is the memory that a loop's streams read into. A stream with no input left over is lent
// the bytes where they are, and copies only what its handler does not consume.
type readArena struct {
	memory []byte
	kept   int // so much of it holds staged output, until the batch is flushed

	owner   *Stream
	lent    []byte // the owner's input
	lentEnd int
}

// space returns n bytes to read into. Nothing may be lent.
func (a *readArena) space(n int) []byte {
	if len(a.memory) < a.kept+n {
		a.memory = make([]byte, max(batchBytes+n, 2*len(a.memory)))
	}
	return a.memory[a.kept : a.kept+n]
}

// lend makes the first n bytes of the last space the input of s.
func (a *readArena) lend(s *Stream, n int) {
	a.owner, a.lentEnd = s, a.kept+n
	a.lent = a.memory[a.kept:a.lentEnd]
}

// justConsumed returns p if that is the last bytes consumed of those lent, and otherwise nil. It slices
// the arena, so that p does not escape.
func (a *readArena) justConsumed(p []byte) []byte {
	end := a.lentEnd - len(a.lent)
	if start := end - len(p); a.owner != nil && 0 <= start && start < end && &p[0] == &a.memory[start] {
		return a.memory[start:end]
	}
	return nil
}

// reclaimInput ends the loan, and copies what is left of it to the owner's buffer.
func (l *loopState) reclaimInput() {
	if a := &l.input; a.owner != nil && len(a.lent) > 0 {
		a.owner.needBuffers().in.Write(a.lent)
	}
	l.input.owner = nil
}

func (s *Stream) wantsRead() bool {
	switch {
	case s.phase != open || s.atEOF():
		return false
	case s.isClosing():
		return s.kind.IsSocket() // elsewhere unread input does no harm
	case s.waits(Reading, waitRate):
		return false
	case s.failed && s.unread() == 0:
		return true // even during a pause, to learn whether there is any input left to wait for
	}
	// Input that is due to be delivered goes first. Otherwise a handler that takes one message at a
	// time, between pauses, would fall behind by a whole read each time.
	return s.readWaits == 0 && !s.isDue(dueData) && s.handler.Data != nil && s.readRoom() > 0
}

// readsLastInput reports whether a failure has left the stream to read what its transport still
// holds, without waiting for more. A filter leaves that to the stream beneath it.
func (s *Stream) readsLastInput() bool { return s.failed && s.lower() == nil }

// readsAtOnce reports whether the next read needs no readiness.
func (s *Stream) readsAtOnce() bool { return s.readsLastInput() || s.hasReadAhead() }

// readRoom returns how much the next read may bring.
func (s *Stream) readRoom() int {
	if high := s.settings.ReadHigh; high > 0 && !s.isClosing() {
		return min(high-s.unread(), s.settings.MaxRead)
	}
	return s.settings.MaxRead
}

// read reads from the transport into ahead, or if that is nil into the input. Only its result can end
// the input: a hang-up just means that it should try.
func (s *Stream) read(room int, ahead *buffer.Buffer) {
	room, _ = s.allowance(Reading, room)
	if room == 0 {
		return
	}
	var n int
	var err error
	if t := s.transport(); t != nil {
		n, err = t.read(room)
	} else if s.ext != nil && ahead == nil {
		n, err = s.readInKernel(room)
	}
	switch arena := &s.loopState().input; {
	case n > 0 || err != nil || !s.io.Active():
	case ahead == nil && s.unread() > 0:
		n, err = s.calls().Read(s.io.FD(), s.kind, s.buffers.in.Reserve(room))
		_ = s.buffers.in.Commit(n)
	default:
		p := arena.space(room)
		n, err = s.calls().Read(s.io.FD(), s.kind, p)
		if n > 0 && ahead != nil {
			ahead.Write(p[:n])
		} else if n > 0 {
			arena.lend(s, n)
		}
	}
	if n > 0 {
		s.onRead(n)
		if ahead == nil {
			s.inputGrew()
		}
	}
	if err != nil {
		s.readFailed(err, ahead != nil)
	}
}

func (s *Stream) readFailed(err error, ahead bool) {
	again := errors.Is(err, sock.ErrAgain)
	clean := again || err == io.EOF //nolint:errorlint // an error that wraps it is not a clean end
	switch {
	case again && !s.readsLastInput():
	case ahead:
		s.setEOFAhead()
		if !clean {
			s.fail(err) // what was read ahead is delivered first
		}
	case clean:
		s.setEOFSeen()
	default:
		s.abort(err)
	}
}

// inputGrew follows up on bytes that were added to the input.
func (s *Stream) inputGrew() {
	s.markDue(dueData)
	if s.isClosingOrEnded() {
		if s.buffers != nil {
			s.buffers.stall.inputAt = now(s.Loop())
		}
		s.discardInput()
	}
	s.chargeMemory()
}

// redeliver has Data run on what is buffered, without waiting for more.
func (s *Stream) redeliver() {
	if s.unread() > 0 {
		s.markDue(dueData)
	}
	s.schedule()
}

// resumeReading removes a reason to wait, and redelivers if reading did wait for it.
func (s *Stream) resumeReading(why waitReasons) {
	if s.waits(Reading, why) {
		s.removeWait(Reading, why)
		s.redeliver()
	}
}

func (s *Stream) mayDeliver() bool { return s.isDue(dueData) && !s.isPaused() && s.handler.Data != nil }

// deliver runs Data, if it is due.
func (s *Stream) deliver() {
	if !s.mayDeliver() {
		return
	}
	s.clearDue(dueData | dueDataAtEOF)
	if s.failed && s.buffers != nil { // the program is still at work
		s.buffers.producerFailed = false
		s.restartStallTimer()
	}
	l, before := s.loopState(), s.unread()
	if before >= s.settings.ReadLow {
		l.replying, l.consumer = s, s.handler
		eddy.MeterAs(l.loop, s.handler.Data)
		s.handler.Data(s, Input{s})
		l.replying, l.consumer = nil, nil
	}
	switch left, high := s.unread(), s.settings.ReadHigh; {
	case left == 0:
	case high > 0 && left >= high && left < before:
		s.markDue(dueData) // no read will come to prompt it
	case high == 0 && left >= s.settings.MaxInput && !s.isPaused() && !s.isDue(dueData):
		s.abort(ErrInputLimit) // the handler has seen it all, and is still waiting for more
	}
}

// reportEOF reports the end of input, once the handler has seen all that came before.
func (s *Stream) reportEOF() {
	if s.failed {
		s.endIfDelivered() // a read may find a clean end only because a write has taken the error
		return
	}
	if s.input != eofSeen || s.isDue(dueConnected) || s.isPaused() || s.mayDeliver() {
		return
	}
	switch {
	case s.isDue(dueDataAtEOF):
		s.clearDue(dueDataAtEOF)
		s.redeliver()
	case s.handler.EOF != nil:
		s.setEOFReported()
		s.loopState().consumer = s.handler
		s.notify(eofEvent, s.handler.EOF)
		s.loopState().consumer = nil
	default:
		s.closeByDefault()
	}
}

// endIfDelivered ends a failed stream unless Data has yet to see some of its input.
func (s *Stream) endIfDelivered() {
	if s.isDue(dueConnected) || s.isClosingOrEnded() {
		return
	}
	if s.io.Active() && s.input == inputOpen && s.readRoom() <= 0 && !s.hasReadAhead() {
		s.read(1, &s.buffers.ahead) // at the read high mark, to learn whether there is more
	}
	exhausted := s.atEOF() || s.input == eofAhead && (s.buffers == nil || s.buffers.ahead.Len() == 0)
	unseen := !exhausted || s.unread() > 0 && (s.isDue(dueData) || s.isPaused())
	if s.handler.Data == nil || !unseen {
		s.endFailed()
	}
}

// A stream stops reading while its replies wait. If the peer does the same, or sends all its requests
// before it reads, each waits for the other. So once its output has stood still for a second, the
// stream reads ahead.
//
// Those bytes extend the kernel's receive buffer. They wait in the lowest stream, apart from its
// input, and later become input one read's worth at a time. So the handler, the filters and the input
// limit see what they would have seen without it.

// updateReadAhead decides whether s, which has buffers, reads ahead. After one stall it does so whenever
// replies hold up its reading, until it is idle: a peer that reads ahead too makes the output move.
func (s *Stream) updateReadAhead() {
	b := s.buffers
	was := b.readsAhead
	b.hasStalled = b.hasStalled || b.stalled
	b.readsAhead = b.hasStalled && s.lower() == nil && s.top().waits(Reading, waitReplies) && !s.settings.NoReadAhead
	if b.readsAhead != was {
		s.schedule()
	}
}

// readAheadRoom returns how much the stream may read ahead now.
func (s *Stream) readAheadRoom() int {
	const largestBlock = 65 << 10 // by which a buffer's memory may grow beyond the bytes that are added

	if s.buffers == nil || !s.buffers.readsAhead || s.input != inputOpen || s.isClosingOrEnded() || s.failed || s.waits(Reading, waitRate) {
		return 0
	}
	top, memory := s.top(), &s.loopState().memory
	if top.waits(Reading, ^(waitReplies|waitJobs|waitRate)) || top.handler.Data == nil {
		return 0
	}
	limit := top.settings.ReadHigh
	if limit == 0 {
		limit = top.settings.MaxInput
	}
	spare := min(s.settings.MaxLoopMemory/4, s.settings.MaxLoopMemory-memory.buffers.Total()) - memory.readAhead.Total()
	return max(min(limit-top.unread()-s.buffers.ahead.Len(), spare-largestBlock, s.settings.MaxRead), 0)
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
