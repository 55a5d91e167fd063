package stream

import (
	"errors"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
)

// A stream that is not reading still has to learn that its connection has failed. It asks the backend
// for hang-ups. Where that cannot be done, or a hang-up turns out to be no failure and would be
// reported for ever, the loop's streams are polled.

const peerPollInterval = 500 * time.Millisecond

// needsPeerWatch reports whether a failure would escape a descriptor that waits for interest. Not
// every backend calls a terminal writable once its other side has closed.
func (s *Stream) needsPeerWatch(interest eddy.Events) bool {
	switch {
	case s.failed:
		return false
	case interest == 0:
		return s.kind.IsSocket() || s.kind == sock.WriteOnly && s.top().owesOutput()
	}
	return interest == eddy.Write && s.kind == sock.File
}

// watchPeer returns the event to wait for, or else has the stream polled.
func (s *Stream) watchPeer() eddy.Events {
	l := s.loopState()
	if l.loop.Backend().Features&eddy.HangUpAlone != 0 && !s.hungUp {
		return eddy.HangUp
	}
	if l.stopPeerPoll == nil && !l.closed {
		// Not a timer of the loop: a real peer fails in real time, and a timer would make a virtual clock race.
		// A delivery fails only once the loop has closed.
		l.stopPeerPoll = env.Of(l.loop).After(peerPollInterval, func() { _ = l.loop.Remote().Deliver(l.pollPeers) })
	}
	return 0
}

func (l *loopState) pollPeers() {
	l.stopPeerPoll = nil
	for s := range l.streams.all {
		if !s.io.Active() || !s.needsPeerWatch(s.interest()) {
			continue
		}
		event := s.watchPeer()
		if event == 0 {
			s.checkPeer()
		}
	}
}

// checkPeer fails the stream if its connection has failed.
func (s *Stream) checkPeer() {
	var err error
	pair, inPair := s.transport().(*pairTransport)
	switch {
	case s.failed || s.isEnded():
	case inPair:
		err = pair.failure()
	case s.io.Active():
		err = s.calls().Failure(s.io.FD(), s.kind)
	}
	// A local peer that has closed in order has not failed, unless more output was still to come.
	closedInOrder := (inPair || s.kind == sock.Unix) && errors.Is(err, syscall.EPIPE)
	if err != nil && (!closedInOrder || s.top().owesOutput()) {
		s.fail(err)
	}
}
