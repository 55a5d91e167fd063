package stream

// A Handler holds a stream's callbacks, any of which may be nil. Many streams can share one. For
// state of its own, give a stream closures or method values.
//
// When several are due they run in the order of the fields.
type Handler struct {
	// Connected runs once a stream from Dial or Stack is ready to carry bytes.
	Connected func(s *Stream)

	// Shutdown runs once when the stream's Server begins to shut down. It is the cue to finish what
	// is under way and close. Without it the stream carries on until the shutdown's time is up.
	Shutdown func(s *Stream)

	// Data runs when bytes have arrived and the input holds at least the read low mark. What it
	// does not consume is shown again with the next bytes. Without it the stream does not read.
	Data func(s *Stream, in Input)

	// Drained runs when sending has brought the output down to the write low mark.
	Drained func(s *Stream)

	// EOF runs once, after the last Data. The stream can still write, and what is left of its input
	// can still be read. It stays open until Close, or until CloseWrite if no input is left.
	//
	// Without it the stream closes in order, with io.ErrUnexpectedEOF if input is left.
	EOF func(s *Stream)

	// Timeout runs when one of the stream's Timeouts has passed and paused the directions in d.
	// Nothing is lost, and Resume goes on. Without it the stream closes with
	// os.ErrDeadlineExceeded, or is aborted if its output is what has not moved.
	Timeout func(s *Stream, d Direction)

	// Closed runs exactly once, last. The error is nil after an orderly close, and otherwise the
	// first thing that went wrong, inside an *UnsentError if output was lost.
	Closed func(s *Stream, err error)
}

var noHandler Handler

// Handler returns the stream's handler, which is never nil.
func (s *Stream) Handler() *Handler {
	s.assertOwner("Stream.Handler")
	return s.handler
}

// SetHandler replaces the stream's handler, and offers the new one any input that is buffered. The
// handler must not be changed while a stream has it.
func (s *Stream) SetHandler(h *Handler) {
	s.assertOwner("Stream.SetHandler")
	if h == nil {
		h = &noHandler
	}
	if h != s.handler {
		s.handler = h
		s.offerAgain()
	}
}

// handOver gives a stream that has no handler to fn. If that panics before it has set one, the
// stream is aborted, for nobody would ever close it.
func (s *Stream) handOver(fn func(*Stream)) {
	returned := false
	defer func() {
		if !returned && s.handler == &noHandler {
			s.abort(ErrAborted)
		}
	}()
	fn(s)
	returned = true
}
