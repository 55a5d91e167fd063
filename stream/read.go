package stream

import (
	"errors"
	"io"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
)

func (s *Stream) wantsRead() bool {
	switch {
	case s.is(connecting | eofSeen | ended):
		return false
	case s.is(closing):
		return s.kind.IsSocket() // elsewhere unread input does no harm
	case s.rare != nil && s.rare.rates.waiting(Reading):
		return false
	case s.is(broken) && s.unread() == 0:
		return true // even during a pause, to learn whether there is any input left to wait for
	}
	// Input that is due to be offered goes first. Otherwise a handler that takes one message at a
	// time, between pauses, would fall behind by a whole read each time.
	return !s.paused() && !s.is(offered) && s.handler.Data != nil && s.room() > 0
}

// salvaging reports whether a failed write has left the stream to read what its transport still
// holds, without waiting for more. A filter leaves that to the stream beneath it.
func (s *Stream) salvaging() bool { return s.is(broken) && s.lower() == nil }

// readsAtOnce reports whether the next read needs no readiness.
func (s *Stream) readsAtOnce() bool { return s.salvaging() || s.hasReadAhead() }

// probeAtHighMark lets a failed stream that has no room learn whether any input is left to wait for.
func (s *Stream) probeAtHighMark() {
	if s.is(broken) && !s.is(eofSeen|ended) && s.link() == nil && s.held != nil && s.room() <= 0 && !s.hasReadAhead() {
		_, err := s.readTransport(1, &s.held.ahead)
		s.readEnded(err, eofSeen)
	}
}

// room returns how much the next read may bring.
func (s *Stream) room() int {
	if high := s.settings.ReadHigh; high > 0 && !s.is(closing) {
		return min(high-s.unread(), s.settings.MaxRead)
	}
	return s.settings.MaxRead
}

// receive reads once. Only its result can end the input: a hang-up just means that it should try.
func (s *Stream) receive() {
	if s.hasReadAhead() {
		s.takeReadAhead()
		return
	}
	room := s.allowance(Reading, s.room())
	if room == 0 {
		return
	}
	n, err := s.readTransport(room, nil)
	if n > 0 {
		s.countRead(n)
		s.received()
	}
	if err != nil {
		s.readEnded(err, eofSeen)
	}
}

// readTransport reads into ahead, or if that is nil into the input.
func (s *Stream) readTransport(room int, ahead *buffer.Buffer) (int, error) {
	if link := s.link(); link != nil {
		return link.read(room)
	}
	if s.is(inBulk) && ahead == nil {
		if n, err := s.splice(room); n > 0 || err != nil {
			return n, err
		}
	}
	h := s.hub()
	p := h.space(room)
	if s.is(ended) { // sending the batch took the loop past its memory limit
		return 0, nil
	}
	n, err := sock.Read(s.io.FD(), s.kind, p)
	switch {
	case n == 0:
	case ahead != nil:
		ahead.Write(p[:n])
	case s.unread() == 0:
		h.lend(s, n)
	default:
		s.held.in.Write(p[:n])
	}
	return n, err
}

// readEnded follows up on a read's error. A clean end sets eof.
func (s *Stream) readEnded(err error, eof state) {
	switch {
	case err == nil:
	case errors.Is(err, sock.ErrAgain):
		if s.salvaging() {
			s.set(eof)
		}
	case err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
		s.set(eof)
	case eof == eofAhead:
		s.set(eof)
		s.failWrite(err) // what was read ahead is delivered first
	default:
		s.abort(err)
	}
}

// countRead follows up on n bytes that came from the transport.
func (s *Stream) countRead(n int) {
	s.count(Reading, n)
	if s.rare != nil && n > 0 && !s.is(closing|ended) {
		s.progress(Reading, n)
	}
}

// received follows up on bytes that were added to the input.
func (s *Stream) received() {
	s.set(offered)
	if s.is(closing | ended) {
		if s.rare != nil && s.rare.closer != nil {
			s.rare.closer.inputAt = s.now()
		}
		s.discardInput()
	} else if s.held != nil {
		s.account()
	}
}

// offerAgain has Data run on what is buffered, without waiting for more.
func (s *Stream) offerAgain() {
	if s.unread() > 0 {
		s.set(offered)
	}
	s.touch()
}

func (s *Stream) mayDeliver() bool { return s.is(offered) && !s.paused() && s.handler.Data != nil }

// deliver runs Data, if it is due.
func (s *Stream) deliver() {
	if !s.mayDeliver() {
		return
	}
	s.unset(offered | offerAtEOF)
	if s.held != nil {
		s.held.producerFailed = false
		if s.is(broken) {
			s.held.stall.restart(s.now())
		}
	}
	h, before := s.hub(), s.unread()
	if before >= s.settings.ReadLow {
		h.replying = s
		eddy.Attribute(h.loop, s.handler.Data)
		s.handler.Data(s, Input{s})
		h.replying = nil
	}
	h.reclaim()
	if left := s.unread(); left > 0 {
		if high := s.settings.ReadHigh; high > 0 && left >= high && left < before {
			s.set(offered) // no read will come to prompt it
		}
		s.limitInput()
	}
}

// limitInput ends a stream whose handler has seen too much input, and is still waiting for more.
func (s *Stream) limitInput() {
	if s.settings.ReadHigh == 0 && s.unread() >= s.settings.MaxInput && !s.paused() && !s.is(offered) {
		s.abort(ErrInputLimit)
	}
}

// reportEOF tells of the end of input, once the handler has seen all that came before.
func (s *Stream) reportEOF() {
	if s.is(broken) {
		s.probeAtHighMark()
		s.endIfDelivered() // a failed write can swallow the reset, so there is no clean end
		return
	}
	if !s.is(eofSeen) || s.is(eofReported|justConnected) || s.paused() || s.mayDeliver() {
		return
	}
	switch {
	case s.is(offerAtEOF):
		s.unset(offerAtEOF)
		s.offerAgain()
	case s.handler.EOF != nil:
		s.set(eofReported)
		s.tell(eofReported, s.handler.EOF)
	default:
		s.closeAtEOF()
	}
}

// closeAtEOF is the default close, which waits until the stream owes nothing.
func (s *Stream) closeAtEOF() {
	s.takeRemoteWrites()
	if s.copying() && !s.is(ended) {
		s.output() // for its stall timer
		return
	}
	if s.unanswered() > 0 || s.awaitsDrain() || s.is(closing|ended) {
		return
	}
	if !s.is(writeClosed) {
		s.set(closedAtEOF)
	}
	s.set(eofReported)
	if s.unread() > 0 {
		s.CloseWithError(io.ErrUnexpectedEOF)
	} else {
		s.Close()
	}
}

// endIfDelivered ends a broken stream unless Data has yet to see some of its input.
func (s *Stream) endIfDelivered() {
	unseen := !s.is(eofSeen) || s.unread() > 0 && (s.is(offered) || s.paused())
	if !s.is(justConnected|closing|ended) && (s.handler.Data == nil || !unseen) {
		s.endBroken()
	}
}
