package stream

import (
	"context"
	"net"
	"net/netip"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// BufferUse returns how many of a loop's streams have buffers, and how much memory is in those.
func BufferUse(loop *eddy.Loop) (holders, bytes int) {
	m := &loopStates.Get(loop).memory
	for _, r := range m.rankings.All() {
		holders += len(r.Items)
	}
	return holders, m.buffers.Total() + m.readAhead.Total()
}

// ReadAhead returns how much memory a loop's streams hold for what they have read ahead.
func ReadAhead(loop *eddy.Loop) int { return loopStates.Get(loop).memory.readAhead.Total() }

// Comparisons returns how many it has taken to find the largest holders of memory.
func Comparisons(loop *eddy.Loop) int { return loopStates.Get(loop).memory.comparisons }

// Descriptor returns the number of a stream's descriptor.
func Descriptor(s *Stream) int { return s.io.FD() }

// TimerDeadline returns when the timer of the stream's timeouts is set to fire.
func (s *Stream) TimerDeadline() eddy.Instant {
	page, _ := s.deadlines()
	return s.Loop().Clock().Add(page.timer.Remaining())
}

// IsPlain reports whether the stream holds none of the state of optional features.
func (s *Stream) IsPlain() bool { return s.ext == nil && !s.hasTimeouts() }

// Untried returns how many addresses the stream's dial has yet to try.
func (s *Stream) Untried() int { return len(s.ext.dialer.untried) }

// OutcomeOfAttempt returns what a dial would make of a TCP socket.
func OutcomeOfAttempt(loop *eddy.Loop, fd int) error {
	var a attempt
	a.peer, _ = sock.AddrOf(sock.OS.RemoteAddr(fd).(*net.TCPAddr).AddrPort())
	a.Init(loop, func(eddy.Events) {})
	if err := a.Start(fd, eddy.Write); err != nil {
		return err
	}
	defer a.Stop()
	_, err := a.outcome(sock.OS)
	return err
}

// LookUp returns the addresses that a dial would try, in order.
func LookUp(ctx context.Context, resolver *net.Resolver, host string) ([]netip.AddrPort, error) {
	return dialAddr{network: "tcp", host: host, port: "1"}.lookUp(ctx, resolver)
}

// FlushBatch sends the loop's staged output.
func FlushBatch(loop *eddy.Loop) { loopStates.Get(loop).flush() }

// Staged returns the stream's output that lies in the loop's memory.
func Staged(s *Stream) []byte {
	if s.staged == 0 {
		return nil
	}
	return s.stagedOutput().bytes
}

// IsCopying reports whether a goroutine is waiting for room, or is in ReadFrom.
func (s *Stream) IsCopying() bool { return s.isCopying() }
