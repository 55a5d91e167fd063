package stream

import (
	"time"

	"example.com/eddy/buffer"
)

// This file is where optional features attach to a stream: timeouts, deadlines, rates, relays, jobs and
// deferred replies, remotes, dials, and membership of a server. The core tells them of events and asks them
// questions only through the functions here. A feature holds a stream up with a reason in state.go.
//
// To add a feature, give it a file, a field in extension, and a line in each function that concerns it.

// An extension holds what most streams never need. Timeouts and server membership, which most do
// need, are in Stream.timeouts and settings.shard.
type extension struct {
	transport    transport
	lower, above *Stream
	err          error // the first
	unsent       int
	unref        bool    // of the lowest layer: the stream does not keep the loop alive
	cutOff       bool    // by a deadline
	hold         *func() // releases the loop; see updateHold

	dialer          *dialer
	rates           *rates
	outflow, inflow *flow // of relays
	deferred        *deferred
	remote          *Remote
	afterClose      *closeHook
}

var noExtension extension

// extension is for reading the fields, and needExtension for writing them.
func (s *Stream) extension() *extension {
	if s.ext == nil {
		return &noExtension
	}
	return s.ext
}

func (s *Stream) needExtension() *extension {
	if s.ext == nil {
		s.ext = new(extension)
	}
	return s.ext
}

// Events.

// onRead follows n bytes from the transport.
func (s *Stream) onRead(n int) {
	s.countForServer(Reading, n)
	if s.isClosingOrEnded() {
		return
	}
	if r := s.extension().rates; r != nil {
		r.spend(Reading, n)
	}
	for layer := s; layer != nil; layer = layer.above() {
		layer.restartTimeouts(Reading)
	}
}

// onSent follows n bytes to the transport. When a stream beneath has sent, n is zero.
func (s *Stream) onSent(n int) {
	s.countForServer(Writing, n)
	s.restartTimeouts(Writing)
	if r := s.extension().rates; r != nil {
		r.spend(Writing, n)
	}
	if f := s.inflow(); f != nil {
		f.sent()
	}
	s.publishBacklog()
}

// onFlushed follows the sending of a batch.
func (l *loopState) onFlushed() { l.setRestartedDeadlines() }

// beforeWrite comes before the program adds to the output, or relies on what it holds.
func (s *Stream) beforeWrite() {
	if r := s.extension().remote; r != nil {
		r.catchUp()
	}
}

// onBuffered follows bytes that were added to the sink.
func (s *Stream) onBuffered() {
	if s.holdsOutput() {
		s.ext.deferred.recount(s.ext.deferred.lastReply())
		s.storeBacklog()
	}
}

// onStep comes in each step, before the read. It is the place for a feature's callbacks.
func (s *Stream) onStep() { s.answerJobs() }

// onIOTried comes in a step with anything due, once it has read and sent what it can.
func (s *Stream) onIOTried() { s.checkTimeouts() }

// onStepEnd follows each step of a stream that has not ended.
func (s *Stream) onStepEnd() {
	s.updateTimeouts()
	if s.buffers != nil {
		s.noticeLateOutput()
	}
	if f := s.inflow(); f != nil {
		f.closeUnread()
	}
	s.publishBacklog()
}

// onPaused does not wait for the step, so that even a Resume in the same callback restarts a timeout.
func (s *Stream) onPaused() { s.updateTimeouts() }

// onNewHandler follows SetHandler on a stream that is not closing.
func (s *Stream) onNewHandler(old *Handler) {
	if shard := s.settings.shard; shard != nil && shard.shuttingDown && s.mustRepeat(shutdownEvent, old.Shutdown, s.handler.Shutdown) {
		s.markDue(dueShutdown)
	}
}

// onStacked follows the making of s on top of lower.
func (s *Stream) onStacked(lower *Stream) {
	s.inheritTimeouts(lower)
	if shard := s.settings.shard; shard != nil {
		shard.join(s)
	}
}

// beforeDefaultClose comes at end of file, each time that the close is considered.
func (s *Stream) beforeDefaultClose() { s.takeRemoteWrites() }

// onOutputClosed follows CloseWrite and every kind of close.
func (s *Stream) onOutputClosed() {
	s.sealRemote(false)
	s.remoteWritesArrived()
	if s.isClosing() {
		s.dropJobs()
		s.leaveRateQueue(Reading)
	}
}

// onOutputCut says that nothing will be sent beyond what is queued, and perhaps not that.
func (s *Stream) onOutputCut() {
	s.sealRemote(true)
	s.dropReplies()
}

// onFailed follows a failed write.
func (s *Stream) onFailed() {
	for r := range s.relays {
		r.streamFailed(s)
	}
}

// onEnded comes just before the stream releases its transport.
func (s *Stream) onEnded(how ending) {
	s.dropDeadlines()
	s.dropAbsoluteDeadlines()
	for r := range s.relays {
		r.noteFailure(s)
	}
	s.leaveRateGroup()
	s.dropJobs()
	if d := s.extension().dialer; d != nil {
		d.stop(how)
	}
}

// onReported follows Closed, once.
func (s *Stream) onReported() {
	if shard := s.settings.shard; shard != nil {
		defer shard.remove(s)
	}
	defer s.runCloseHooks()
	s.publishBacklog()
	out, in := s.outflow(), s.inflow()
	if in != nil && (out == nil || in.relay != out.relay) {
		defer in.relay.closed(s) // even if the other's Done panics
	}
	if out != nil {
		out.relay.closed(s)
	}
}

// Questions.

// featuresNeedFlush reports whether onFlushed has something to do.
func (l *loopState) featuresNeedFlush() bool { return len(l.restarted) > 0 }

// featureHasWork reports whether onStep has something to do, and so brings about a step.
func (s *Stream) featureHasWork() bool { return s.mayAnswer() }

// allowance returns how many of n bytes may move now. With zero, the direction has been made to wait.
// If limited, the stream moves no more than that in this turn.
func (s *Stream) allowance(d Direction, n int) (allowed int, limited bool) {
	if s.extension().rates == nil {
		return n, false
	}
	return s.rateAllowance(d, n), s.isRateLimited(d)
}

// featuresAllowBypass reports whether output may be sent without passing through the buffer.
func (s *Stream) featuresAllowBypass() bool { return !s.holdsOutput() && !s.isRateLimited(Writing) }

// readInKernel lets a feature take input without reading it. Zero with no error means that it has not.
func (s *Stream) readInKernel(room int) (int, error) {
	if f := s.outflow(); f != nil {
		return f.splice(room)
	}
	return 0, nil
}

// holdsOutput reports whether new output has to wait, in heldBuffer, behind bytes that are yet to come.
func (s *Stream) holdsOutput() bool {
	d := s.extension().deferred
	return d != nil && d.replies.Len() > 0
}

// heldBuffer is where such output goes.
func (s *Stream) heldBuffer() *buffer.Buffer { return &s.ext.deferred.lastReply().after }

// heldSizes measures the output that waits like that.
func (s *Stream) heldSizes() sizes {
	if d := s.extension().deferred; d != nil {
		return d.held
	}
	return sizes{}
}

// owesOutput reports whether more output is sure to come, from elsewhere.
func (s *Stream) owesOutput() bool { return s.holdsOutput() || s.isCopying() && s.output == outputOpen }

// delaysDefaultClose reports whether more output may come.
func (s *Stream) delaysDefaultClose() bool {
	return s.owesOutput() || s.unanswered() > 0 || s.inflow() != nil && s.output == outputOpen
}

// replacesStallLimit reports whether something else bounds the wait for a peer that does not read.
func (s *Stream) replacesStallLimit() bool {
	return s != nil && (s.timeoutLimits().Write > 0 || s.above().replacesStallLimit())
}

// closeBound returns the longest that features let a close wait while no output moves.
func (s *Stream) closeBound() time.Duration {
	bound := s.shortestTimeout()
	if s.isPastDeadline() {
		bound = min(bound, s.settings.Linger)
	}
	if f := s.top().inflow(); f != nil && !f.relay.config.OneWay {
		bound = min(bound, f.from.bottom().shortestTimeout())
	}
	return bound
}
