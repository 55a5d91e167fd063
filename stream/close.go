package stream

import (
	"cmp"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// An ending is what the peer is shown when a stream lets go of its transport.
type ending uint8

const (
	endInOrder ending = iota // what was sent, then end of file
	endInReset               // what was sent, then a reset
	endAtOnce                // a reset
)

// CloseWrite sends what is queued, deferred replies included, and then end of file. Reading goes on. On
// a pipe's writing end it is the same as Close. A terminal or a file has no end of file to send.
func (s *Stream) CloseWrite() {
	s.assertOwner("Stream.CloseWrite")
	s.sealRemote(false)
	s.set(writeClosed)
	s.unset(blocked) // a filter that wanted more must learn that there is none
	s.landed()
}

// outputComplete reports whether nothing more will be added to the output.
func (s *Stream) outputComplete() bool { return s.is(writeClosed) && !s.hasReplies() }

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
	if s.is(closing | ended) {
		return
	}
	s.noteError(err)
	s.set(closing)
	s.discardInput()
	s.dropJobs()
	s.stopWaiting(Reading)
	s.CloseWrite()
}

// Abort drops what is queued, resets the connection, and calls Closed with err, or with
// [ErrAborted] if that is nil. A Unix socket or a pipe has no reset, so there the peer may see an
// ordinary end of file.
func (s *Stream) Abort(err error) {
	s.assertOwner("Stream.Abort")
	s.abort(cmp.Or(err, ErrAborted))
}

// closeWithReset is like CloseWithError, but the peer sees a reset after the last byte.
func (s *Stream) closeWithReset(err error) {
	if s.is(ended) {
		return
	}
	s.noteError(err)
	if !s.is(closing) || !s.is(finSent) {
		s.set(resetting)
	}
	s.sealRemote(true)
	s.dropReplies()
	s.dropJobs()
	s.Close()
	s.touch()
}

func (s *Stream) noteError(err error) {
	if err != nil && !s.is(reported) && s.needRare().err == nil {
		s.rare.err = err
	}
}

func (s *Stream) abort(err error) {
	if !s.is(ended) {
		s.noteError(err)
		s.end(endAtOnce)
	} else if lower := s.lower(); lower != nil {
		lower.abort(err) // it may still be closing in order
	}
}

// windDown takes the steps of closing that have become possible.
func (s *Stream) windDown() {
	if !s.is(writeClosed) || s.is(ended) {
		return
	}
	switch {
	case s.queued() > 0 || s.hasReplies() || s.is(connecting) && (!s.is(closing) || s.Buffered() > 0):
	case s.is(broken):
		if s.is(closing) {
			s.end(endAtOnce)
		}
	case s.is(resetting):
		if s.mayReset() {
			s.end(endInReset)
		}
	case s.is(closing) && (s.is(eofSeen|connecting) || !s.lingers()),
		s.is(eofReported) && s.unread() == 0:
		s.end(endInOrder)
	case !s.is(finSent):
		s.sendFIN()
	}
	if s.is(closing) && !s.is(ended) {
		s.awaitPeer()
	}
}

// lingers reports whether a close must wait for the peer. A filter leaves that to the stream
// beneath it.
func (s *Stream) lingers() bool { return s.kind.IsSocket() && s.lower() == nil }

func (s *Stream) sendFIN() {
	var err error
	if link := s.link(); link != nil {
		err = link.closeWrite()
	} else if s.kind.IsSocket() {
		err = sock.CloseWrite(s.io.FD())
	}
	if err != nil {
		s.failWrite(err)
		return
	}
	s.set(finSent)
}

// end lets go of the transport and the buffers. Closed follows in a step.
func (s *Stream) end(how ending) {
	s.set(ended)
	s.unset(justConnected)
	s.dropBuffers()
	if s.rare != nil {
		s.rare.clocks.stop()
		if c := s.rare.closer; c != nil {
			c.stop()
		}
		s.cancelWriteRetry()
		s.leaveRates()
		s.dropJobs()
	}
	if link := s.link(); link != nil {
		link.close(how)
	} else {
		s.closeDescriptor(how)
	}
	s.touch()
}

func (s *Stream) closeDescriptor(how ending) {
	fd := s.io.FD()
	if how != endInOrder && s.kind == sock.TCP {
		n, _ := s.unacknowledged()
		s.needRare().unsent += n
		sock.ResetOnClose(fd)
	}
	s.io.Stop()
	s.noteError(sock.Close(fd))
}

// closeWithLoop sends what the transport takes at once, and ends the stream. If that was all, the
// kernel delivers it. If there is more, or more was to come, the peer is reset, so that it does not
// take a part for the whole.
func (s *Stream) closeWithLoop() {
	if !s.is(writeClosed) && s.above() == nil {
		s.withholdFinish()
	}
	for left := -1; !s.is(ended) && s.Buffered() != left; {
		left = s.Buffered()
		for layer := s; layer != nil; layer = layer.lower() {
			layer.unset(blocked | writePaused)
			layer.send()
		}
	}
	switch {
	case s.is(ended):
	case s.queued() > 0 || s.hasReplies() || s.is(broken|resetting|connecting),
		!s.is(writeClosed) && (s.relay() != nil || s.unanswered() > 0 || s.copying()):
		s.abort(eddy.ErrClosed)
	default:
		s.discardArrived()
		s.end(endInOrder)
	}
}

func (s *Stream) reportClosed() {
	if !s.is(ended) || s.is(closedTold) {
		return
	}
	if !s.is(reported) {
		if lower := s.lower(); lower != nil {
			if !lower.is(reported) {
				return
			}
			s.noteError(lower.rare.err)
			s.rare.unsent += lower.rare.unsent
		}
		s.set(reported)
		s.io.Stop()
		s.hub().remove(s)
		if above := s.above(); above != nil {
			above.lowerClosed()
		}
		if b := s.settings.branch; b != nil {
			defer b.release(s)
		}
	}
	if closed := s.handler.Closed; closed != nil {
		s.set(closedTold)
		eddy.Attribute(s.Loop(), closed)
		closed(s, s.outcome())
	}
}

// outcome returns what Closed is told.
func (s *Stream) outcome() error {
	switch {
	case s.rare == nil:
		return nil
	case s.rare.unsent > 0:
		return &UnsentError{s.rare.unsent, cmp.Or(s.rare.err, ErrAborted)}
	}
	return s.rare.err
}
