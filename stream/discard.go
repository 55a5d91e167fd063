package stream

import (
	"errors"
	"io"

	"example.com/eddy/buffer"
)

// This file is about input that the program will never see, because the stream is closing or has
// failed. A filter with PeerErrors still looks at it.

// inspectingFilter returns the filter above s, if it or one further up looks at what s discards.
func (s *Stream) inspectingFilter() *filterTransport {
	for layer := s.above(); layer != nil && layer.filter().opened; layer = layer.above() {
		if layer.filter().peerErrors {
			return s.above().filter()
		}
	}
	return nil
}

// discardInput drops the stream's input, and what it has read ahead.
func (s *Stream) discardInput() {
	f := s.inspectingFilter()
	if f != nil {
		s.Input().MoveTo(&f.discarded, s.unread())
		if s.buffers != nil {
			s.buffers.ahead.MoveTo(&f.discarded, s.buffers.ahead.Len())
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
	for total := 0; total < limit && s.io.Active() && s.kind.IsSocket(); {
		n, err := s.calls().Read(s.io.FD(), s.kind, scratch.Reserve(piece))
		_ = scratch.Commit(n) // even of nothing, or the memory would not go back to its pool
		if err != nil {
			return
		}
		total += n
		if f := s.inspectingFilter(); f != nil {
			scratch.MoveTo(&f.discarded, n)
			f.inspect()
		}
		scratch.Reset()
	}
}

// endFailed ends a stream whose write has failed, without delivering the rest of its input.
func (s *Stream) endFailed() {
	if bottom := s.bottom(); bottom.inspectingFilter() != nil {
		for layer := s; layer != nil; layer = layer.lower() {
			layer.discardInput()
		}
		bottom.discardArrived()
	}
	s.abort(nil)
}

// inspect passes the discarded input through In, only to learn of an error.
func (f *filterTransport) inspect() {
	const piece = 64 << 10
	var decoded buffer.Buffer
	for f.readErr == nil && !f.in.running && f.in.isDue(f.discarded.Len()) {
		_, _, f.readErr = f.in.pump(&decoded, &f.discarded, piece, Normal)
		f.notePeerError(f.readErr)
		if next := f.s.inspectingFilter(); next != nil {
			decoded.MoveTo(&next.discarded, decoded.Len())
			next.inspect()
		}
		decoded.Reset()
		f.limitUnit()
	}
	if f.readErr != nil {
		f.discarded.Reset()
	}
}

// notePeerError makes what In has returned the error of its stream and those above, in place of the
// transport's.
func (f *filterTransport) notePeerError(err error) {
	if !f.peerErrors || err == nil || err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
		return
	}
	bottom := f.s.bottom()
	for layer := f.s; layer != nil; layer = layer.above() {
		if bottom.failed && layer.phase != reported && errors.Is(layer.err(), bottom.err()) {
			layer.ext.err = nil
		}
		layer.noteError(err)
	}
}
