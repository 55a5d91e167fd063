package stream

import (
	"cmp"
	"io"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A close goes through four functions, in this order:
//
//	beginClose    refuses further writes, and from now on discards the input
//	advanceClose  in each step: waits for the output to go, sends the FIN, and waits for the peer
//	end           releases the transport and the buffers
//	reportClosed  in a step: runs Closed
//
// An abort goes straight to end. So does a failure, once the input has been delivered.

// An ending is what the peer is shown when a stream releases its transport.
type ending uint8

const (
	endInOrder ending = iota // what was sent, then end of file
	endInReset               // what was sent, then a reset
	endAtOnce                // a reset
)

// CloseWrite sends what is queued, deferred replies included, and then end of file. Reading goes on. On
// a pipe's writing end it closes the stream, however long the reader takes. A terminal or a file has no end of file to send.
func (s *Stream) CloseWrite() {
	s.assertOwner("Stream.CloseWrite")
	s.setOutputClosed()
	s.removeWait(Writing, waitTransport) // a filter that wanted more must learn that there is none
	s.onOutputClosed()
	s.schedule()
}

// outputComplete reports whether nothing more will be added to the output.
func (s *Stream) outputComplete() bool { return s.output != outputOpen && !s.holdsOutput() }

// Close sends what is queued, deferred replies included, and then end of file, and calls Closed. It
// returns at once, and from then on no other callback of the handler runs.
//
// Input is read and discarded meanwhile, because the kernel answers unread input with a reset,
// which would destroy the bytes in flight. The close ends at the peer's end of file, or
// [Config.Linger] after the peer has everything. It gives up with [ErrCloseTimeout] once no output has
// moved for [Config.CloseTimeout]. If the kernel has all the bytes by then, it is left to deliver them;
// otherwise the connection is reset.
func (s *Stream) Close() {
	s.assertOwner("Stream.Close")
	s.CloseWithError(nil)
}

// CloseWithError is like Close, but Closed is told err, unless something failed before. The peer
// sees no difference.
func (s *Stream) CloseWithError(err error) {
	s.assertOwner("Stream.CloseWithError")
	if !s.isClosingOrEnded() {
		s.beginClose(closeInOrder, err)
	}
}

// Abort drops what is queued, resets the connection, and calls Closed with err, or with
// [ErrAborted] if that is nil. A Unix socket or a pipe has no reset, so there the peer may see an
// ordinary end of file.
func (s *Stream) Abort(err error) {
	s.assertOwner("Stream.Abort")
	s.abort(cmp.Or(err, ErrAborted))
}

func (s *Stream) beginClose(kind closeKind, err error) {
	s.noteError(err)
	s.setClosing(kind)
	s.discardInput()
	s.CloseWrite()
}

// closeByDefault is the answer to end of file without an EOF callback. It waits until the stream owes
// nothing.
func (s *Stream) closeByDefault() {
	s.beforeDefaultClose()
	if s.delaysDefaultClose() {
		s.needBuffers() // for their stall timer
		return
	}
	if s.awaitsDrained() || s.isClosingOrEnded() {
		return
	}
	kind := closeAtEOF
	if s.output != outputOpen {
		kind = closeInOrder // the program has closed the output itself
	}
	if s.unread() > 0 {
		s.noteError(io.ErrUnexpectedEOF)
	}
	s.setEOFReported()
	s.beginClose(kind, nil)
}

// closeAndReset is like CloseWithError, but the peer sees a reset after the last byte that is queued.
func (s *Stream) closeAndReset(err error) {
	if s.isEnded() {
		return
	}
	s.noteError(err)
	s.onOutputCut()
	if !s.isClosing() || s.output != finSent {
		s.beginClose(closeWithReset, nil)
	}
}

// Err returns nil while the stream is open. From when it fails or begins to close, Err returns why: the
// error that Closed is told, as far as that is known yet, or [net.ErrClosed] if nothing has gone wrong.
func (s *Stream) Err() error {
	s.assertOwner("Stream.Err")
	if !s.failed && !s.isClosingOrEnded() {
		return nil
	}
	return cmp.Or(s.finalError(), errClosed)
}

// finalError returns what Closed is told.
func (s *Stream) finalError() error {
	if unsent := s.extension().unsent; unsent > 0 {
		return &UnsentError{unsent, cmp.Or(s.err(), ErrAborted)}
	}
	return s.err()
}

// err returns the first thing that went wrong.
func (s *Stream) err() error { return s.extension().err }

func (s *Stream) noteError(err error) {
	if err != nil && s.phase != reported && s.err() == nil {
		s.needExtension().err = err
	}
}

func (s *Stream) abort(err error) {
	if !s.isEnded() {
		s.noteError(err)
		s.end(endAtOnce)
	} else if lower := s.lower(); lower != nil {
		lower.abort(err) // it may still be closing in order
	}
}

// fail gives up the output. The stream ends once it has delivered what the peer sent before, at the
// program's pace, or at once if nobody is there to take that.
func (s *Stream) fail(err error) {
	s.noteError(err)
	if s.Buffered() > 0 {
		s.top().scheduleDrained()
	}
	s.dropOutput()
	s.setFailed()
	s.schedule()
	s.onFailed()
	switch above := s.above(); {
	case s.isClosing() || s.input == eofReported:
		s.endFailed()
	case above != nil && above.phase == open:
		above.fail(err) // this stream reads only as that one asks it to
	case s.handler.Data == nil:
		s.endFailed()
	}
}

// advanceClose takes the steps of closing that have become possible.
func (s *Stream) advanceClose() {
	if s.output == outputOpen || s.isEnded() {
		return
	}
	lingers := s.kind.IsSocket() && s.lower() == nil && s.phase == open && !s.atEOF()
	switch {
	case s.queued() > 0 || s.holdsOutput() || s.phase == connecting && (!s.isClosing() || s.Buffered() > 0):
	case s.failed:
		if s.isClosing() {
			s.end(endAtOnce)
		}
	case s.close == closeWithReset:
		if s.mayReset() {
			s.end(endInReset)
		}
	case s.isClosing() && !lingers, s.input == eofReported && s.unread() == 0:
		s.end(endInOrder)
	case s.output != finSent:
		s.sendFIN()
	}
	if s.isClosing() && !s.isEnded() {
		s.awaitPeer()
	}
}

func (s *Stream) sendFIN() {
	if t := s.transport(); t != nil {
		t.closeWrite()
	} else if s.kind.IsSocket() {
		if err := s.calls().CloseWrite(s.io.FD()); err != nil {
			s.fail(err)
			return
		}
	}
	s.setFINSent()
}

// end releases the transport, and empties the buffers. Closed follows in a step.
func (s *Stream) end(how ending) {
	wasOpen := s.phase == open
	s.setEnded()
	s.dropOutput()
	s.dropInput()
	s.onEnded(how)
	if t := s.transport(); t != nil {
		s.updateHold()
		t.close(how)
	} else if wasOpen {
		s.closeDescriptor(how)
	}
	s.schedule()
}

func (s *Stream) closeDescriptor(how ending) {
	fd := s.io.FD()
	if how != endInOrder && s.kind == sock.TCP {
		n, _ := s.unacknowledged()
		s.needExtension().unsent += n
		s.calls().ResetOnClose(fd)
	}
	s.io.Stop()
	if s.kind == sock.TCP {
		s.noteError(s.calls().CloseTCP(fd))
	} else {
		s.noteError(s.calls().Close(fd))
	}
}

// closeWithLoop sends what the transport takes at once, and ends the stream. If that was all, the
// kernel delivers it. If there is more, or more was to come, the peer is reset, so that it does not
// take a part for the whole.
func (s *Stream) closeWithLoop() {
	if s.output == outputOpen && s.above() == nil {
		s.withholdFinish()
	}
	for left := -1; !s.isEnded() && s.Buffered() != left; {
		left = s.Buffered()
		for layer := s; layer != nil; layer = layer.lower() {
			layer.removeWait(Writing, waitTransport|waitKernel|waitProgram)
			layer.send()
		}
	}
	switch {
	case s.isEnded():
	case s.queued() > 0 || s.holdsOutput() || s.failed || s.close == closeWithReset || s.phase == connecting,
		s.output == outputOpen && s.delaysDefaultClose():
		s.abort(eddy.ErrClosed)
	default:
		s.discardArrived()
		s.end(endInOrder)
	}
}

// reportClosed runs Closed, once the streams beneath have closed, whose errors it includes.
func (s *Stream) reportClosed() {
	if !s.isDue(dueClosed) {
		return
	}
	if s.phase == ended {
		if lower := s.lower(); lower != nil {
			if lower.phase != reported {
				return
			}
			s.noteError(lower.err())
			s.ext.unsent += lower.ext.unsent
		}
		s.setReported()
		s.io.Stop()
		s.loopState().streams.remove(s)
		if above := s.above(); above != nil {
			above.lowerClosed()
		}
		defer s.onReported()
	}
	if closed := s.handler.Closed; closed != nil {
		s.clearDue(dueClosed)
		eddy.MeterAs(s.Loop(), closed)
		closed(s, s.finalError())
	}
}
