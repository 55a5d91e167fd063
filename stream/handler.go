package stream

import (
	"fmt"
	"reflect"

	"example.com/eddy"
	"example.com/eddy/internal/guard"
	"example.com/eddy/internal/sock"
)

// A Handler holds a stream's callbacks, any of which may be nil. Many streams can share one, and
// each keep state of its own with [SetValue].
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

	// Timeout runs when one of the stream's Timeouts or deadlines has passed and paused the directions in d.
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
// callback gets the default close. If an EOF or Shutdown callback sets a handler, that handler's callback
// for the same event runs too, unless it is the same function. Functions are compared by their code, not
// by what they capture. If the stream has closed and no handler has had a Closed callback, the first
// that has one is told.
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
	s.redeliver()
	switch {
	case h == &noHandler:
	case s.phase == reported:
		if s.isDue(dueClosed) && !s.loopState().closed {
			s.io.Feed(0)
		}
	case !s.isClosingOrEnded():
		if s.input == eofReported && s.bottom().kind != sock.WriteOnly && s.mustRepeat(eofEvent, old.EOF, h.EOF) {
			s.setEOFSeen()
		}
		s.onNewHandler(old)
	}
}

// inputChangedHands reports whether the stream's running Data or EOF callback belongs to a former handler.
func (s *Stream) inputChangedHands() bool {
	l := s.loopState()
	return l.consumer != s.handler && l.consumer != nil && l.current == s
}

// An event is one that a later handler is told again.
type event uint8

const (
	noEvent event = iota
	shutdownEvent
	eofEvent
)

// mustRepeat reports whether a new handler's callback is to be told of an event that the old one was.
func (s *Stream) mustRepeat(e event, old, next func(*Stream)) bool {
	if l := s.loopState(); l.current != s || l.notifying != e {
		return true
	}
	return next != nil && reflect.ValueOf(next).Pointer() != reflect.ValueOf(old).Pointer()
}

// reportConnectedAndShutdown runs Connected and Shutdown, if they are due.
func (s *Stream) reportConnectedAndShutdown() {
	if s.phase == connecting {
		return
	}
	if s.isDue(dueConnected) {
		s.clearDue(dueConnected)
		s.call(s.handler.Connected)
	}
	if s.isDue(dueShutdown) {
		s.clearDue(dueShutdown)
		s.notify(shutdownEvent, s.handler.Shutdown)
	}
}

func (s *Stream) notify(e event, callback func(*Stream)) {
	s.loopState().notifying = e
	s.call(callback)
	s.loopState().notifying = noEvent
}

// call runs a callback of the handler, unless that is nil or the stream is closing.
func (s *Stream) call(callback func(*Stream)) {
	if callback != nil && !s.isClosingOrEnded() {
		eddy.MeterAs(s.Loop(), callback)
		callback(s)
	}
}

// callOutsideStep runs any other function of the program's that is given the stream.
func (s *Stream) callOutsideStep(fn func(*Stream)) {
	eddy.MeterAs(s.Loop(), fn)
	guard.Run(func() { fn(s) }, s.callbackPanicked)
}

// callbackPanicked ends the stream, and lets the panic go on.
func (s *Stream) callbackPanicked(p *guard.Panic) {
	// What a filter had decoded before its panic is delivered first, and then its next read fails.
	if f := s.filter(); f == nil || f.in.panicked == nil || f.readErr != nil {
		s.closeAndReset(panicError("a callback", p))
	}
	p.Resume()
}

func panicError(what string, p *guard.Panic) error {
	if p.IsGoexit() {
		return fmt.Errorf("stream: %s called runtime.Goexit", what)
	}
	return fmt.Errorf("stream: %s panicked: %w", what, (*eddy.PanicError)(p))
}
