package stream

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
)

// A filterLink joins a stream to the one beneath it. Bytes that wait for the filter stay in the
// lower stream's input or the upper one's output, so that the limits apply to them.
type filterLink struct {
	s, lower  *Stream
	handshake func(*Stream, func(error))
	in, out   pass
	none      buffer.Buffer // stands for the lower stream's input while that has no buffers

	peerErrors bool
	discarded  buffer.Buffer // input that only In will see

	last     error // what a read finds after the bytes before it
	flushDue bool
	drainDue bool // the lower stream has the program's bytes, not just a handshake or a trailer
	finished bool // Out has had its last call
	cutShort bool // that call is a Flush, for the output is not whole
}

func (f *filterLink) begin(lower *Stream) {
	handshake := f.handshake
	if f.handshake = nil; handshake == nil {
		f.open(nil)
		return
	}
	lower.SetHandler(nil)
	eddy.Attribute(lower.Loop(), handshake)
	handshake(lower, f.open)
}

func (f *filterLink) open(err error) {
	s := f.s
	s.assertOwner("done of Filter.Handshake")
	if !s.is(connecting) || s.is(ended) {
		return
	}
	if err != nil {
		s.noteError(err)
		f.finished = true
		s.end(endInOrder)
		return
	}
	s.unset(connecting)
	s.set(justConnected)
	s.touch()
	arrived := func(lower *Stream) {
		lower.set(readPaused) // until the filter has looked
		s.wake(eddy.Read)
	}
	f.lower.SetHandler(&Handler{Data: func(lower *Stream, _ Input) { arrived(lower) }, EOF: arrived})
	if f.lower.is(broken) {
		s.failWrite(f.lower.rare.err)
	} else if f.flushDue {
		f.flush()
	}
}

// lowerClosed tells s that the stream beneath it is gone. Input that came before is still
// delivered, as after a failed write.
func (s *Stream) lowerClosed() {
	s.touch()
	switch err := s.lower().rare.err; {
	case s.is(ended), s.is(finSent) && err == nil:
	case s.is(connecting):
		s.abort(cmp.Or(err, errClosed))
	default:
		s.failWrite(cmp.Or(err, errClosed))
	}
}

func (f *filterLink) inputOver() bool { return f.lower.is(eofReported | ended) }

func (f *filterLink) read(room int) (int, error) {
	s, lower := f.s, f.lower
	if s.is(closing) {
		lower.discardInput()
		if f.inputOver() {
			return 0, io.EOF
		}
		return 0, sock.ErrAgain
	}
	made := 0
	if f.last == nil && (f.in.due(lower.unread()) || f.inputOver()) {
		made, f.last = f.pumpIn(room)
	}
	if f.last == nil && f.in.starved >= max(lower.settings.MaxInput, smallestUnitLimit) {
		f.last = ErrInputLimit
	}
	if made > 0 {
		return made, nil
	}
	return 0, cmp.Or(f.last, sock.ErrAgain)
}

func (f *filterLink) pumpIn(room int) (made int, err error) {
	dst, src := &f.s.hold().in, &f.none
	if f.lower.held != nil {
		src = &f.lower.held.in
		defer f.lower.inputChanged()
	}
	if f.in.due(src.Len()) {
		_, made, err = f.in.pump(dst, src, room, Normal)
		if f.s.is(broken) {
			f.notePeerError(err)
		}
		if made > 0 || err != nil || !f.inputOver() {
			return made, err
		}
	}
	if f.lower.is(ended) && f.lower.rare.err != nil {
		return 0, f.lower.rare.err
	}
	switch _, made, err = f.in.pump(dst, src, math.MaxInt, Finish); {
	case err != nil:
		return made, err
	case src.Len() > 0:
		return made, fmt.Errorf("stream: input ended inside a filter's unit: %w", io.ErrUnexpectedEOF)
	}
	return made, io.EOF
}

func (f *filterLink) room() int {
	if f.lower.is(writeClosed | broken | ended) {
		return 0 // its closing is what tells the upper stream
	}
	return f.lower.settings.WriteHigh - f.lower.Buffered()
}

func (f *filterLink) write(limit int) (int, error) {
	room := min(limit, f.room())
	if room <= 0 {
		return 0, sock.ErrAgain
	}
	if f.out.due(f.s.queued()) {
		return f.pumpOut(room, Normal)
	}
	if f.s.outputComplete() {
		return f.finish()
	}
	return 0, sock.ErrAgain
}

func (f *filterLink) pumpOut(room int, mode Mode) (int, error) {
	took, made, err := f.out.pump(f.lower.sink(), f.s.output(), room, mode)
	f.drainDue = f.drainDue || took > 0 || made > 0 && mode != Finish
	f.s.account()
	_ = f.lower.wrote(made) // its closing tells of a failure
	if err != nil {
		f.s.abortAfterOutput(err)
	}
	return took, nil
}

func (f *filterLink) flush() {
	s, lower := f.s, f.lower
	paced := s.rateLimited(Writing) || s.held != nil && s.held.out.FileLen() > 0
	f.flushDue = !s.mayWrite() || f.out.running || paced && f.out.due(s.queued()) // it follows those bytes
	if f.flushDue || f.finished || lower.admit("Stream.Flush") != nil {
		return
	}
	s.output()
	replies, before := s.held.replies, lower.queued()
	s.sent(f.pumpOut(math.MaxInt, Flush))
	s.touch()
	// Replies that skip the lower stream's high mark must still hold up a peer that does not listen.
	lower.oweReplies(max(min(replies, lower.queued()-before), 0))
	if lower.Flush(); lower.is(throttled) {
		s.set(throttled)
	}
}

// finish gives Out its last call.
func (f *filterLink) finish() (int, error) {
	if f.finished || f.lower.is(writeClosed|broken|ended) {
		return 0, sock.ErrAgain
	}
	f.finished = true
	mode := Finish
	if f.cutShort || f.s.is(resetting) {
		mode = Flush
	}
	took, _ := f.pumpOut(math.MaxInt, mode)
	if f.s.queued() > 0 {
		f.s.abortAfterOutput(fmt.Errorf("stream: output ended inside a filter's unit: %w", io.ErrShortWrite))
	}
	return took, nil
}

// withholdFinish keeps the filters of s, and of the streams beneath it, from marking their output as
// whole. They are flushed instead.
func (s *Stream) withholdFinish() {
	for layer := s; layer.lower() != nil; layer = layer.lower() {
		layer.link().(*filterLink).cutShort = true
	}
	s.unset(writePaused)
	s.Flush()
}

// abortAfterOutput ends s because its filter failed. What the filter had passed down is sent, and
// then a reset.
func (s *Stream) abortAfterOutput(err error) {
	s.noteError(err)
	if s.is(ended) {
		s.lower().closeWithReset(err)
	} else {
		s.end(endInReset)
	}
}

func (f *filterLink) watch(interest eddy.Events) {
	s, lower := f.s, f.lower
	if s.is(connecting) {
		return
	}
	ready := f.last != nil || f.in.due(lower.unread()) || f.inputOver()
	if s.is(closing) {
		ready = lower.unread() > 0 || f.inputOver()
	}
	if interest&eddy.Read != 0 && ready {
		s.wake(eddy.Read)
	}
	// The lower stream reads only when the filter needs it to, so that no bytes pile up between.
	if pause := interest&eddy.Read == 0 || ready; pause != lower.is(readPaused) {
		lower.state ^= readPaused
		lower.touch()
	}
	switch {
	case s.queued() == 0 && f.out.more && s.mayWrite() && f.room() > 0 && !f.finished:
		_, _ = f.pumpOut(f.room(), Normal)
		s.touch()
	case interest&eddy.Write != 0 && f.room() > 0 && (f.out.due(s.queued()) || s.outputComplete()):
		s.wake(eddy.Write)
	case f.flushDue:
		f.flush()
	}
}

func (f *filterLink) closeWrite() error {
	_, _ = f.finish()
	f.lower.CloseWrite()
	return nil
}

func (f *filterLink) close(how ending) {
	switch err := f.s.rare.err; how {
	case endAtOnce:
		f.lower.abort(err)
	case endInReset:
		if f.s.is(resetting) && !f.s.is(connecting) {
			_, _ = f.finish()
		}
		f.lower.closeWithReset(err)
	default:
		if !f.s.is(connecting) {
			_, _ = f.finish()
		}
		f.lower.Close()
	}
}
