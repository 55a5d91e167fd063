package stream

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
)

// Write queues a copy of p. What one callback writes is sent together, before the loop next waits.
//
// Write takes all of p or fails: with [net.ErrClosed] after any kind of close, and otherwise with
// the error that ends the stream, which Closed is told as well.
func (s *Stream) Write(p []byte) (int, error) {
	if err := s.admit("Stream.Write"); err != nil {
		return 0, err
	}
	s.sink().Write(p)
	if err := s.wrote(len(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteString is like Write.
func (s *Stream) WriteString(text string) (int, error) {
	if err := s.admit("Stream.WriteString"); err != nil {
		return 0, err
	}
	s.sink().WriteString(text)
	if err := s.wrote(len(text)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// WriteBuffer is like Write, but moves the content of b without copying it. That is the way to
// send memory by reference, shared bytes and file ranges; their release functions must not use the
// stream. If the write is refused, b keeps its content.
func (s *Stream) WriteBuffer(b *buffer.Buffer) error {
	if err := s.admit("Stream.WriteBuffer"); err != nil {
		return err
	}
	return s.wrote(b.MoveTo(s.sink(), b.Len()))
}

// WriteShared is like Write, but shares the memory of b, which stays as it is and may be reused at
// once. That is the way to send one payload to many streams.
func (s *Stream) WriteShared(b *buffer.Buffer) error {
	if err := s.admit("Stream.WriteShared"); err != nil {
		return err
	}
	b.ShareTo(s.sink())
	return s.wrote(b.Len())
}

// Buffered returns how much output waits to be sent, here and in the streams beneath.
func (s *Stream) Buffered() int {
	s.assertOwner("Stream.Buffered")
	return s.sendable() + s.behindReplies().length
}

// sendable is Buffered without what waits behind the stream's replies.
func (s *Stream) sendable() int {
	if lower := s.lower(); lower != nil {
		return s.queued() + lower.Buffered()
	}
	return s.queued()
}

// Full reports whether the output is above the write high mark. A producer should then wait for
// Drained. It is also true when a write has just failed, which stops one that looks at nothing else.
func (s *Stream) Full() bool {
	s.assertOwner("Stream.Full")
	return s.Buffered() > s.settings.WriteHigh || s.is(broken) && s.is(justSent)
}

// admit decides whether a write may go ahead.
func (s *Stream) admit(call string) error {
	s.assertOwner(call)
	if s.rare != nil {
		s.catchUpWithRemote()
	}
	if s.is(writeClosed | ended) {
		return s.closedError()
	}
	if s.is(broken) {
		s.drainDue()
		return s.rare.err
	}
	if held := s.held; held != nil {
		if now := s.Loop().Callbacks(); held.callback != now {
			held.callback, held.leftOver = now, held.out.Len()-held.out.FileLen()+s.behindReplies().inMemory
		}
		if held.leftOver > s.settings.MaxOutput {
			s.abort(ErrOutputLimit)
			return ErrOutputLimit
		}
	}
	return nil
}

// sink returns the buffer that a write appends to: the output, unless a reply has to go first. Call
// wrote afterwards.
func (s *Stream) sink() *buffer.Buffer {
	if s.hasReplies() {
		return &(*s.rare.deferred.replies.Back()).after
	}
	return s.output()
}

func (s *Stream) recountSink() {
	if s.hasReplies() {
		s.rare.deferred.recount(*s.rare.deferred.replies.Back())
		s.storeQueued()
	}
}

// output returns the buffer that is sent from.
func (s *Stream) output() *buffer.Buffer {
	if s.held == nil {
		s.hold().callback = s.Loop().Callbacks()
	}
	if s.forwarded != 0 {
		f := s.takeForwarded()
		if s.held.out.Write(f.bytes); f.reply {
			s.held.replies += len(f.bytes)
		}
		s.touch()
	}
	return &s.held.out
}

// wrote follows up on n bytes that were appended to the sink.
func (s *Stream) wrote(n int) error {
	s.recountSink()
	if s.hub().replying == s {
		s.oweReplies(n)
	}
	s.touch()
	s.account()
	if s.is(ended) {
		return ErrMemoryLimit
	}
	return nil
}

func (s *Stream) oweReplies(n int) {
	if s.held.replies += n; s.held.replies > s.settings.WriteHigh {
		s.set(throttled)
	}
}

func (s *Stream) payReplies(n int) {
	owed := 0
	if s.held != nil {
		owed = max(s.held.replies-n, 0)
		s.held.replies = owed
	}
	if s.is(throttled) && owed <= s.settings.WriteHigh {
		s.unthrottle()
	}
}

// unthrottle lets reading go on, unless a flush has only moved the replies to the stream beneath.
func (s *Stream) unthrottle() {
	if lower := s.lower(); lower != nil && lower.is(throttled) {
		return
	}
	s.unset(throttled)
	s.offerAgain()
	if above := s.above(); above != nil {
		above.payReplies(0)
	}
}

// mayWrite reports whether output would be sent, if there were some and the transport took it.
func (s *Stream) mayWrite() bool {
	return !s.is(connecting|ended) && (!s.is(writePaused) || s.is(closing)) &&
		(s.rare == nil || !s.rare.rates.waiting(Writing))
}

// mayWriteDirectly reports whether bytes may go to a descriptor without passing through the output.
func (s *Stream) mayWriteDirectly() bool {
	return !s.is(blocked) && s.mayWrite() && s.link() == nil && !s.rateLimited(Writing)
}

func (s *Stream) wantsWrite() bool { return s.held != nil && s.held.out.Len() > 0 && s.mayWrite() }

// send writes until the output is empty, the transport is full, or the turn is over. It asks for
// writability only after that, so a stream that keeps up never changes its registration.
func (s *Stream) send() {
	for turn := s.settings.MaxWrite; !s.is(blocked) && s.wantsWrite(); {
		limit := s.allowance(Writing, turn)
		if limit == 0 {
			return
		}
		var n int
		var err error
		if link := s.link(); link != nil {
			n, err = link.write(limit)
		} else {
			n, err = s.writeDescriptor(limit)
		}
		s.account()
		s.sent(n, err)
		if turn -= n; s.queued() > 0 && (turn <= 0 || s.rateLimited(Writing)) {
			s.set(blocked)
		}
	}
}

func (s *Stream) writeDescriptor(limit int) (int, error) {
	out := &s.held.out
	if f, offset, n, ok := out.FrontFile(); ok {
		n, err := sock.SendFile(s.io.FD(), f, offset, min(n, limit))
		if n == 0 && err == nil {
			err = fmt.Errorf("stream: %s is shorter than its queued range: %w", f.Name(), io.ErrUnexpectedEOF)
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return out.Discard(n), err
		}
		if out.Front() == nil { // loads a piece
			return 0, out.Err()
		}
	}
	var n, tried int
	var err error
	views := out.Views(s.hub().views[:0], limit)
	if len(views) == 1 {
		n, err = sock.Write(s.io.FD(), s.kind, views[0])
	} else {
		n, err = sock.WriteViews(s.io.FD(), s.kind, views)
	}
	for i, p := range views {
		tried += len(p)
		views[i] = nil
	}
	if n < tried {
		s.set(blocked) // which spares a call that would fail
	}
	return out.Discard(n), err
}

// sent follows up on a write that took n bytes.
func (s *Stream) sent(n int, err error) {
	if n > 0 {
		s.set(justSent | hasSent)
		s.count(Writing, n)
		s.payReplies(n)
		s.outputMoved()
		if s.rare != nil {
			s.progress(Writing, n)
		}
	}
	switch {
	case err == nil:
	case errors.Is(err, sock.ErrAgain):
		s.set(blocked)
	case errors.Is(err, syscall.ENOBUFS):
		s.retryWriteLater()
	default:
		s.failWrite(err)
	}
}

// failWrite gives up the output. The stream ends once it has delivered what the peer sent before, at
// the program's pace, or at once if nobody is there to take that.
func (s *Stream) failWrite(err error) {
	s.noteError(err)
	if s.Buffered() > 0 {
		s.top().drainDue()
	}
	s.dropOutput()
	s.set(broken)
	s.touch()
	if r := s.relay(); r != nil {
		r.other(s).release() // it would wait for a drain that will not come
	}
	switch above := s.above(); {
	case s.is(closing | eofReported):
		s.endBroken()
	case above != nil && !above.is(connecting|ended):
		above.failWrite(err) // this stream pauses only as that one tells it to
	case s.handler.Data == nil:
		s.endBroken()
	}
}

// drainDue has Drained run, if the output is low enough.
func (s *Stream) drainDue() {
	s.set(justSent)
	if f, ok := s.link().(*filterLink); ok {
		f.drainDue = true
	}
	s.touch()
}

// awaitsDrain reports whether Drained is still to run, and could write more.
func (s *Stream) awaitsDrain() bool {
	if s.handler.Drained == nil || s.is(writeClosed) {
		return false
	}
	for ; s != nil; s = s.lower() {
		f, filtered := s.link().(*filterLink)
		if s.queued() > 0 && (!filtered || f.out.due(s.queued())) { // or else only a close moves them
			return true
		}
	}
	return false
}

func (s *Stream) reportDrained() {
	if s.is(broken) {
		s.reportDropped()
		return
	}
	if !s.take(justSent) || s.handler.Drained == nil || s.is(closing|ended) || s.sendable() > s.settings.WriteLow {
		return
	}
	if f, ok := s.link().(*filterLink); ok {
		if !f.drainDue {
			return
		}
		f.drainDue = s.sendable() > 0
	}
	before := s.queued()
	s.publishQueued()
	s.tell(justSent, s.handler.Drained)
	if s.queued() > before {
		s.set(blocked) // a producer that always has more must not keep the loop from polling
	}
}

// reportDropped runs Drained for output that a failure has dropped, if the program holds up input that
// it has yet to see. It may be waiting for just that, and the stream could never end.
func (s *Stream) reportDropped() {
	heldByProgram := s.unread() > 0 && (s.is(readPaused) || s.room() <= 0)
	if !s.is(justSent) || !heldByProgram || s.handler.Drained == nil || s.is(closing|ended) {
		return
	}
	s.unset(justSent)
	s.tell(justSent, s.handler.Drained)
	if s.is(justSent) && s.held != nil { // it has tried to write
		s.unset(justSent)
		s.held.producerFailed = true
	}
}
