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

// A filterTransport joins a stream to the one beneath it. Bytes that wait for the filter stay in the
// lower stream's input or the upper one's output, so that the limits apply to them.
type filterTransport struct {
	s, lower  *Stream
	handshake func(*Stream, func(error))
	in, out   filterStage
	none      buffer.Buffer // stands for the lower stream's input while that has no buffers

	opened     bool // the handshake has succeeded
	peerErrors bool
	discarded  buffer.Buffer // input that only In will see

	readErr  error // what a read finds after the bytes before it
	flushDue bool
	drainDue bool // the lower stream has the program's bytes, not just a handshake or a trailer
	finished bool // Out has had its last call
	cutShort bool // that call is a Flush, for the output is not whole
}

func (f *filterTransport) begin(lower *Stream) {
	handshake := f.handshake
	if f.handshake = nil; handshake == nil {
		f.open(nil)
		return
	}
	lower.SetHandler(nil)
	eddy.Attribute(lower.Loop(), handshake)
	handshake(lower, f.open)
}

func (f *filterTransport) open(err error) {
	s := f.s
	s.assertOwner("done of Filter.Handshake")
	if s.phase != connecting {
		return
	}
	if err != nil {
		s.noteError(err)
		f.finished = true
		s.end(endInOrder)
		return
	}
	f.opened = true
	s.setConnected(true)
	s.schedule()
	arrived := func(lower *Stream) {
		lower.addWait(Reading, waitFilter) // until it has seen this
		s.wake(eddy.Read)
	}
	f.lower.removeWait(Reading, waitProgram) // which the handshake may have left
	f.lower.SetHandler(&Handler{Data: func(lower *Stream, _ Input) { arrived(lower) }, EOF: arrived})
	if f.lower.failed {
		s.fail(f.lower.err())
	} else if f.flushDue {
		f.flush()
	}
}

// lowerClosed tells s that the stream beneath it is gone. Input that came before is still
// delivered, as after a failed write.
func (s *Stream) lowerClosed() {
	s.schedule()
	switch err := s.lower().err(); {
	case s.isEnded(), s.output == finSent && err == nil:
	case s.phase == connecting:
		s.abort(cmp.Or(err, errClosed))
	default:
		s.fail(cmp.Or(err, errClosed))
	}
}

func (f *filterTransport) inputOver() bool { return f.lower.input == eofReported || f.lower.isEnded() }

func (f *filterTransport) read(room int) (int, error) {
	s, lower := f.s, f.lower
	if s.isClosing() {
		lower.discardInput()
		if f.inputOver() {
			return 0, io.EOF
		}
		return 0, sock.ErrAgain
	}
	made := 0
	if f.readErr == nil && (f.in.isDue(lower.unread()) || f.inputOver()) {
		made, f.readErr = f.pumpIn(room)
	}
	if f.readErr == nil && f.in.needsMoreThan >= max(lower.settings.MaxInput, smallestUnitLimit) {
		f.readErr = ErrInputLimit
	}
	if made > 0 {
		return made, nil
	}
	return 0, cmp.Or(f.readErr, sock.ErrAgain)
}

func (f *filterTransport) pumpIn(room int) (made int, err error) {
	dst, src := &f.s.needBuffers().in, &f.none
	if f.lower.buffers != nil {
		src = &f.lower.buffers.in
		defer f.lower.schedule()
	}
	if f.in.isDue(src.Len()) {
		_, made, err = f.in.pump(dst, src, room, Normal)
		if f.s.failed {
			f.notePeerError(err)
		}
		if made > 0 || err != nil || !f.inputOver() {
			return made, err
		}
	}
	if f.lower.isEnded() && f.lower.err() != nil {
		return 0, f.lower.err()
	}
	_, made, err = f.in.pump(dst, src, math.MaxInt, Finish)
	switch {
	case err != nil:
		return made, err
	case src.Len() > 0:
		return made, fmt.Errorf("stream: input ended inside a filter's unit: %w", io.ErrUnexpectedEOF)
	}
	return made, io.EOF
}

func (f *filterTransport) room() int {
	if !f.lower.isWritable() {
		return 0 // its closing is what tells the upper stream
	}
	return f.lower.settings.WriteHigh - f.lower.Buffered()
}

func (f *filterTransport) write(limit int) (int, error) {
	room := min(limit, f.room())
	if room <= 0 {
		return 0, sock.ErrAgain
	}
	if f.out.isDue(f.s.queued()) {
		return f.pumpOut(room, Normal)
	}
	if f.s.outputComplete() {
		return f.finish()
	}
	return 0, sock.ErrAgain
}

func (f *filterTransport) pumpOut(room int, mode Mode) (int, error) {
	took, made, err := f.out.pump(f.lower.sink(), f.s.outputBuffer(), room, mode)
	f.drainDue = f.drainDue || took > 0 || made > 0 && mode != Finish
	_, _ = f.lower.enqueued(made) // its closing tells of a failure
	if err != nil {
		f.s.abortAfterOutput(err)
	}
	return took, nil
}

func (f *filterTransport) flush() {
	s, lower := f.s, f.lower
	paced := s.isRateLimited(Writing) || s.buffers != nil && s.buffers.out.FileLen() > 0
	f.flushDue = !s.mayWrite() || f.out.running || paced && f.out.isDue(s.queued()) // it follows those bytes
	if f.flushDue || f.finished {
		return
	}
	if err := lower.admit("Stream.Flush"); err != nil {
		return
	}
	s.outputBuffer()
	replies, before := s.buffers.replies, lower.queued()
	s.sent(f.pumpOut(math.MaxInt, Flush))
	s.schedule()
	// Replies that skip the lower stream's high mark must still hold up a peer that does not listen.
	lower.repliesQueued(max(min(replies, lower.queued()-before), 0))
	lower.Flush()
	if lower.waits(Reading, waitReplies) {
		s.addWait(Reading, waitReplies)
	}
}

// finish gives Out its last call.
func (f *filterTransport) finish() (int, error) {
	if f.finished || !f.lower.isWritable() {
		return 0, sock.ErrAgain
	}
	f.finished = true
	mode := Finish
	if f.cutShort || f.s.close == closeWithReset {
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
		layer.filter().cutShort = true
	}
	s.removeWait(Writing, waitProgram)
	s.Flush()
}

// abortAfterOutput ends s because its filter failed. What the filter had passed down is sent, and
// then a reset.
func (s *Stream) abortAfterOutput(err error) {
	s.noteError(err)
	if s.isEnded() {
		s.lower().closeAndReset(err)
	} else {
		s.end(endInReset)
	}
}

func (f *filterTransport) watch(interest eddy.Events) {
	s, lower := f.s, f.lower
	if s.phase == connecting {
		return
	}
	ready := f.readErr != nil || f.in.isDue(lower.unread()) || f.inputOver()
	if s.isClosing() {
		ready = lower.unread() > 0 || f.inputOver()
	}
	if interest&eddy.Read != 0 && ready {
		s.wake(eddy.Read)
	}
	// The lower stream reads only when the filter needs it to, so that no bytes pile up between.
	switch needed, waits := interest&eddy.Read != 0 && !ready, lower.waits(Reading, waitFilter); {
	case needed && waits:
		lower.removeWait(Reading, waitFilter)
		lower.schedule()
	case !needed && !waits:
		lower.addWait(Reading, waitFilter)
		lower.schedule()
	}
	switch {
	case s.queued() == 0 && f.out.more && s.mayWrite() && f.room() > 0 && !f.finished:
		_, _ = f.pumpOut(f.room(), Normal)
		s.schedule()
	case interest&eddy.Write != 0 && f.room() > 0 && (f.out.isDue(s.queued()) || s.outputComplete()):
		s.wake(eddy.Write)
	case f.flushDue:
		f.flush()
	}
}

func (f *filterTransport) closeWrite() {
	_, _ = f.finish()
	f.lower.CloseWrite()
}

func (f *filterTransport) close(how ending) {
	switch err := f.s.err(); how {
	case endAtOnce:
		f.lower.abort(err)
	case endInReset:
		if f.s.close == closeWithReset && f.opened {
			_, _ = f.finish()
		}
		f.lower.closeAndReset(err)
	default:
		if f.opened {
			_, _ = f.finish()
		}
		f.lower.Close()
	}
}
