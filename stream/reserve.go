package stream

import "example.com/eddy/buffer"

// A reservation is space in the loop's staging memory, from Reserve. The loop has one at most; any other
// is made in the stream's sink.
type reservation struct {
	s        *Stream
	bytes    []byte
	callback uint64 // in which it was made
	buffered int    // by the stream at that time
}

// Reserve returns n bytes of arbitrary content, for the caller to build output in. They are sent only
// after [Stream.Commit]. It fails as Write does.
//
// The reservation ends with Commit, with any other write or Reserve on this stream, or when the current
// callback returns. The slice must not be used after that.
func (s *Stream) Reserve(n int) ([]byte, error) {
	if n < 0 {
		misuse("Stream.Reserve", "the count must not be negative")
	}
	if err := s.admit("Stream.Reserve"); err != nil {
		return nil, err
	}
	l := s.loopState()
	if l.reserved.s == s || l.reserved.callback != l.loop.Callbacks() {
		l.endReservation()
	}
	if start := len(l.staging); l.reserved.s == nil && n <= stagingSize-start && s.mayStage(n) {
		l.needStaging()
		l.staging = l.staging[:start+n]
		l.reserved = reservation{s, l.staging[start : start+n : start+n], l.loop.Callbacks(), s.Buffered()}
		return l.reserved.bytes, nil
	}
	s.schedule()
	return s.sink().Reserve(n), nil
}

// Commit queues the first n bytes of the reservation, where they are, and ends it. It fails as Write does,
// or with [buffer.ErrNotReserved] if fewer are reserved, which queues nothing.
func (s *Stream) Commit(n int) error {
	if n < 0 {
		misuse("Stream.Commit", "the count must not be negative")
	}
	err := s.admit("Stream.Commit")
	if err != nil {
		return err
	}
	if s.loopState().reserved.s == s {
		err = s.commitStaged(n)
	} else {
		s.schedule()
		err = s.sink().Commit(n)
	}
	if err == nil && n > 0 {
		_, err = s.enqueued(n)
	}
	return err
}

func (s *Stream) commitStaged(n int) error {
	l := s.loopState()
	r := l.reserved
	if n > 0 && (n > len(r.bytes) || r.callback != l.loop.Callbacks() || r.buffered != s.Buffered()) {
		return buffer.ErrNotReserved
	}
	// With the space given back, add stages the bytes in that same space. But if it has to move the stream's
	// earlier bytes up to join them, those must not land on the new ones.
	taken := len(l.staging)
	l.endReservation()
	if s.staged != 0 && !l.endsStaging(s.stagedOutput().bytes) {
		l.staging = l.staging[:taken]
	}
	if n > 0 {
		s.add(r.bytes[:n])
	}
	return nil
}

// endReservation gives the space back, unless other output has been staged behind it.
func (l *loopState) endReservation() {
	if l.endsStaging(l.reserved.bytes) {
		l.staging = l.staging[:len(l.staging)-len(l.reserved.bytes)]
	}
	l.reserved = reservation{}
}
