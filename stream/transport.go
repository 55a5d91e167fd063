package stream

import "example.com/eddy"

// A transport carries a stream that has no descriptor: it is a pair's other end, or a filter. It acts
// like a non-blocking socket, and reports readiness by waking the stream.
type transport interface {
	// read adds to the stream's input, about room bytes at most, and write takes about limit bytes at
	// most from its output. Both return sock.ErrAgain if nothing could move.
	read(room int) (int, error)
	write(limit int) (int, error)

	// watch says what the stream waits for, after each of its steps.
	watch(interest eddy.Events)

	closeWrite()
	close(how ending)
}

// transport returns nil for a stream that has a descriptor, or is dialing for one.
func (s *Stream) transport() transport { return s.extension().transport }

// filter returns the one between s and the stream beneath it, if any.
func (s *Stream) filter() *filterTransport {
	f, _ := s.transport().(*filterTransport)
	return f
}

// lower returns the stream that s is stacked on, if any.
func (s *Stream) lower() *Stream { return s.extension().lower }

// above returns the stream that is stacked on s, if any.
func (s *Stream) above() *Stream { return s.extension().above }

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
