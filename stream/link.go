package stream

import "example.com/eddy"

// A link carries a stream that has no descriptor: it is a pair's other end, a filter, or a dial in
// progress. It acts like a non-blocking socket, whose readiness is the stream's wake.
type link interface {
	// read adds to the stream's input, about room bytes at most, and write takes about limit bytes at
	// most from its output. Both return sock.ErrAgain if nothing could move.
	read(room int) (int, error)
	write(limit int) (int, error)

	// watch says what the stream waits for, after each of its steps.
	watch(interest eddy.Events)

	closeWrite() error
	close(how ending)
}

func (s *Stream) link() link {
	if s.rare == nil {
		return nil
	}
	return s.rare.link
}

// lower returns the stream that s is stacked on, if any.
func (s *Stream) lower() *Stream {
	if f, ok := s.link().(*filterLink); ok {
		return f.lower
	}
	return nil
}

// above returns the stream that is stacked on s, if any.
func (s *Stream) above() *Stream {
	if s.rare == nil {
		return nil
	}
	return s.rare.above
}

func (s *Stream) bottom() *Stream {
	for s.lower() != nil {
		s = s.lower()
	}
	return s
}

func (s *Stream) top() *Stream {
	for s.above() != nil {
		s = s.above()
	}
	return s
}
