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
	case a == b || a.hub() != b.hub():
		misuse("Relay", "it takes two streams of one loop")
	case a.relay() != nil || b.relay() != nil:
		misuse("Relay", "a stream is in a relay already")
	case a.is(reported) && b.is(reported):
		misuse("Relay", "both streams have closed")
	}
	r := &relay{a: a, b: b, done: done}
	a.needRare().relay, b.needRare().relay = r, r
	a.follow(b)
	b.follow(a)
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

func (s *Stream) relay() *relay {
	if s.rare == nil {
		return nil
	}
	return s.rare.relay
}

func (r *relay) other(s *Stream) *Stream {
	if s == r.a {
		return r.b
	}
	return r.a
}

// join catches up on what s has been through.
func (r *relay) join(s *Stream) {
	if s.is(reported) {
		s.set(closedTold) // below
	}
	s.SetHandler(&relayHandler)
	if s.settings.ReadLow > 1 {
		s.SetReadMarks(0, s.settings.ReadHigh)
	}
	s.Resume(Reading | Writing)
	switch {
	case s.is(reported):
		r.closed(s, s.rare.err)
	case s.is(eofReported):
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
	if s.unset(inBulk); n >= spliceFrom {
		s.set(inBulk)
	}
	if to := r.other(s); to.overfed() || to.is(blocked) && to.link() == nil {
		s.set(heldUp)
	}
}

func (s *Stream) overfed() bool {
	return s.Buffered() > min(s.settings.WriteHigh, s.settings.MaxOutput)
}

// sent follows up on bytes that left s. A filter may need more input before it can drain.
func (r *relay) sent(s *Stream) {
	from := r.other(s)
	if c := from.rare.clocks; c != nil {
		c.idle.restart(s.now())
	}
	if from.is(heldUp) && !s.overfed() && (s.queued() == 0 || s.link() != nil) {
		from.release()
	}
}

// release lets reading go on that was held up.
func (s *Stream) release() {
	if s.take(heldUp) {
		s.offerAgain()
	}
}

// cut resets both streams, after what they have to send.
func (r *relay) cut(err error) {
	for _, s := range [...]*Stream{r.a, r.b} {
		if !s.is(closing) {
			s.closeWithReset(err)
		}
	}
}

func (r *relay) closed(s *Stream, err error) {
	r.err = cmp.Or(r.err, err)
	switch other := r.other(s); {
	case other.is(reported):
		if r.done != nil {
			eddy.Attribute(s.Loop(), r.done)
			r.done(cmp.Or(r.err, r.refused))
		}
	case err != nil:
		r.cut(err)
	case other.is(writeClosed) && other.is(eofReported):
		// It ends once its peer has taken the rest. Close would put a limit on how long that may take.
	default:
		other.Close()
	}
}

// splice passes bytes to the relay's other stream inside the kernel. Zero with no error means that
// an ordinary read must do. What the other stream cannot take at once is queued as usual, so one
// pipe serves the whole loop.
func (s *Stream) splice(room int) (int, error) {
	r, pipe := s.relay(), &s.hub().pipe
	to := r.other(s)
	if s.handler != &relayHandler || s.is(closing) || s.kind != sock.TCP || s.unread() > 0 ||
		to.kind != sock.TCP || to.is(writeClosed|broken) || to.Buffered() > 0 || to.hasReplies() || !to.mayWriteDirectly() {
		return 0, nil
	}
	n, err := pipe.Fill(s.io.FD(), room)
	if n == 0 {
		return 0, err
	}
	sent, sendErr := pipe.Drain(to.io.FD(), min(n, to.settings.MaxWrite))
	if sent < n {
		rest := s.hub().space(n - sent)
		if err = pipe.Read(rest); err == nil {
			to.Write(rest)
		}
	}
	to.sent(sent, sendErr) // whatever else failed, for a socket tells of its error only once
	to.touch()
	r.moved(s, n)
	return n, err
}
