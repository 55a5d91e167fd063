package stream

import (
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/buffer"
)

// A Remote is the part of a stream that any goroutine may use. No call waits for the loop, and the
// calls of one goroutine take effect in order.
//
// Bytes that it accepts are sent, or counted by an [UnsentError]. Those still on their way to the
// loop count against [Config.MaxOutput], and with those of all its streams against
// [Config.MaxLoopMemory]. A write past either is refused and ends the stream, so there is no gap.
type Remote struct {
	s      *Stream
	loop   *eddy.Remote
	limits *settings
	queued atomic.Int64 // the stream's own output, as of its last step

	mu       sync.Mutex
	refusal  error
	inFlight buffer.Buffer
	open     *shipment // the last bytes in flight, if more may join them
}

// A shipment is consecutive writes, which reach the loop by one post.
type shipment struct{ bytes int }

// Remote returns the stream's handle for other goroutines.
func (s *Stream) Remote() *Remote {
	s.assertOwner("Stream.Remote")
	if s.needRare().remote == nil {
		limits := *s.settings
		s.rare.remote = &Remote{s: s, loop: s.Loop().Remote(), limits: &limits}
		s.publishQueued()
		if s.is(writeClosed | broken | ended) {
			s.rare.remote.refusal = errClosed
		}
	}
	return s.rare.remote
}

// Write is like [Stream.Write].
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
	r.open = nil
	return r.loop.Post(func() { fn(r.s) })
}

// CloseWrite is like [Stream.CloseWrite].
func (r *Remote) CloseWrite() { r.finish(r.s.CloseWrite) }

// Close is like [Stream.Close].
func (r *Remote) Close() { r.finish(r.s.Close) }

// Abort is like [Stream.Abort].
func (r *Remote) Abort(err error) { r.finish(func() { r.s.Abort(err) }) }

func (r *Remote) finish(verb func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = errClosed
	_ = r.loop.Deliver(verb) // a loop that has closed has closed the stream
}

func (r *Remote) ship(fill func(*buffer.Buffer)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal != nil {
		return r.refusal
	}
	if err := r.checkLimits(); err != nil {
		r.refusal = errClosed
		_ = r.loop.Deliver(func() { r.s.abort(err) })
		return err
	}
	if r.open == nil {
		next := new(shipment)
		if err := r.loop.Deliver(func() { r.land(next) }); err != nil {
			return err
		}
		r.open = next
	}
	length, footprint := r.inFlight.Len(), r.inFlight.Footprint()
	fill(&r.inFlight)
	r.open.bytes += r.inFlight.Len() - length
	r.limits.hub.inFlight.Add(int64(r.inFlight.Footprint() - footprint))
	return nil
}

func (r *Remote) checkLimits() error {
	switch {
	case r.queued.Load()+int64(r.inFlight.Len()-r.inFlight.FileLen()) > int64(r.limits.MaxOutput):
		return ErrOutputLimit
	case r.inFlight.Len() > 0 && r.limits.hub.inFlight.Load() > int64(r.limits.MaxLoopMemory):
		return ErrMemoryLimit
	}
	return nil
}

// The rest is the loop's side.

// land moves a shipment to the stream's output, or with nil all that is in flight.
func (r *Remote) land(which *shipment) {
	r.mu.Lock()
	n, footprint := r.inFlight.Len(), r.inFlight.Footprint()
	if which == nil {
		r.refusal = errClosed
	} else if n = min(n, which.bytes); r.open == which {
		r.open = nil
	}
	if n > 0 {
		r.inFlight.MoveTo(r.s.output(), n)
		r.limits.hub.inFlight.Add(int64(r.inFlight.Footprint() - footprint))
		r.s.publishQueued()
	}
	r.mu.Unlock()
	if n > 0 && which != nil {
		_ = r.s.wrote(n) // Closed tells of a failure
	}
}

// sealRemote refuses further writes from other goroutines, and takes in those that were accepted.
func (s *Stream) sealRemote() {
	if s.rare != nil && s.rare.remote != nil {
		s.rare.remote.land(nil)
	}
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
