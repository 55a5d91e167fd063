package stream

import (
	"fmt"
	"reflect"
	"runtime/debug"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A Handler holds a stream's callbacks, any of which may be nil. Many streams can share one. For
// state of its own, give a stream closures or method values.
//
// When several are due they run in the order of the fields. If one panics, the stream ends with an
// error that wraps an [*eddy.PanicError]: what it had queued is sent, and then a reset.
type Handler struct {
	// Connected runs once a stream from Dial or Stack is ready to carry bytes.
	Connected func(s *Stream)

	// Shutdown runs once when the stream's Server begins to shut down. It is the cue to finish what
	// is under way and close. Without it the stream carries on until the shutdown's time is up.
	Shutdown func(s *Stream)

	// Data runs when bytes have arrived and the input holds at least the read low mark. What it
	// does not consume is shown again with the next bytes. Without it the stream does not read.
	Data func(s *Stream, in Input)

	// Drained runs when sending has brought the output down to the write low mark, not counting what waits
	// behind a Reply. It also runs if a failure has dropped the output while reading is paused with input
	// left, so that a program which waits for it can go on. Writes then fail.
	Drained func(s *Stream)

	// EOF runs once, after the last Data. The stream can still write, and what is left of its input
	// can still be read. It stays open until Close, or until CloseWrite if no input is left.
	//
	// Without it the stream closes in order once it owes nothing: its jobs and deferred replies are
	// answered, and Drained has had its turn and written no more. Input that is left then is reported as
	// io.ErrUnexpectedEOF.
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
//
// The new handler is told of an end of file or a shutdown that came before it, and without an EOF
// callback gets the default close. One that is set by the EOF or Shutdown callback itself is told only
// if it has another function for that; closures of one literal, or values of one method, count as one.
// If the stream has closed and no handler has had a Closed
// callback, the first that has one is told.
func (s *Stream) SetHandler(h *Handler) {
	s.assertOwner("Stream.SetHandler")
	if h == nil {
		h = &noHandler
	}
	if h == s.handler {
		return
	}
	old := s.handler
	s.handler = h
	s.offerAgain()
	switch {
	case h == &noHandler:
	case s.is(reported):
		if !s.is(closedTold) && !s.hub().closed {
			s.io.Feed(0)
		}
	case !s.is(closing | ended):
		if s.is(eofReported) && s.bottom().kind != sock.WriteOnly && s.isNews(eofReported, old.EOF, h.EOF) {
			s.unset(eofReported)
		}
		if b := s.settings.branch; b != nil && b.shuttingDown && s.isNews(shutdownDue, old.Shutdown, h.Shutdown) {
			s.set(shutdownDue)
		}
	}
}

// isNews reports whether a handler's next callback for an event has to hear what its old one has.
func (s *Stream) isNews(event state, old, next func(*Stream)) bool {
	if h := s.hub(); h.current != s || h.telling != event {
		return true
	}
	return next != nil && reflect.ValueOf(next).Pointer() != reflect.ValueOf(old).Pointer()
}

// tell runs the handler's callback for an event.
func (s *Stream) tell(event state, callback func(*Stream)) {
	h := s.hub()
	h.telling = event
	eddy.Attribute(h.loop, callback)
	callback(s)
	h.telling = 0
}

// handOver runs a function of the program's outside a step. Its panic ends the stream.
func (s *Stream) handOver(fn func(*Stream)) {
	returned := false
	defer func() {
		if !returned {
			s.endByPanic(recover())
		}
	}()
	eddy.Attribute(s.Loop(), fn)
	fn(s)
	returned = true
}

// leaveByPanic ends a step that a panic has cut short.
func (s *Stream) leaveByPanic(value any) {
	defer s.endStep()
	s.hub().telling = 0
	s.touch()
	s.endByPanic(value)
}

// endByPanic ends the stream with what recover has returned, and lets the panic go on. The stack has not
// unwound yet, so whoever catches it still sees where it began.
func (s *Stream) endByPanic(value any) {
	// What a filter had decoded before its panic is delivered first, and then its next read fails.
	if f, ok := s.link().(*filterLink); !ok || f.in.crash == nil || f.last != nil {
		s.closeWithReset(panicError("a callback", value))
	}
	if value != nil {
		panic(value)
	}
}

// panicError describes what recover has returned, which is nil if the goroutine is exiting.
func panicError(what string, value any) error {
	if value == nil {
		return fmt.Errorf("stream: %s called runtime.Goexit", what)
	}
	return fmt.Errorf("stream: %s panicked: %w", what, &eddy.PanicError{Value: value, Stack: debug.Stack()})
}
