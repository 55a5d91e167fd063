package stream

import (
	"sync"
	"sync/atomic"

	"example.com/eddy/buffer"
)

// A Remote is the part of a stream that any goroutine may use. No call waits for the loop, and the
// calls that one goroutine makes on it take effect in order. A function posted to the loop in some
// other way has no place in that order: use Do.
//
// Bytes that it accepts are sent, or counted by an [UnsentError]. Those still on their way to the
// loop count against [Config.MaxOutput], and with those of all its streams against
// [Config.MaxLoopMemory]. A write past either is refused and ends the stream, so there is no gap.
type Remote struct {
	s                    *Stream
	hub                  *hub
	maxOutput, maxMemory int64
	next                 func()       // runErrand, bound once so that posting it allocates nothing
	queued               atomic.Int64 // the stream's own output, as of its last step

	mu       sync.Mutex
	sealed   bool // it takes no more bytes
	asked    farewell
	inFlight buffer.Buffer
	errands  fifo[errand] // each has one post on its way
}

// An errand is a function to run, or else the length of consecutive writes.
type errand struct {
	do    func(*Stream)
	bytes int
}

// A farewell is a way to end a stream. Each makes those before it pointless.
type farewell uint8

const (
	byCloseWrite farewell = iota + 1
	byClose
	byAbort
)

// Remote returns the stream's handle for other goroutines.
func (s *Stream) Remote() *Remote {
	s.assertOwner("Stream.Remote")
	if s.needRare().remote == nil {
		r := &Remote{
			s: s, hub: s.hub(), sealed: s.is(writeClosed | broken | ended),
			maxOutput: int64(s.settings.MaxOutput), maxMemory: int64(s.settings.MaxLoopMemory),
		}
		r.next, s.rare.remote = r.runErrand, r
		s.publishQueued()
	}
	return s.rare.remote
}

// Write is like [Stream.Write], but once the stream has failed the error is [net.ErrClosed].
func (r *Remote) Write(p []byte) (int, error) {
	if err := r.ship(func(dst *buffer.Buffer) { dst.Write(p) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteShared is like [Stream.WriteShared]. Several goroutines may pass the same b at once, so one
// payload can go to many streams on many loops without a copy for each.
func (r *Remote) WriteShared(b *buffer.Buffer) error { return r.ship(b.ShareTo) }

// Do runs fn on the stream's loop. It fails with [eddy.ErrFull] or [net.ErrClosed], or else fn runs
// exactly once, even if the stream has closed by then.
func (r *Remote) Do(fn func(*Stream)) error {
	if fn == nil {
		misuse("Remote.Do", "the function must not be nil")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.hub.loop.Remote().Post(r.next)
	if err == nil {
		r.errands.push(errand{do: fn})
	}
	return err
}

// CloseWrite is like [Stream.CloseWrite].
func (r *Remote) CloseWrite() { r.finish(byCloseWrite, (*Stream).CloseWrite) }

// Close is like [Stream.Close].
func (r *Remote) Close() { r.finish(byClose, (*Stream).Close) }

// Abort is like [Stream.Abort].
func (r *Remote) Abort(err error) { r.finish(byAbort, func(s *Stream) { s.Abort(err) }) }

func (r *Remote) finish(how farewell, do func(*Stream)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seal(how, do)
}

// seal refuses further writes, and has the stream end after those that were accepted.
func (r *Remote) seal(how farewell, do func(*Stream)) {
	if r.sealed = true; how > r.asked {
		r.asked = how
		_ = r.deliver(errand{do: do}) // a loop that has closed has closed the stream
	}
}

func (r *Remote) deliver(e errand) error {
	err := r.hub.loop.Remote().Deliver(r.next)
	if err == nil {
		r.errands.push(e)
	}
	return err
}

func (r *Remote) ship(fill func(*buffer.Buffer)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sealed {
		return errClosed
	}
	if err := r.checkLimits(); err != nil {
		r.seal(byAbort, func(s *Stream) { s.abort(err) })
		return err
	}
	if r.errands.len() == 0 || r.errands.back().do != nil {
		if err := r.deliver(errand{}); err != nil {
			return err
		}
	}
	length, footprint := r.inFlight.Len(), r.inFlight.Footprint()
	fill(&r.inFlight)
	r.errands.back().bytes += r.inFlight.Len() - length
	r.hub.inFlight.Add(int64(r.inFlight.Footprint() - footprint))
	return nil
}

func (r *Remote) checkLimits() error {
	switch {
	case r.queued.Load()+int64(r.inFlight.Len()-r.inFlight.FileLen()) > r.maxOutput:
		return ErrOutputLimit
	case r.inFlight.Len() > 0 && r.hub.inFlight.Load() > r.maxMemory:
		return ErrMemoryLimit
	}
	return nil
}

// The rest is the loop's side.

func (r *Remote) runErrand() {
	r.mu.Lock()
	e := r.errands.pop()
	n := r.land(e.bytes)
	r.mu.Unlock()
	if e.do != nil {
		e.do(r.s)
	} else if n > 0 {
		_ = r.s.wrote(n) // Closed tells of a failure
	}
}

// land moves up to n bytes in flight to the stream's output, and returns how many there were.
func (r *Remote) land(n int) int {
	if n = min(n, r.inFlight.Len()); n > 0 {
		footprint := r.inFlight.Footprint()
		r.inFlight.MoveTo(r.s.output(), n)
		r.hub.inFlight.Add(int64(r.inFlight.Footprint() - footprint))
		r.s.publishQueued()
	}
	return n
}

// sealRemote refuses further writes from other goroutines, and takes in those that were accepted.
// Bytes behind a function that has yet to run are unsent: what it writes would be missing before them.
func (s *Stream) sealRemote() {
	if s.rare == nil || s.rare.remote == nil {
		return
	}
	r := s.rare.remote
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sealed = true
	if r.inFlight.Len() == 0 {
		return
	}
	for _, e := range r.errands.items[r.errands.head:] {
		if e.do != nil {
			break
		}
		r.land(e.bytes)
	}
	s.rare.unsent += r.inFlight.Len()
	r.hub.inFlight.Add(-int64(r.inFlight.Footprint()))
	r.inFlight.Reset()
}

func (s *Stream) publishQueued() {
	if r := s.rare.remote; r != nil {
		n := 0
		if s.held != nil {
			n = s.held.out.Len() - s.held.out.FileLen()
		}
		r.queued.Store(int64(n))
	}
}
