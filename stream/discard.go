package stream

import (
	"errors"
	"io"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
)

// This file is about input that the program will never see, because the stream is closing or has
// failed. A filter with PeerErrors still looks at it.

// inspector returns the filter that looks at what s discards, or that leads to one which does.
func (s *Stream) inspector() *filterLink {
	for layer := s.above(); layer != nil && !layer.is(connecting); layer = layer.above() {
		if layer.link().(*filterLink).peerErrors {
			return s.above().link().(*filterLink)
		}
	}
	return nil
}

// discardInput drops the stream's input, and what it has read ahead.
func (s *Stream) discardInput() {
	f := s.inspector()
	if f != nil {
		s.Input().MoveTo(&f.discarded, s.unread())
		if s.held != nil {
			s.held.ahead.MoveTo(&f.discarded, s.held.ahead.Len())
		}
	}
	s.dropInput()
	if f != nil {
		f.inspect()
	}
}

// discardArrived empties a socket that cannot linger, because closing it over unread input would
// destroy the output that the kernel still holds. It stops short for a peer that keeps sending.
func (s *Stream) discardArrived() {
	const piece, limit = 16 << 10, 32 << 20
	var scratch buffer.Buffer
	defer scratch.Reset()
	for total := 0; total < limit && s.link() == nil && s.kind.IsSocket() && !s.is(ended); {
		n, err := sock.Read(s.io.FD(), s.kind, scratch.Reserve(piece))
		if err != nil {
			return
		}
		total += n
		if f := s.inspector(); f != nil {
			_ = scratch.Commit(n)
			scratch.MoveTo(&f.discarded, n)
			f.inspect()
		}
	}
}

// endBroken ends a stream whose write has failed, without delivering the rest of its input.
func (s *Stream) endBroken() {
	if bottom := s.bottom(); bottom.inspector() != nil {
		for layer := s; layer != nil; layer = layer.lower() {
			layer.discardInput()
		}
		bottom.discardArrived()
	}
	s.abort(nil)
}

// inspect passes the discarded input through In, only to learn of an error.
func (f *filterLink) inspect() {
	const piece = 64 << 10
	var decoded buffer.Buffer
	for f.last == nil && !f.in.running && f.in.due(f.discarded.Len()) {
		_, _, f.last = f.in.pump(&decoded, &f.discarded, piece, Normal)
		f.notePeerError(f.last)
		if next := f.s.inspector(); next != nil {
			decoded.MoveTo(&next.discarded, decoded.Len())
			next.inspect()
		}
		decoded.Reset()
		if f.last == nil && f.in.starved >= max(f.lower.settings.MaxInput, smallestUnitLimit) {
			f.last = ErrInputLimit
		}
	}
	if f.last != nil {
		f.discarded.Reset()
	}
}

// notePeerError makes what In has returned the error of its stream and those above, in place of the
// transport's.
func (f *filterLink) notePeerError(err error) {
	if !f.peerErrors || err == nil || err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
		return
	}
	bottom := f.s.bottom()
	for layer := f.s; layer != nil; layer = layer.above() {
		if bottom.is(broken) && !layer.is(reported) && errors.Is(layer.rare.err, bottom.rare.err) {
			layer.rare.err = nil
		}
		layer.noteError(err)
	}
}
