package stream

import (
	"cmp"
	"errors"

	"example.com/eddy"
)

// Relay copies bytes both ways between two streams of one loop, beginning with any input that they
// hold, and takes the place of their handlers. Either may still be connecting.
//
// A slow reader holds up the other side's sender. End of file is passed on in each direction by
// itself. When one stream fails, the other sends what was received and is then reset, so that its
// peer does not take a part for the whole. The reset waits until that peer has acknowledged the
// bytes, or for [Config.Linger] where the system cannot tell. If the other is still dialing, the dial
// is cancelled.
//
// Rate limits, timeouts and deadlines go on working. A timeout resets both streams, and an idle timeout
// on either counts the bytes that move on both. Closing one stream closes the other.
//
// Once both have closed, done, if not nil, is called with the first error. For more, use [StartRelay].
func Relay(a, b *Stream, done func(error)) { startRelay("Relay", a, b, RelayConfig{}).done = done }

// RelayConfig holds the settings of [StartRelay]. With the zero value it does what [Relay] does.
type RelayConfig struct {
	// OneWay copies only from a to b, as from a pipe to a socket, and leaves the handler of b alone. The
	// input of b can go to the program, or to another one-way relay. When a's input ends, b's output is
	// closed. Once that has been sent b is closed too, unless something reads from it. Until then b puts off
	// its default close.
	//
	// If b ends first, a is closed or reset with it, unless another relay is still writing to a. The rest of
	// a's input is then discarded. To end a all the same, do so in b's Closed callback.
	OneWay bool

	// KeepCallbacks leaves the Closed and Shutdown callbacks of the streams' handlers in place.
	KeepCallbacks bool

	// Done, if set, runs once both streams have closed.
	Done func(RelayStats)
}

// RelayStats says what a relay has done.
type RelayStats struct {
	// AToB and BToA count the bytes that were passed on. After a failure, an [UnsentError] tells how many of
	// them may not have arrived.
	AToB, BToA uint64

	// Failed is the stream that failed or timed out first, and Err is why. Both are nil if neither has. The end of
	// a shutdown or of the loop is the fault of neither, and sets only Err.
	Failed *Stream
	Err    error
}

// An ActiveRelay is a relay that has been started. It belongs to the loop of its streams.
type ActiveRelay struct {
	aToB, bToA flow // a one-way relay does not attach the second
	config     RelayConfig
	done       func(error) // of Relay

	firstFailed *Stream
	refusedBy   *Stream // which dropped bytes; that matters if neither fails
	refusal     error
}

// StartRelay is like [Relay], with settings and with counts of the bytes.
func StartRelay(a, b *Stream, config RelayConfig) *ActiveRelay {
	return startRelay("StartRelay", a, b, config)
}

func startRelay(call string, a, b *Stream, config RelayConfig) *ActiveRelay {
	a.assertOwner(call)
	switch {
	case a == b || a.loopState() != b.loopState():
		misuse(call, "it takes two streams of one loop")
	case a.outflow() != nil || b.inflow() != nil || !config.OneWay && (b.outflow() != nil || a.inflow() != nil):
		misuse(call, "a stream is in a relay already")
	case a.phase == reported && b.phase == reported:
		misuse(call, "both streams have closed")
	}
	r := &ActiveRelay{config: config}
	r.aToB, r.bToA = flow{relay: r, from: a, to: b}, flow{relay: r, from: b, to: a}
	flows := []*flow{&r.aToB, &r.bToA}
	if config.OneWay {
		flows = flows[:1]
	}
	for _, f := range flows {
		f.from.needExtension().outflow, f.to.needExtension().inflow = f, f
	}
	a.joinServerOf(b)
	b.joinServerOf(a)
	for _, f := range flows {
		f.start()
	}
	for _, s := range [...]*Stream{a, b} {
		if s.phase == reported {
			r.closed(s)
		}
	}
	return r
}

// Stats returns what the relay has done so far.
func (r *ActiveRelay) Stats() RelayStats {
	r.aToB.from.assertOwner("ActiveRelay.Stats")
	stats := RelayStats{r.aToB.bytes, r.bToA.bytes, r.refusedBy, r.refusal}
	if r.firstFailed != nil {
		stats.Failed, stats.Err = r.firstFailed, r.firstFailed.finalError()
	}
	if errors.Is(stats.Err, ErrShutdown) || errors.Is(stats.Err, eddy.ErrClosed) {
		stats.Failed = nil
	}
	return stats
}

// relays yields the relays that s is in: one, or two that run one way.
func (s *Stream) relays(yield func(*ActiveRelay) bool) {
	out, in := s.outflow(), s.inflow()
	if out != nil && !yield(out.relay) {
		return
	}
	if in != nil && (out == nil || in.relay != out.relay) {
		yield(in.relay)
	}
}

func (r *ActiveRelay) other(s *Stream) *Stream {
	if s == r.aToB.from {
		return r.aToB.to
	}
	return r.aToB.from
}

func (r *ActiveRelay) noteFailure(s *Stream) {
	if r.firstFailed == nil && s.finalError() != nil {
		r.firstFailed = s
	}
}

// streamFailed comes while s may still have input to deliver.
func (r *ActiveRelay) streamFailed(s *Stream) {
	r.noteFailure(s)
	other := r.other(s)
	if other.isDialing() {
		other.abort(s.err())
	} else if f := s.inflow(); f != nil && f.relay == r {
		other.resumeReading(waitRelay) // it would wait for a drain that will not come
	}
}

// reset ends both streams with a reset, after what they have to send.
func (r *ActiveRelay) reset(cause *Stream, err error) {
	r.firstFailed = cmp.Or(r.firstFailed, cause)
	for _, s := range [...]*Stream{r.aToB.from, r.aToB.to} {
		if s.isDialing() {
			s.abort(err)
		} else if !s.isClosing() {
			s.closeAndReset(err)
		}
	}
}

// closed follows the Closed callback of s.
func (r *ActiveRelay) closed(s *Stream) {
	err, other := s.finalError(), r.other(s)
	r.noteFailure(s)
	switch oneWay := r.config.OneWay; {
	case other.phase == reported:
		r.report()
	case oneWay && s == r.aToB.from && (err == nil || r.aToB.finished):
		r.aToB.finish()
	case oneWay && s == r.aToB.to && other.inflow() != nil && !other.inflow().finished:
		other.resumeReading(waitRelay) // to discard its input
	case err != nil && (!oneWay || s == r.aToB.from || other.inflow() == nil):
		r.reset(s, err)
	case other.output != outputOpen && other.input == eofReported:
		// It ends once its peer has taken the rest. Close would put a limit on how long that may take.
	default:
		other.Close()
	}
}

func (r *ActiveRelay) report() {
	loop := r.aToB.from.Loop()
	if r.done != nil {
		eddy.MeterAs(loop, r.done)
		r.done(r.Stats().Err)
	} else if r.config.Done != nil {
		eddy.MeterAs(loop, r.config.Done)
		r.config.Done(r.Stats())
	}
}
