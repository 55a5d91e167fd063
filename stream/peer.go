package stream

import (
	"errors"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// A stream that is not reading still has to learn that its connection has failed. It asks the backend
// for hang-ups. Where that cannot be done, or a hang-up turns out to be no failure and would be
// reported for ever, the loop's streams are polled.

const peerPollInterval = 500 * time.Millisecond

// needsPeerWatch reports whether a failure would escape a descriptor that waits for interest. Not
// every backend calls a terminal writable once its other side has closed.
func (s *Stream) needsPeerWatch(interest eddy.Events) bool {
	return !s.is(broken) && (interest == 0 && (s.kind.IsSocket() || s.kind == sock.WriteOnly && s.top().owesOutput()) ||
		interest == eddy.Write && s.kind == sock.File)
}

// watchPeer returns the event to wait for, or else has the stream polled.
func (s *Stream) watchPeer() eddy.Events {
	h := s.hub()
	if h.hearsHangUps && !s.is(hungUp) {
		return eddy.HangUp
	}
	if h.peerPoll == nil && !h.closed {
		// Real time, because the failure comes in real time, and a timer would make a virtual clock race.
		// A delivery fails only once the loop has closed.
		h.peerPoll = time.AfterFunc(peerPollInterval, func() { _ = h.loop.Remote().Deliver(h.pollPeers) })
	}
	return 0
}

func (h *hub) pollPeers() {
	h.peerPoll = nil
	for s := h.newest; s != nil; s = s.older {
		if s.io.Active() && s.needsPeerWatch(s.interest()) && s.watchPeer() == 0 {
			s.checkPeer()
		}
	}
}

// checkPeer fails the stream if its connection has failed.
func (s *Stream) checkPeer() {
	var err error
	pair, inPair := s.link().(*pairLink)
	switch {
	case s.is(broken | ended):
	case inPair:
		err = pair.failure()
	case s.io.Active():
		err = sock.Failure(s.io.FD(), s.kind)
	}
	// A local peer that has closed in order has not failed, unless more output was still to come.
	closedInOrder := (inPair || s.kind == sock.Unix) && errors.Is(err, syscall.EPIPE)
	if top := s.top(); err != nil && (!closedInOrder || top.owesOutput()) {
		s.failWrite(err)
	}
}
