package stream

import (
	"slices"
	"sync/atomic"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/guard"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

// A loopState is what the streams of one loop share.
type loopState struct {
	loop   *eddy.Loop
	calls  sock.Calls
	closed bool

	current   *Stream // in its step
	stepAgain bool    // it has changed during that step
	replying  *Stream // whose writes are replies now, as in its Data callback
	notifying event   // whose callback the current stream is in

	input readArena
	outputBatch
	pins  buffer.Pins // keep what Input has shown intact until the callback ends
	unpin eddy.Timer  // fed when that callback is not a stream's

	streams    streamTable
	listeners  queue.Set[*Listener]
	dialQueues map[string]*dialQueue // by address; none is empty
	restarted  []*Stream             // whose deadlines wait for the next flush to read the clock
	memory     memoryAccount
	inFlight   atomic.Int64 // memory of writes that other goroutines have posted
	peerPoll   *time.Timer  // set while streams are polled for hang-ups

	views [sock.MaxViews][]byte // for a gathering write
	pipe  sock.Pipe             // for relays; empty between steps
}

var loopStates = eddy.NewLocal(newLoopState, (*loopState).close)

func newLoopState(loop *eddy.Loop) *loopState {
	calls := env.Of(loop).Calls()
	l := &loopState{loop: loop, calls: calls, pipe: sock.Pipe{Calls: calls}, dialQueues: make(map[string]*dialQueue)}
	l.unpin.Init(loop, l.pins.Release)
	l.flusher.Init(loop, l.flush)
	return l
}

// now reads the clock that streams keep their deadlines on, which leaves out the loop's suspensions.
// A timer's deadline is that plus loop.Postponed.
func now(loop *eddy.Loop) eddy.Instant { return loop.Clock() - eddy.Instant(loop.Postponed()) }

// pin keeps the first chunk of b intact until the current callback has returned.
func (l *loopState) pin(b *buffer.Buffer) {
	if b.Len() == 0 {
		return
	}
	l.pins.Add(b)
	if l.current == nil {
		l.unpin.Feed()
	}
}

// close ends everything as the loop closes. Newer streams go first, so that a filter hands its
// output down before the stream beneath it sends for the last time. Closed runs the other way round.
func (l *loopState) close() {
	l.closed = true
	if l.peerPoll != nil {
		l.peerPoll.Stop()
	}
	l.flush()
	for ln := range l.listeners.All() {
		_ = ln.Close()
	}
	streams := l.streams.newestFirst()
	for _, s := range streams {
		if !s.isDone() && s.above() == nil {
			s.noteError(eddy.ErrClosed) // before a peer on this loop goes, and gives it another reason
		}
	}
	defer l.pipe.Close()
	defer func() {
		slices.Reverse(streams)
		forEach(streams, func(s *Stream) { s.step(0) })
	}()
	forEach(streams, (*Stream).closeWithLoop)
}

// forEach calls fn for every stream, even if it panics for some. Those are aborted.
func forEach(streams []*Stream, fn func(*Stream)) {
	guard.Run(func() {
		for ; len(streams) > 0; streams = streams[1:] {
			fn(streams[0])
		}
	}, func(p *guard.Panic) {
		defer forEach(streams[1:], fn)
		streams[0].abort(eddy.ErrClosed)
		p.Resume()
	})
}
