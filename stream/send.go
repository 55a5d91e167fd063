package stream

import (
	"errors"
	"fmt"
	"io"
	"math"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

const (
	// A batch is flushed after the step in which it reaches either of these.
	batchStreams = 32
	batchBytes   = 64 << 10

	stagingSize = batchBytes + 64<<10

	// kernelRetryDelay follows ENOBUFS, with which macOS, the BSDs and Windows say that the kernel is
	// short of memory for now. The socket stays writable meanwhile, so a timer stands in for that event.
	kernelRetryDelay = 10 * time.Millisecond
)

// An outputBatch is the output that lies in the loop's memory. A stream with nothing else queued stages
// small writes there, and needs buffers only for what the kernel then does not take.
//
// Sending runs through so much of the kernel that it leaves the processor's caches and predictors cold
// for whatever comes next. So the sends of many streams are made together.
type outputBatch struct {
	batch     []stagedOutput
	staging   []byte // holds the staged bytes, but for those that are in the read arena
	reserved  reservation
	flusher   eddy.Timer // fed while a batch waits for the end of the iteration
	flushedIn uint64     // the iteration of the last flush
}

type stagedOutput struct {
	s       *Stream // nil once it has left the batch
	bytes   []byte
	replies int // so many of the bytes count as replies

	// The result, during the flush.
	sent int
	err  error
}

func (s *Stream) stagedOutput() *stagedOutput { return &s.loopState().batch[s.staged-1] }

// mayStage reports whether the stream's output, with n more bytes, may be staged. It then counts against
// no mark or limit, so it has to be within them all.
func (s *Stream) mayStage(n int) bool {
	set, queued := s.settings, s.queued()
	if s.staged == 0 && (queued > 0 || len(set.loopState.batch) == math.MaxUint8) {
		return false
	}
	return n > 0 && queued+n <= min(set.WriteHigh, set.MaxWrite, set.MaxOutput, set.MaxLoopMemory-set.loopState.memory.buffers.Total()) &&
		s.io.Priority() == 0 && s.above() == nil && s.mayBypassBuffer()
}

// stage makes p, which is in the loop's memory, all of the stream's output.
func (s *Stream) stage(p []byte) {
	l := s.loopState()
	if s.staged != 0 {
		s.stagedOutput().bytes = p
		return
	}
	l.batch = append(l.batch, stagedOutput{s: s, bytes: p})
	s.staged = uint8(len(l.batch))
	if l.current == nil {
		l.flusher.Feed()
	}
}

// stagingRoom extends the staged output by n bytes, and returns them for the caller to fill. It returns
// nil if they have to go to the sink.
func (s *Stream) stagingRoom(n int) []byte {
	if !s.mayStage(n) {
		return nil
	}
	l := s.loopState()
	l.needStaging()
	var earlier []byte
	if s.staged != 0 {
		earlier = s.stagedOutput().bytes
	}
	start := len(l.staging)
	if l.endsStaging(earlier) {
		start, earlier = start-len(earlier), nil // they are the last, and can grow in place
	}
	end := len(l.staging) + len(earlier) + n
	if end > stagingSize {
		return nil
	}
	l.staging = append(l.staging, earlier...)[:end]
	s.stage(l.staging[start:])
	return l.staging[end-n:]
}

func (l *loopState) needStaging() {
	if l.staging == nil {
		l.staging = make([]byte, 0, stagingSize)
	}
}

// endsStaging reports whether p is the last of the staged bytes.
func (l *loopState) endsStaging(p []byte) bool {
	return len(p) > 0 && len(l.staging) > 0 && &p[len(p)-1] == &l.staging[len(l.staging)-1]
}

// takeStaged takes the stream's output out of the batch.
func (s *Stream) takeStaged() (staged stagedOutput) {
	if s.staged != 0 {
		entry := s.stagedOutput()
		staged, *entry, s.staged = *entry, stagedOutput{}, 0
	}
	return staged
}

// unstage moves any staged output to the stream's buffer.
func (s *Stream) unstage() {
	if s.staged != 0 {
		staged, b := s.takeStaged(), s.needBuffers()
		b.out.Write(staged.bytes)
		b.replies += min(staged.replies, len(staged.bytes))
		s.schedule()
	}
}

// flushOrPostpone follows a step. An iteration's first output goes at once, because it is often the
// only output, and then needs no callback of its own.
func (l *loopState) flushOrPostpone() {
	if l.flushedIn != l.loop.Iterations() || len(l.batch) >= batchStreams || len(l.staging)+l.input.kept >= batchBytes {
		l.flush()
	} else if !l.flusher.Pending() {
		l.flusher.Feed()
	}
}

// flush sends the batch, and only then follows up on it. What the kernel does not take is buffered.
func (l *loopState) flush() {
	for i := range l.batch {
		if out := &l.batch[i]; out.s != nil && out.s.mayBypassBuffer() {
			out.sent, out.err = l.calls.Write(out.s.io.FD(), out.s.kind, out.bytes)
			out.bytes = out.bytes[out.sent:]
			if len(out.bytes) > 0 && out.err == nil {
				out.err = sock.ErrAgain // a short count means a full socket, so do not try again
			}
		}
	}
	for i := 0; i < len(l.batch); i++ { // a failure may run a filter, which may add to it
		s := l.batch[i].s
		if s == nil {
			continue
		}
		s.sent(l.batch[i].sent, l.batch[i].err)
		if len(l.batch[i].bytes) > 0 {
			s.unstage()
			s.chargeMemory()
		} else {
			s.takeStaged()
		}
		switch {
		case s == l.current:
		case s.handler.Drained != nil:
			s.schedule()
		case !s.failed:
			s.clearDue(dueDrained) // a step would find nothing to do
		}
	}
	l.onFlushed()
	if l.reserved.s != nil && l.reserved.callback == l.loop.Callbacks() {
		l.staging = nil // the program is still writing there
	} else if l.reserved.s != nil {
		l.endReservation()
	}
	l.batch, l.staging, l.input.kept, l.flushedIn = l.batch[:0], l.staging[:0], 0, l.loop.Iterations()
}

// mayBypassBuffer reports whether bytes may go straight to a descriptor.
func (s *Stream) mayBypassBuffer() bool {
	return s.io.Active() && s.writeWaits == 0 && (s.ext == nil || s.featuresAllowBypass())
}

// mayWrite reports whether output would be sent, if there were some and the transport took it.
func (s *Stream) mayWrite() bool {
	return s.phase == open && !s.waits(Writing, waitRate) && (!s.waits(Writing, waitProgram) || s.isClosing())
}

// send writes until the output is empty, the transport is full, or the turn is over. It asks for
// writability only after that, so a stream that keeps up never changes its registration.
func (s *Stream) send() {
	if s.staged != 0 {
		s.loopState().flush()
	}
	for turn := s.settings.MaxWrite; s.queued() > 0 && s.mayWrite() && !s.isBlocked(); {
		limit, limited := s.allowance(Writing, turn)
		if limit == 0 {
			return
		}
		write := s.writeDescriptor
		if t := s.transport(); t != nil {
			write = t.write
		}
		n, err := write(limit)
		s.sent(n, err)
		turn -= n
		if (turn <= 0 || limited) && s.queued() > 0 && !s.isBlocked() {
			s.addWait(Writing, waitTransport)
		}
	}
}

// writeDescriptor makes one call for the front of the output buffer.
func (s *Stream) writeDescriptor(limit int) (n int, err error) {
	out := &s.buffers.out
	if f, offset, length, ok := out.FrontFile(); ok {
		n, err = s.calls().SendFile(s.io.FD(), f, offset, min(length, limit))
		if n == 0 && err == nil {
			err = fmt.Errorf("stream: %s is shorter than its queued range: %w", f.Name(), io.ErrUnexpectedEOF)
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return out.Discard(n), err
		}
		if piece := out.Front(); piece == nil { // which loads one
			return 0, out.Err()
		}
	}
	views := out.Views(s.loopState().views[:0], limit)
	if len(views) == 1 {
		n, err = s.calls().Write(s.io.FD(), s.kind, views[0])
	} else {
		n, err = s.calls().WriteViews(s.io.FD(), s.kind, views)
	}
	tried := 0
	for i, p := range views {
		tried += len(p)
		views[i] = nil
	}
	if n < tried && err == nil {
		err = sock.ErrAgain // as in flush
	}
	return out.Discard(n), err
}

// sent follows up on every attempt to send, which took n bytes.
func (s *Stream) sent(n int, err error) {
	if n > 0 {
		s.repliesSent(n)
		s.outputMoved(n)
	}
	switch {
	case err == nil:
	case errors.Is(err, sock.ErrAgain):
		s.addWait(Writing, waitTransport)
	case errors.Is(err, syscall.ENOBUFS):
		s.addWait(Writing, waitKernel)
		s.needBuffers().retryWrite.Start(kernelRetryDelay)
	default:
		s.fail(err)
	}
}

// outputMoved counts as progress for the streams above too.
func (s *Stream) outputMoved(n int) {
	s.setHasSent()
	s.markDue(dueDrained)
	if s.buffers != nil {
		s.restartStallTimer()
	}
	s.onSent(n)
	if above := s.above(); above != nil && !above.isEnded() {
		above.outputMoved(0)
		above.schedule()
	}
}

// scheduleDrained has Drained run, if the output is low enough.
func (s *Stream) scheduleDrained() {
	s.markDue(dueDrained)
	if f := s.filter(); f != nil {
		f.drainDue = true
	}
	s.schedule()
}

// awaitsDrained reports whether Drained is still to run, and could write more.
func (s *Stream) awaitsDrained() bool {
	if s.handler.Drained == nil || s.output != outputOpen {
		return false
	}
	for layer := s; layer != nil; layer = layer.lower() {
		// Bytes that a filter is waiting to add to will not drain.
		if f, n := layer.filter(), layer.queued(); n > 0 && (f == nil || f.out.isDue(n)) {
			return true
		}
	}
	return false
}

func (s *Stream) reportDrained() {
	if s.failed {
		s.reportDropped()
		return
	}
	due := s.isDue(dueDrained)
	s.clearDue(dueDrained)
	if !due || s.handler.Drained == nil || s.isClosingOrEnded() || s.sendable() > s.settings.WriteLow {
		return
	}
	if f := s.filter(); f != nil {
		if !f.drainDue {
			return
		}
		f.drainDue = s.sendable() > 0
	}
	before := s.queued()
	s.call(s.handler.Drained)
	if s.queued() > before {
		s.unstage()
		s.addWait(Writing, waitTransport) // a producer that always has more must not keep the loop from polling
	}
}

// reportDropped runs Drained for output that a failure has dropped, if the program holds up input that
// it has yet to see. It may be waiting for just that, and the stream could never end.
func (s *Stream) reportDropped() {
	programWaits := s.unread() > 0 && (s.waits(Reading, waitProgram) || s.readRoom() <= 0)
	if !s.isDue(dueDrained) || !programWaits || s.handler.Drained == nil || s.isClosingOrEnded() {
		return
	}
	s.clearDue(dueDrained)
	s.call(s.handler.Drained)
	if s.isDue(dueDrained) && s.buffers != nil { // it has tried to write
		s.clearDue(dueDrained)
		s.buffers.producerFailed = true
	}
}
