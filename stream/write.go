package stream

import "example.com/eddy/buffer"

// Every kind of write takes the same three steps: admit, add the bytes to the stream's staged output or
// to its sink, and enqueued. The file send.go takes them from there.

// Write queues a copy of p. What one callback writes is sent together, before the loop next waits.
//
// Write takes all of p or fails: with [net.ErrClosed] after any kind of close, and otherwise with
// the error that ends the stream, which Closed is told as well.
func (s *Stream) Write(p []byte) (int, error) {
	if err := s.admit("Stream.Write"); err != nil {
		return 0, err
	}
	s.add(p)
	return s.enqueued(len(p))
}

// add does not copy input that is being passed on, unless it has to wait.
func (s *Stream) add(p []byte) {
	arena := &s.loopState().input
	if same := arena.justConsumed(p); same != nil && s.staged == 0 && s.mayStage(len(p)) {
		arena.kept = arena.lentEnd
		s.stage(same)
	} else if room := s.stagingRoom(len(p)); room != nil {
		copy(room, p)
	} else {
		s.sink().Write(p)
	}
}

// WriteString is like Write.
func (s *Stream) WriteString(text string) (int, error) {
	if err := s.admit("Stream.WriteString"); err != nil {
		return 0, err
	}
	if room := s.stagingRoom(len(text)); room != nil {
		copy(room, text)
	} else {
		s.sink().WriteString(text)
	}
	return s.enqueued(len(text))
}

// WriteBuffer is like Write, but moves the content of b without copying it. That is the way to
// send memory by reference, shared bytes and file ranges; their release functions must not use the
// stream. If the write is refused, b keeps its content.
func (s *Stream) WriteBuffer(b *buffer.Buffer) error {
	err := s.admit("Stream.WriteBuffer")
	if err == nil {
		_, err = s.enqueued(b.MoveTo(s.sink(), b.Len()))
	}
	return err
}

// WriteShared is like Write, but shares the memory of b, which stays as it is and may be reused at
// once. That is the way to send one payload to many streams.
func (s *Stream) WriteShared(b *buffer.Buffer) error {
	err := s.admit("Stream.WriteShared")
	if err == nil {
		b.ShareTo(s.sink())
		_, err = s.enqueued(b.Len())
	}
	return err
}

// Forward consumes n bytes and writes them to dst, which is this stream or another on its loop. The
// bytes are copied only if they have to wait. If the write is refused, nothing is consumed.
func (in Input) Forward(dst *Stream, n int) error {
	l := in.s.loopState()
	if n < 0 || dst.loopState() != l {
		misuse("Input.Forward", "the count must not be negative, and both streams must be on one loop")
	}
	if err := dst.admit("Input.Forward"); err != nil {
		return err
	}
	n = min(n, in.s.unread())
	if arena := &l.input; arena.owner == in.s {
		p := arena.lent[:n]
		arena.lent = arena.lent[n:]
		dst.add(p)
	} else {
		in.MoveTo(dst.sink(), n)
	}
	_, err := dst.enqueued(n)
	return err
}

// Buffered returns how much output waits to be sent, here and in the streams beneath.
func (s *Stream) Buffered() int {
	s.assertOwner("Stream.Buffered")
	return s.sendable() + s.heldSizes().length
}

// sendable is Buffered without what waits behind the stream's deferred replies.
func (s *Stream) sendable() int {
	if lower := s.lower(); lower != nil {
		return s.queued() + lower.Buffered()
	}
	return s.queued()
}

// queued is sendable without the streams beneath.
func (s *Stream) queued() int {
	switch {
	case s.staged != 0:
		return len(s.stagedOutput().bytes)
	case s.buffers != nil:
		return s.buffers.out.Len()
	}
	return 0
}

// Full reports whether the output is above the write high mark. A producer should then wait for
// Drained. It is also true when a write has just failed, which stops one that looks at nothing else.
func (s *Stream) Full() bool {
	s.assertOwner("Stream.Full")
	return s.Buffered() > s.settings.WriteHigh || s.failed && s.isDue(dueDrained)
}

// admit decides whether a write may go ahead.
func (s *Stream) admit(call string) error {
	s.assertOwner(call)
	s.beforeWrite()
	if s.output != outputOpen || s.isEnded() {
		return s.closedError()
	}
	if s.failed {
		s.scheduleDrained()
		return s.err()
	}
	if b := s.buffers; b != nil {
		if writer := s.Loop().Callbacks(); b.lastWriter != writer {
			b.lastWriter, b.leftOver = writer, b.out.Len()-b.out.FileLen()+s.heldSizes().inMemory
		}
		if b.leftOver > s.settings.MaxOutput {
			s.abort(ErrOutputLimit)
			return ErrOutputLimit
		}
	}
	return nil
}

// sink returns the buffer that a write appends to: the output, unless a deferred reply has to go first.
func (s *Stream) sink() *buffer.Buffer {
	if s.holdsOutput() {
		return s.heldBuffer()
	}
	return s.outputBuffer()
}

// outputBuffer returns the buffer that is sent from, and moves any staged output there.
func (s *Stream) outputBuffer() *buffer.Buffer {
	s.unstage()
	return &s.needBuffers().out
}

// enqueued follows up on n bytes that were added to the output, and returns the result of the write.
func (s *Stream) enqueued(n int) (int, error) {
	l := s.loopState()
	if s.staged != 0 { // the batch is sent in any case, and is within all limits
		if l.replying == s {
			s.stagedOutput().replies += n
		}
		return n, nil
	}
	s.onBuffered()
	if l.replying == s {
		s.repliesQueued(n)
	}
	s.schedule()
	s.chargeMemory()
	if s.isEnded() {
		return 0, ErrMemoryLimit
	}
	return n, nil
}

// repliesQueued pauses reading once the replies are above the write high mark.
func (s *Stream) repliesQueued(n int) {
	s.buffers.replies += n
	if s.buffers.replies > s.settings.WriteHigh {
		s.addWait(Reading, waitReplies)
	}
}

// repliesSent lets reading go on, unless a flush has only moved the replies to the stream beneath.
func (s *Stream) repliesSent(n int) {
	left := 0
	if b := s.buffers; b != nil {
		b.replies = max(b.replies-n, 0)
		left = b.replies
	}
	if !s.waits(Reading, waitReplies) || left > s.settings.WriteHigh || s.lower() != nil && s.lower().waits(Reading, waitReplies) {
		return
	}
	s.resumeReading(waitReplies)
	if above := s.above(); above != nil {
		above.repliesSent(0)
	}
}
