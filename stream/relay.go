package stream

import (
	"cmp"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// spliceFrom is the size of read from which moving bytes inside the kernel pays for its pipe.
const spliceFrom = 32 << 10

// Relay copies bytes both ways between two streams of one loop, beginning with any input that they
// hold, and takes the place of their handlers. Either may still be connecting.
//
// A slow reader holds up the other side's sender. End of file is passed on in each direction by
// itself. When one stream fails, the other sends what was received and is then reset, so that its
// peer does not take a part for the whole. The reset waits until that peer has acknowledged the
// bytes, or for [Config.Linger] where the system cannot tell.
//
// Rate limits and timeouts go on working. A timeout resets both streams, and an idle timeout on
// either counts the bytes that move on both. Closing one stream closes the other.
//
// Once both have closed, done, if not nil, is called with the first error.
func Relay(a, b *Stream, done func(error)) {
	a.assertOwner("Relay")
	switch {
	case a == b || a.loopState() != b.loopState():
		misuse("Relay", "it takes two streams of one loop")
	case a.relay() != nil || b.relay() != nil:
		misuse("Relay", "a stream is in a relay already")
	case a.phase == reported && b.phase == reported:
		misuse("Relay", "both streams have closed")
	}
	r := &relay{a: a, b: b, done: done}
	a.needExtension().relay, b.needExtension().relay = r, r
	a.joinServerOf(b)
	b.joinServerOf(a)
	r.join(a)
	r.join(b)
}

type relay struct {
	a, b    *Stream
	done    func(error)
	err     error // the first that a stream closed with
	refused error // why bytes were dropped, which matters if neither did
}

var relayHandler = Handler{
	Data:   func(s *Stream, in Input) { s.relay().forward(s, in) },
	EOF:    func(s *Stream) { s.relay().other(s).CloseWrite() },
	Closed: func(s *Stream, err error) { s.relay().closed(s, err) },
}

func (s *Stream) relay() *relay { return s.extension().relay }

func (r *relay) other(s *Stream) *Stream {
	if s == r.a {
		return r.b
	}
	return r.a
}

// join takes s over, and acts on what has happened to it so far.
func (r *relay) join(s *Stream) {
	if s.phase == reported {
		s.clearDue(dueClosed) // the relay learns of it below
	}
	s.SetHandler(&relayHandler)
	if s.settings.ReadLow > 1 {
		s.SetReadMarks(0, s.settings.ReadHigh)
	}
	s.Resume(Reading | Writing)
	switch {
	case s.phase == reported:
		r.closed(s, s.err())
	case s.input == eofReported:
		r.forward(s, s.Input())
		r.other(s).CloseWrite()
	}
}

func (r *relay) forward(s *Stream, in Input) {
	n := in.Len()
	if n == 0 {
		return
	}
	if err := in.Forward(r.other(s), n); err != nil {
		// A stream that has failed says so once its own input is through. Its peer may not take that
		// input until it has got rid of these bytes.
		r.refused = err
		in.Discard(n)
		return
	}
	r.moved(s, n)
}

// moved follows up on n bytes that came from s. A descriptor that is full has the kernel's buffer to
// keep it busy, so reading on would only cost memory and copies.
func (r *relay) moved(s *Stream, n int) {
	s.ext.relayBulk = n >= spliceFrom
	if to := r.other(s); to.aboveWriteHigh() || to.isBlocked() && to.transport() == nil {
		s.addWait(Reading, waitRelay)
	}
}

func (s *Stream) aboveWriteHigh() bool {
	return s.Buffered() > min(s.settings.WriteHigh, s.settings.MaxOutput)
}

// sent follows up on bytes that left s. A filter may need more input before it can drain.
func (r *relay) sent(s *Stream) {
	from := r.other(s)
	from.restartTimeouts(Reading | Writing)
	if from.waits(Reading, waitRelay) && !s.aboveWriteHigh() && (s.queued() == 0 || s.transport() != nil) {
		from.resumeReading(waitRelay)
	}
}

// reset ends both streams with a reset, after what they have to send.
func (r *relay) reset(err error) {
	for _, s := range [...]*Stream{r.a, r.b} {
		if !s.isClosing() {
			s.closeAndReset(err)
		}
	}
}

func (r *relay) closed(s *Stream, err error) {
	r.err = cmp.Or(r.err, err)
	switch other := r.other(s); {
	case other.phase == reported:
		if r.done != nil {
			eddy.Attribute(s.Loop(), r.done)
			r.done(cmp.Or(r.err, r.refused))
		}
	case err != nil:
		r.reset(err)
	case other.output != outputOpen && other.input == eofReported:
		// It ends once its peer has taken the rest. Close would put a limit on how long that may take.
	default:
		other.Close()
	}
}

// splice passes bytes to the relay's other stream inside the kernel. Zero with no error means that
// an ordinary read must do. What the other stream cannot take at once is queued as usual, so one
// pipe serves the whole loop.
func (r *relay) splice(s *Stream, room int) (int, error) {
	to, pipe := r.other(s), &s.loopState().pipe
	canTake := s.ext.relayBulk && s.handler == &relayHandler && s.kind == sock.TCP && !s.isClosing() && s.unread() == 0
	if !canTake || to.kind != sock.TCP || !to.isWritable() || to.queued() > 0 || !to.mayBypassBuffer() {
		return 0, nil
	}
	n, err := pipe.Fill(s.io.FD(), room)
	if n == 0 {
		return 0, err
	}
	sent, sendErr := pipe.Drain(to.io.FD(), min(n, to.settings.MaxWrite))
	if sent < n {
		rest := s.loopState().input.space(n - sent)
		err = pipe.Read(rest)
		if err == nil {
			to.Write(rest)
		}
	}
	to.sent(sent, sendErr) // whatever else failed, for a socket tells of its error only once
	to.schedule()
	r.moved(s, n)
	return n, err
}
