package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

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
	lower.assertOwner("Stack")
	lower.beforeWrite()
	switch {
	case lower.loopState().closed:
		return nil, eddy.ErrClosed
	case !lower.isWritable(), lower.input == eofReported && f.Handshake != nil:
		return nil, errClosed
	case lower.above() != nil:
		misuse("Stack", "the stream has a filter on it already")
	}
	s := newStream(lower.settings.forStacked())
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
	if lower.settings.ReadLow > 1 || lower.settings.ReadHigh > 0 { // or it need not have settings of its own
		lower.SetReadMarks(0, 0)
	}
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

func (p *filterStage) call(dst, src *buffer.Buffer, room int, mode Mode) (err error) {
	switch {
	case p.run == nil:
		src.MoveTo(dst, room)
		return nil
	case p.panicked != nil:
		return p.panicked // the same input would make it panic for ever
	}
	p.running = true
	eddy.MeterAs(p.loop, p.run)
	guard.Run(func() { err = p.run(dst, src, room, mode) }, func(cause *guard.Panic) {
		p.running, p.panicked = false, panicError("a filter", cause)
		cause.Resume()
	})
	p.running = false
	return err
}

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

// beneathFilter is the handler of a stream whose filter is open.
var beneathFilter Handler

func init() {
	arrived := func(lower *Stream) {
		lower.addWait(Reading, waitFilter) // until the filter has seen this
		lower.above().wake(eddy.Read)
	}
	beneathFilter = Handler{Data: func(lower *Stream, _ Input) { arrived(lower) }, EOF: arrived}
}

func (f *filterTransport) begin(lower *Stream) {
	handshake := f.handshake
	f.handshake = nil
	if handshake == nil {
		f.open(nil)
		return
	}
	lower.SetHandler(nil)
	eddy.MeterAs(lower.Loop(), handshake)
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
	f.lower.removeWait(Reading, waitProgram) // which the handshake may have left
	f.lower.SetHandler(&beneathFilter)
	if f.lower.failed {
		s.fail(f.lower.err())
	} else if f.flushDue {
		f.flush()
	}
}

// lowerClosed tells s that the stream beneath it is gone. Input that came before is still
// delivered, as after a failed write.
func (s *Stream) lowerClosed() {
	s.updateHold()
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
	f.limitUnit()
	if made > 0 {
		return made, nil
	}
	return 0, cmp.Or(f.readErr, sock.ErrAgain)
}

// limitUnit fails the input of a filter that waits for too much. That may always be 128 KiB, because a
// program that sets a small MaxInput has its own messages in mind, not the filter's units.
func (f *filterTransport) limitUnit() {
	if f.readErr == nil && f.in.needsMoreThan >= max(f.lower.settings.MaxInput, 128<<10) {
		f.readErr = ErrInputLimit
	}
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
	replies, before := s.needBuffers().replies, lower.queued()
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
	if f.opened && (how == endInOrder || how == endInReset && f.s.close == closeWithReset) {
		_, _ = f.finish()
	}
	switch how {
	case endAtOnce:
		f.lower.abort(f.s.err())
	case endInReset:
		f.lower.closeAndReset(f.s.err())
	default:
		f.lower.Close()
	}
}
