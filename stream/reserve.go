package stream

import "example.com/eddy/buffer"

// A reservation is space from Reserve. One of a loop's may lie in its staging memory. Any other has a chunk to
// itself, and not room in the output's last one: that is recycled if the stream ends, perhaps while the program
// is still writing there.
type reservation struct {
	s        *Stream
	bytes    []byte
	callback uint64 // in which it was made
	buffered int    // by the stream at that time
}

// Reserve returns n bytes of arbitrary content, for the caller to build output in. They are sent only
// after [Stream.Commit]. It fails as Write does.
//
// The reservation ends with Commit, with any other write, Flush or Reserve on this stream, or when the current
// callback returns. The slice must not be used after that.
func (s *Stream) Reserve(n int) ([]byte, error) {
	if n < 0 {
		misuse("Stream.Reserve", "the count must not be negative")
	}
	if err := s.admit("Stream.Reserve"); err != nil {
		return nil, err
	}
	l := s.loopState()
	r := reservation{s: s, callback: l.loop.Callbacks(), buffered: s.Buffered()}
	if l.reserved.s == s || l.reserved.callback != r.callback {
		l.endReservation()
	}
	if s.buffers != nil {
		s.buffers.endReservation()
	}
	if start := len(l.staging); l.reserved.s == nil && n <= stagingSize-start && s.mayStage(n) {
		l.needStaging()
		l.staging = l.staging[:start+n]
		r.bytes = l.staging[start : start+n : start+n]
		l.reserved = r
	} else {
		r.bytes = s.needBuffers().reservedIn.Reserve(n)
		s.buffers.reserved = r
		s.schedule()
	}
	return r.bytes, nil
}

// Commit queues the first n bytes of the reservation, and ends it. It fails as Write does, or with
// [buffer.ErrNotReserved] if fewer are reserved, which queues nothing.
func (s *Stream) Commit(n int) error {
	if n < 0 {
		misuse("Stream.Commit", "the count must not be negative")
	}
	if err := s.admit("Stream.Commit"); err != nil {
		return err
	}
	l := s.loopState()
	var r reservation
	if l.reserved.s == s {
		r = l.reserved
	} else if s.buffers != nil {
		r = s.buffers.reserved
	}
	switch {
	case n > 0 && (n > len(r.bytes) || r.callback != l.loop.Callbacks() || r.buffered != s.Buffered()):
		return buffer.ErrNotReserved
	case l.reserved.s == s:
		s.commitStaged(r.bytes[:n])
	case r.s == s:
		_ = s.buffers.reservedIn.Commit(n)
		s.buffers.reservedIn.MoveTo(s.sink(), n)
		s.buffers.endReservation()
	}
	if n == 0 {
		return nil
	}
	_, err := s.enqueued(n)
	return err
}

// commitStaged gives the space back, so that add stages p right where it is. But if add has to move the
// stream's earlier bytes up to join p, those must not land on it.
func (s *Stream) commitStaged(p []byte) {
	l := s.loopState()
	taken := len(l.staging)
	l.endReservation()
	if s.staged != 0 && !l.endsStaging(s.stagedOutput().bytes) {
		l.staging = l.staging[:taken]
	}
	if len(p) > 0 {
		s.add(p)
	}
}

// endReservation gives the space back, unless other output has been staged behind it.
func (l *loopState) endReservation() {
	if l.endsStaging(l.reserved.bytes) {
		l.staging = l.staging[:len(l.staging)-len(l.reserved.bytes)]
	}
	l.reserved = reservation{}
}

func (b *buffers) endReservation() {
	if b.reserved.s != nil {
		b.reserved = reservation{}
		b.reservedIn.Reset()
	}
}
