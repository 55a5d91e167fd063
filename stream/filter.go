package stream

import (
	"errors"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/guard"
	"example.com/eddy/internal/sock"
)

// A Filter changes the bytes that pass between a stream and the one it is stacked on.
type Filter struct {
	// In turns what the lower stream receives into the upper one's input, and Out turns the upper
	// one's output into what the lower one sends. A nil function passes bytes through.
	In, Out FilterFunc

	// Handshake, if set, runs once the lower stream is connected, and has that stream to itself: it
	// sets a handler and talks to the peer. It must call done once, on the loop, also if the lower
	// stream closes. Until then the upper stream is not connected and its output waits. An error
	// ends both streams, after what the handshake wrote has been sent.
	Handshake func(lower *Stream, done func(error))

	// PeerErrors says that the input may hold the peer's reason for giving up, as a TLS alert does. In is
	// then also given the input that a close or a failure discards, and its error takes the place of the
	// transport's.
	PeerErrors bool
}

// A FilterFunc consumes from src and appends to dst, and must not keep either. It should add about
// room bytes at most. It is called again while it gets somewhere and there is input and room, and
// also without input after it has used up its room. It is never re-entered.
//
// It returns [ErrNeedMore] to wait for more input, with the rest of src kept; In may wait for
// [Config.MaxInput] bytes, or 128 KiB if that is more. Any other error, or a panic, ends the stream
// after the bytes before it are delivered; from In, [io.EOF] is a clean end of input.
type FilterFunc func(dst, src *buffer.Buffer, room int, mode Mode) error

// ErrNeedMore is how a [FilterFunc] asks for more input.
var ErrNeedMore = errors.New("stream: filter needs more input")

// A Mode tells a [FilterFunc] how much it may hold back.
type Mode uint8

// The modes. In Flush and Finish the function is called even if src is empty.
const (
	Normal Mode = iota // whatever suits it
	Flush              // nothing that it can send; more may follow
	Finish             // nothing, for no more will follow; input left in src is an error
)

// Stack returns a stream that carries its bytes through f and over lower, with lower's [Config].
// From then on lower belongs to the new stream: closing that closes both, and pauses, backpressure
// and errors pass between them. Input that lower holds goes through the filter; output does not.
//
// The timeouts of lower move to the new stream, where they also run during the handshake, until
// [Stream.SetTimeouts] replaces them.
func Stack(lower *Stream, f Filter) (*Stream, error) {
	set, err := newSettings("Stack", lower.Loop(), lower.settings.Config)
	lower.beforeWrite()
	switch {
	case err != nil:
		return nil, err
	case !lower.isWritable(), lower.input == eofReported && f.Handshake != nil:
		return nil, errClosed
	case lower.above() != nil:
		misuse("Stack", "the stream has a filter on it already")
	}
	s := newStream(set)
	s.SetPriority(lower.io.Priority())
	for _, d := range directions {
		if lower.waits(d, waitProgram) {
			s.addWait(d, waitProgram)
		}
	}
	if lower.bottom().kind == sock.WriteOnly {
		s.setEOFReported()
	}
	t := &filterTransport{
		s: s, lower: lower, handshake: f.Handshake, peerErrors: f.PeerErrors,
		in: filterStage{loop: s.Loop(), run: f.In, more: true}, out: filterStage{loop: s.Loop(), run: f.Out},
	}
	s.ext, lower.needExtension().above = &extension{transport: t, lower: lower}, s
	lower.SetReadMarks(0, 0)
	lower.Resume(Reading | Writing)
	lower.SetHandler(&Handler{Connected: t.begin})
	if lower.phase == open {
		lower.markDue(dueConnected)
	}
	s.onStacked(lower)
	return s, nil
}

// Flush has the filters of this stream, and of those beneath it, pass on all the output that they
// can, whatever the watermarks. A pause, a rate limit or a [Reply] still holds, and a file range is loaded
// only as fast as it is sent: the flush then follows as soon as it can. A stream without a filter needs no flushing.
func (s *Stream) Flush() {
	s.assertOwner("Stream.Flush")
	s.beforeWrite()
	if f := s.filter(); f != nil && s.isWritable() {
		f.flush()
		if s.holdsOutput() {
			s.ext.deferred.lastReply().flush = true
		}
	}
}

// smallestUnitLimit is how much input a filter may always wait for. A program that sets a small
// MaxInput has its own messages in mind, not the filter's units.
const smallestUnitLimit = 128 << 10

// A filterStage is one direction of a filter.
type filterStage struct {
	loop          *eddy.Loop
	run           FilterFunc
	running       bool
	panicked      error // the panic that left the last call
	more          bool  // the last call used up its room, so it may be holding output
	needsMoreThan int   // how much input it has seen and cannot use; call it again when there is more
}

func (p *filterStage) isDue(input int) bool { return p.more || input > p.needsMoreThan }

// pump calls the function until it stops getting anywhere, and returns the bytes taken and made.
func (p *filterStage) pump(dst, src *buffer.Buffer, room int, mode Mode) (took, made int, err error) {
	for {
		had, held := src.Len(), dst.Len()
		err = p.call(dst, src, room-made, mode)
		took, made = took+max(had-src.Len(), 0), made+max(dst.Len()-held, 0)
		if errors.Is(err, ErrNeedMore) || err == nil && src.Len() == had && dst.Len() == held {
			p.more, p.needsMoreThan = false, src.Len()
			return took, made, src.Err()
		}
		p.more, p.needsMoreThan = made >= room, 0
		if err != nil || p.more || src.Len() == 0 {
			return took, made, err
		}
	}
}

func (p *filterStage) call(dst, src *buffer.Buffer, room int, mode Mode) error {
	switch {
	case p.run == nil:
		src.MoveTo(dst, room)
		return nil
	case p.panicked != nil:
		return p.panicked // the same input would make it panic for ever
	}
	p.running = true
	returned := false
	defer guard.Catch(&returned, func(cause *guard.Panic) {
		p.running, p.panicked = false, panicError("a filter", cause)
		cause.Resume()
	})
	eddy.Attribute(p.loop, p.run)
	err := p.run(dst, src, room, mode)
	p.running, returned = false, true
	return err
}
