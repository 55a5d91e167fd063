package stream

import (
	"errors"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// largestPipe is far above what a system lets an ordinary user's pipe hold: 1 MiB on Linux.
const largestPipe = 16 << 20

// Pipe is like [Pair], but the streams act as the two ends of a pipe: bytes go only from w to r, and
// [Stream.IsFile] is true. It stands in for a pipe that the loop cannot watch.
func Pipe(loop *eddy.Loop, config Config) (r, w *Stream, err error) {
	if r, w, err = Pair(loop, config); err != nil {
		return nil, nil, err
	}
	r.kind, w.kind = sock.File, sock.WriteOnly
	w.setEOFReported()
	return r, w, nil
}

// EndInput stops waiting for the writers of an adopted pipe. What the pipe holds now, up to 16 MiB, is
// delivered at the handler's pace, and then end of file. It reports whether a writer still had the pipe open.
//
// It does nothing once the input has ended, and panics for a socket, a pair or a filter.
func (s *Stream) EndInput() (cut bool) {
	const piece = 64 << 10
	s.assertOwner("Stream.EndInput")
	if s.kind.IsSocket() || s.transport() != nil {
		misuse("Stream.EndInput", "the stream must be over an adopted pipe")
	}
	if s.input != inputOpen || s.isClosingOrEnded() {
		return false
	}
	defer s.schedule()
	ahead := &s.needBuffers().ahead
	for ahead.Len() < largestPipe {
		n, err := s.calls().Read(s.io.FD(), s.kind, ahead.Reserve(piece))
		_ = ahead.Commit(n)
		if errors.Is(err, sock.ErrAgain) {
			break
		}
		if err != nil {
			s.readFailed(err, true)
			return false
		}
		s.onRead(n)
	}
	s.setEOFAhead()
	return true
}
