package stream

import (
	"unique"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A Stream is a buffered two-way connection. It keeps its loop alive until it has closed.
//
// Closing the loop ends it with [eddy.ErrClosed], after sending what the transport takes at once.
// The peer is reset if that is not all, or if a [Relay], an [Offload], a [Reply] or a ReadFrom had more
// to come. The filters of an open stream are flushed and not finished, so a TLS peer sees truncation.
type Stream struct {
	io eddy.IO // its callback is step; a stream without a descriptor only feeds it
	state
	kind     sock.Kind // TCP for a pair or a filter, which act like a socket
	staged   uint8     // its place in the loop's batch, from one; zero for none
	slot     uint32    // in the loop's table
	settings *settings
	handler  *Handler
	buffers  *buffers                      // nil while it has no use for them
	timeouts unique.Handle[timeoutSetting] // zero for none
	ext      *extension
	values   *storedValue
	peer     sock.Addr
}

// A Direction is one or both halves of a stream.
type Direction uint8

// The directions.
const (
	Reading Direction = 1 << iota
	Writing
)

// newStream returns a stream that is connecting.
func newStream(set *settings) *Stream {
	s := &Stream{settings: set, handler: &noHandler}
	s.io.Init(set.loopState.loop, s.step)
	set.loopState.streams.add(s)
	s.schedule()
	return s
}

// newDescriptorStream returns an open stream. It takes over fd only if it succeeds.
func newDescriptorStream(set *settings, fd int, kind sock.Kind, peer sock.Addr) (*Stream, error) {
	s := newStream(set)
	if err := s.io.Start(fd, eddy.Read); err != nil {
		s.io.Stop()
		set.loopState.streams.remove(s)
		return nil, err
	}
	s.kind, s.peer = kind, peer
	s.setConnected(false)
	return s, nil
}

func (s *Stream) loopState() *loopState { return s.settings.loopState }

func (s *Stream) calls() sock.Calls { return s.settings.loopState.calls }

func (s *Stream) assertOwner(call string) { s.io.Loop().AssertOwner(call) }

// Pause stops reading, writing or both, until Resume. The peer is held up once the kernel's buffers
// are full. Closing overrides a pause. A reset ends a paused stream at once, unless Data has yet to see
// input that came before it.
func (s *Stream) Pause(d Direction) {
	s.assertOwner("Stream.Pause")
	s.addWait(d, waitProgram)
	s.onPaused()
	s.schedule()
}

// Resume undoes Pause, and offers buffered input again. Other reasons to wait, such as a watermark
// or a rate limit, still hold.
func (s *Stream) Resume(d Direction) {
	s.assertOwner("Stream.Resume")
	if d&Reading != 0 {
		s.resumeReading(waitProgram)
	}
	s.removeWait(d, waitProgram)
	s.schedule()
}

// Paused reports whether the stream wants no more input handled for now: reading is paused, replies
// have passed the write high mark, too many jobs or deferred replies are outstanding, or it is closing.
// In a Data or EOF callback it is also true once that has replaced its handler, as SetHandler, [Relay] and
// [Stack] do.
//
// So it is the one test that a callback needs between messages, and true means: return. Whichever handler
// the stream then has is shown the rest as soon as the stream goes on.
func (s *Stream) Paused() bool {
	s.assertOwner("Stream.Paused")
	return s.isPaused() || s.inputChangedHands()
}

// Loop returns the stream's loop. Any goroutine may call it.
func (s *Stream) Loop() *eddy.Loop { return s.io.Loop() }

// SetPriority changes the priority of the stream's callbacks, and of the streams beneath it.
func (s *Stream) SetPriority(p eddy.Priority) {
	s.assertOwner("Stream.SetPriority")
	ready := s.io.Clear()
	defer s.wake(ready)
	s.io.SetPriority(p)
	if lower := s.lower(); lower != nil {
		lower.SetPriority(p)
	}
}

// A transport carries a stream that has no descriptor: it is a pair's other end, or a filter. It acts
// like a non-blocking socket, and reports readiness by waking the stream.
type transport interface {
	// read adds to the stream's input, about room bytes at most, and write takes about limit bytes at
	// most from its output. Both return sock.ErrAgain if nothing could move.
	read(room int) (int, error)
	write(limit int) (int, error)

	// watch says what the stream waits for, after each of its steps.
	watch(interest eddy.Events)

	closeWrite()
	close(how ending)
}

// transport returns nil for a stream that has a descriptor, or is dialing for one.
func (s *Stream) transport() transport { return s.extension().transport }

// filter returns the one between s and the stream beneath it, if any.
func (s *Stream) filter() *filterTransport {
	f, _ := s.transport().(*filterTransport)
	return f
}

// lower returns the stream that s is stacked on, if any.
func (s *Stream) lower() *Stream { return s.extension().lower }

// above returns the stream that is stacked on s, if any.
func (s *Stream) above() *Stream { return s.extension().above }

func (s *Stream) bottom() *Stream {
	for s.lower() != nil {
		s = s.lower()
	}
	return s
}

func (s *Stream) top() *Stream {
	for s.above() != nil {
		s = s.above()
	}
	return s
}
