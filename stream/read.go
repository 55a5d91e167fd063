package stream

import (
	"errors"
	"io"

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
	}
	// Input that is due to be offered goes first. Otherwise a handler that takes one message at a
	// time, between pauses, would fall behind by a whole read each time.
	return !s.paused() && !s.is(offered) && s.handler.Data != nil && s.room() > 0
}

// salvaging reports whether a failed write has left the stream to read what its transport still
// holds, without waiting for more. A filter leaves that to the stream beneath it.
func (s *Stream) salvaging() bool { return s.is(broken) && s.lower() == nil }

// room returns how much the next read may bring.
func (s *Stream) room() int {
	if high := s.settings.ReadHigh; high > 0 && !s.is(closing) {
		return min(high-s.unread(), s.settings.MaxRead)
	}
	return s.settings.MaxRead
}

// receive reads once. Only its result can end the input: a hang-up just means that it should try.
func (s *Stream) receive() {
	room := s.allowance(Reading, s.room())
	if room == 0 {
		return
	}
	var n int
	var err error
	if link := s.link(); link != nil {
		n, err = link.read(room)
	} else {
		n, err = s.readDescriptor(room)
	}
	if n > 0 {
		s.received(n)
	}
	switch {
	case err == nil:
	case errors.Is(err, sock.ErrAgain):
		if s.salvaging() {
			s.set(eofSeen)
		}
	case err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
		s.set(eofSeen)
	default:
		s.abort(err)
	}
}

func (s *Stream) readDescriptor(room int) (int, error) {
	if s.is(inBulk) {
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
	case n == 0 || s.is(closing):
	case s.unread() == 0:
		h.lend(s, n)
	default:
		s.held.in.Write(p[:n])
	}
	return n, err
}

// received follows up on n bytes that were added to the input.
func (s *Stream) received(n int) {
	s.set(offered)
	s.count(Reading, n)
	if s.is(closing | ended) {
		s.dropInput()
		return
	}
	if s.rare != nil {
		s.progress(Reading, n)
	}
	if s.held != nil {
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
	s.unset(offered)
	h, before := s.hub(), s.unread()
	if before >= s.settings.ReadLow {
		h.replying = s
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
	if !s.is(eofSeen) || s.is(eofReported|justConnected) || s.paused() || s.mayDeliver() {
		return
	}
	if s.handler.EOF == nil && s.hasJobs() && !s.is(broken) {
		return
	}
	s.set(eofReported)
	switch {
	case s.is(broken):
		s.abort(nil) // a failed write can swallow the reset, so this is no clean end
	case s.handler.EOF != nil:
		s.handler.EOF(s)
	case s.unread() > 0:
		s.CloseWithError(io.ErrUnexpectedEOF)
	default:
		s.Close()
	}
}
