//go:build eddydebug

package stream

import "fmt"

// checkInvariants runs after each step of a build with the tag eddydebug.
func (s *Stream) checkInvariants() {
	l, b := s.loopState(), s.buffers
	require := func(holds bool, rule string) {
		if !holds {
			panic(fmt.Sprintf("stream: broken invariant: %s: %+v", rule, s.state))
		}
	}
	require(l.current == nil && l.input.owner == nil, "no stream is in its step or has input on loan")
	require(len(l.batch) == 0 || l.flusher.Pending(), "a batch has a flush to come")
	require(s.staged == 0 || l.batch[s.staged-1].s == s && len(l.batch[s.staged-1].bytes) > 0, "staged output is in the batch")
	require(s.staged == 0 || s.transport() == nil && (b == nil || b.out.Len() == 0), "staged output is all of a descriptor's output")
	require(!s.isClosing() || s.output != outputOpen && s.unread() == 0, "a closing stream takes no output and keeps no input")
	require(s.output != finSent || s.queued() == 0 && !s.holdsOutput(), "no output follows the FIN")
	require(!s.failed || s.queued() == 0 && s.err() != nil, "a failed stream has an error and no output")
	require(!s.isEnded() || s.queued()+s.unread() == 0 && !s.io.Active(), "an ended stream has no bytes and no descriptor")
	require(s.phase != connecting || !s.hasSent || s.lower() != nil, "a dial sends nothing")
	require(!s.waits(Reading, waitFilter) || s.above() != nil, "only a filter waits as one")
	require(!s.waits(Reading, waitReplies) || s.Buffered() > 0 || s.isClosingOrEnded(), "reading waits only for replies that exist")
	require(!s.hasWork() || s.io.Pending() || s.phase == reported, "work that is due has a step to come")
}
