package stream

import (
	"cmp"
	"slices"
	"sync/atomic"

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

	current   *Stream  // in its step
	stepAgain bool     // it has changed during that step
	replying  *Stream  // whose writes are replies now, as in its Data callback
	consumer  *Handler // whose Data or EOF callback the current stream is in
	notifying event    // whose callback the current stream is in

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

	stopPeerPoll func() bool // set while streams are polled for hang-ups

	views [sock.MaxViews][]byte // for a gathering write
	pipe  sock.Pipe             // for relays; empty between steps
}

var loopStates = eddy.NewLocal(newLoopState, (*loopState).close)

func newLoopState(loop *eddy.Loop) *loopState {
	calls := env.Of(loop).Sockets
	l := &loopState{loop: loop, calls: calls, pipe: sock.Pipe{Calls: calls}, dialQueues: make(map[string]*dialQueue)}
	l.unpin.Init(loop, l.pins.Release)
	l.flusher.Init(loop, l.flush)
	env.AfterRun(loop, l.flush)
	return l
}

// now reads the clock that streams keep their deadlines on, which leaves out the loop's suspensions.
// A timer's deadline is that plus loop.Postponed.
func now(loop *eddy.Loop) eddy.Instant { return loop.Clock() - eddy.Instant(loop.Postponed()) }

// close ends everything as the loop closes. Newer streams go first, so that a filter hands its
// output down before the stream beneath it sends for the last time. Closed runs the other way round.
func (l *loopState) close() {
	l.closed = true
	if l.stopPeerPoll != nil {
		l.stopPeerPoll()
	}
	l.flush()
	for ln := range l.listeners.All() {
		_ = ln.Close()
	}
	streams := l.streams.newestFirst()
	for _, s := range streams {
		if !s.isClosingOrEnded() && s.above() == nil {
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

// pageSlots makes a tablePage and a timerPage each just fit a size class of the allocator.
const pageSlots = 80

// A streamTable has a slot for each of a loop's streams. It grows by pages, because the garbage of a
// growing slice would count in the memory of every idle connection.
type streamTable struct {
	pages []*tablePage
	free  []uint32
	added uint32 // so far; it wraps
}

type tablePage struct {
	streams [pageSlots]*Stream
	serials [pageSlots]uint32

	timeouts, deadlines *timerPage // nil until one of the streams has any
}

func (t *streamTable) add(s *Stream) {
	if len(t.free) == 0 {
		t.pages = append(t.pages, new(tablePage))
		for i := range pageSlots {
			t.free = append(t.free, uint32(len(t.pages)*pageSlots-1-i))
		}
	}
	s.slot, t.free = t.free[len(t.free)-1], t.free[:len(t.free)-1]
	t.added++
	page, i := t.locate(s)
	page.streams[i], page.serials[i] = s, t.added
}

func (t *streamTable) remove(s *Stream) {
	page, i := t.locate(s)
	page.streams[i], t.free = nil, append(t.free, s.slot)
}

func (t *streamTable) locate(s *Stream) (*tablePage, uint32) {
	return t.pages[s.slot/pageSlots], s.slot % pageSlots
}

// all yields the streams in the order of their slots.
func (t *streamTable) all(yield func(*Stream) bool) {
	for _, page := range t.pages {
		for _, s := range &page.streams {
			if s != nil && !yield(s) {
				return
			}
		}
	}
}

func (t *streamTable) newestFirst() []*Stream {
	age := func(s *Stream) uint32 {
		page, i := t.locate(s)
		return t.added - page.serials[i]
	}
	return slices.SortedFunc(t.all, func(a, b *Stream) int { return cmp.Compare(age(a), age(b)) })
}
