package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"example.com/eddy"
	"example.com/eddy/buffer"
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
}

// A FilterFunc consumes from src and appends to dst, and must not keep either. It should add about
// room bytes at most. It is called again while it gets somewhere and there is input and room, and
// also without input after it has used up its room. It is never re-entered.
//
// It returns [ErrNeedMore] to wait for more input, with the rest of src kept. Any other error ends
// the stream, after the bytes before it are delivered; from In, [io.EOF] is a clean end of input.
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
func Stack(lower *Stream, f Filter) (*Stream, error) {
	set, err := newSettings("Stack", lower.Loop(), lower.Config())
	switch {
	case err != nil:
		return nil, err
	case lower.is(writeClosed | eofReported | ended):
		return nil, errClosed
	case lower.needRare().above != nil:
		misuse("Stack", "the stream has a filter on it already")
	}
	s := newStream(set)
	s.SetPriority(lower.io.Priority())
	s.set(connecting | lower.state&(readPaused|writePaused))
	link := &filterLink{s: s, lower: lower, handshake: f.Handshake, in: pass{run: f.In, more: true}, out: pass{run: f.Out}}
	s.needRare().link, lower.rare.above = link, s
	lower.SetReadMarks(0, 0)
	lower.Resume(Reading | Writing)
	lower.SetHandler(&Handler{Connected: link.begin})
	if !lower.is(connecting) {
		lower.set(justConnected)
	}
	s.follow(lower)
	return s, nil
}

// Flush has the filters of this stream, and of those beneath it, pass on all the output that they
// can, whatever the watermarks. A stream without a filter needs no flushing.
func (s *Stream) Flush() {
	s.assertOwner("Stream.Flush")
	if f, ok := s.link().(*filterLink); ok && !s.is(writeClosed|broken|ended) {
		f.flush()
	}
}

// A pass is one direction of a filter.
type pass struct {
	run     FilterFunc
	running bool
	more    bool // the last call used up its room, so it may be holding output
	starved int  // how much input it has seen and cannot use; call it again when there is more
}

func (p *pass) due(input int) bool { return p.more || input > p.starved }

// pump calls the function until it stops getting anywhere, and returns the bytes taken and made.
func (p *pass) pump(dst, src *buffer.Buffer, room int, mode Mode) (took, made int, err error) {
	p.running = true
	defer func() { p.running = false }()
	for {
		had, held := src.Len(), dst.Len()
		if p.run == nil {
			src.MoveTo(dst, room-made)
		} else {
			err = p.run(dst, src, room-made, mode)
		}
		took, made = took+max(had-src.Len(), 0), made+max(dst.Len()-held, 0)
		if errors.Is(err, ErrNeedMore) || err == nil && src.Len() == had && dst.Len() == held {
			p.more, p.starved = false, src.Len()
			return took, made, src.Err()
		}
		p.more, p.starved = made >= room, 0
		if err != nil || p.more || src.Len() == 0 {
			return took, made, err
		}
	}
}

// A filterLink joins a stream to the one beneath it. Bytes that wait for the filter stay in the
// lower stream's input or the upper one's output, so that the limits apply to them.
type filterLink struct {
	s, lower  *Stream
	handshake func(*Stream, func(error))
	in, out   pass

	last     error // what a read finds after the bytes before it
	flushDue bool
	finished bool // Out has had its last call
}

func (f *filterLink) begin(*Stream) {
	if f.handshake == nil {
		f.open(nil)
	} else {
		f.handshake(f.lower, f.open)
	}
	f.handshake = nil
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
	touch := func(*Stream) { s.touch() }
	f.lower.SetHandler(&Handler{Data: func(*Stream, Input) { s.touch() }, EOF: touch})
	if f.flushDue {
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
		lower.Input().Discard(math.MaxInt)
		f.in, f.last = pass{}, nil
		if f.inputOver() {
			return 0, io.EOF
		}
		return 0, sock.ErrAgain
	}
	made := 0
	if f.last == nil && (f.in.due(lower.unread()) || f.inputOver()) {
		made, f.last = f.pumpIn(room)
		lower.inputChanged()
	}
	if made > 0 {
		return made, nil
	}
	return 0, cmp.Or(f.last, sock.ErrAgain)
}

func (f *filterLink) pumpIn(room int) (made int, err error) {
	dst, src := &f.s.hold().in, &f.lower.hold().in
	if f.in.due(src.Len()) {
		if _, made, err = f.in.pump(dst, src, room, Normal); made > 0 || err != nil || !f.inputOver() {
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
	if f.s.is(writeClosed) {
		return f.finish()
	}
	return 0, sock.ErrAgain
}

func (f *filterLink) pumpOut(room int, mode Mode) (int, error) {
	took, made, err := f.out.pump(f.lower.output(), f.s.output(), room, mode)
	f.s.account()
	_ = f.lower.wrote(made) // its closing tells of a failure
	if err != nil {
		f.s.abortAfterOutput(err)
	}
	return took, nil
}

func (f *filterLink) flush() {
	if f.flushDue = f.s.is(connecting) || f.out.running; f.flushDue || f.lower.admit("Stream.Flush") != nil {
		return
	}
	f.s.sent(f.pumpOut(math.MaxInt, Flush))
	f.s.touch()
	f.lower.Flush()
}

// finish gives Out its last call.
func (f *filterLink) finish() (int, error) {
	if f.finished || f.lower.is(writeClosed|broken|ended) {
		return 0, sock.ErrAgain
	}
	f.finished = true
	took, _ := f.pumpOut(math.MaxInt, Finish)
	if f.s.queued() > 0 {
		f.s.abortAfterOutput(fmt.Errorf("stream: output ended inside a filter's unit: %w", io.ErrShortWrite))
	}
	return took, nil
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
	case f.flushDue:
		s.Flush()
	case interest&eddy.Write != 0 && f.room() > 0 && (f.out.due(s.queued()) || s.is(writeClosed)):
		s.wake(eddy.Write)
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
		f.lower.closeWithReset(err)
	default:
		if !f.s.is(connecting) {
			_, _ = f.finish()
		}
		f.lower.Close()
	}
}
