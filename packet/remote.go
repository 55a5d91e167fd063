package packet

import (
	"context"
	"sync"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
)

// A Remote is the part of a socket that any goroutine may use, also after the socket or its loop has
// closed. A datagram that it accepts is like one written to the socket itself: it is sent or reported,
// in order with the socket's other writes, and counts against the same [Config.MaxOutput].
//
// For anything else, post a function to the socket's loop.
type Remote struct {
	s    *Socket
	post func() // arrive, bound once so that posting it allocates nothing

	mu       sync.Mutex
	inFlight datagramQueue // on their way to the loop
	queued   int           // the size of the socket's own queue, when it last said
	posted   bool
	closed   bool
	room     chan struct{} // if writers wait; closed when they should try again
}

// maxIdleMemory is how much a Remote keeps for its next writes.
const maxIdleMemory = 64 << 10

// Remote returns the socket's handle for other goroutines.
func (s *Socket) Remote() *Remote {
	s.assertOwner("Socket.Remote")
	if s.remote == nil {
		s.remote = &Remote{s: s, queued: s.output.size(), closed: s.closing}
		s.remote.post = s.remote.arrive
	}
	return s.remote
}

// Write is like [Socket.Write].
func (r *Remote) Write(p []byte) (int, error) { return r.WriteTo(p, r.s.connectedPeer()) }

// WriteTo is like [Socket.WriteTo]. It never waits.
func (r *Remote) WriteTo(p []byte, to Peer) (int, error) {
	n, _, err := r.write(p, to, false)
	return n, err
}

// WriteContext is like WriteToContext, for the peer of a connected socket.
func (r *Remote) WriteContext(ctx context.Context, p []byte) (int, error) {
	return r.writeContext(ctx, "Remote.WriteContext", p, r.s.connectedPeer())
}

// WriteToContext is like WriteTo, but in place of failing with [ErrFull] it waits for room, until ctx ends
// or the socket closes. The loop itself must not call it.
func (r *Remote) WriteToContext(ctx context.Context, p []byte, to Peer) (int, error) {
	return r.writeContext(ctx, "Remote.WriteToContext", p, to)
}

// Close is like [Socket.Close]. What was accepted before it is sent.
func (r *Remote) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.refuse()
		_ = r.s.Loop().Remote().Deliver(r.s.Close) // a loop that is closing closes the socket
	}
}

func (r *Remote) writeContext(ctx context.Context, call string, p []byte, to Peer) (int, error) {
	r.s.Loop().AssertNotOwner(call)
	for ctx.Err() == nil {
		n, room, err := r.write(p, to, true)
		if room == nil {
			return n, err
		}
		env.Of(r.s.Loop()).Await(func() bool { return env.IsClosed(room) || ctx.Err() != nil })
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

// write returns a channel to wait on if the caller will wait and the queue is full.
func (r *Remote) write(p []byte, to Peer, willWait bool) (n int, room <-chan struct{}, err error) {
	d := sock.Datagram{Bytes: p}
	routeErr := r.s.setRoute(&d, to)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return 0, nil, errClosed
	case routeErr != nil:
		return 0, nil, &SendError{to, len(p), routeErr}
	case !fits(&d, r.queued+r.inFlight.size(), r.s.config.MaxOutput):
		if willWait && r.room == nil {
			r.room = make(chan struct{})
		}
		return 0, r.room, ErrFull
	case !r.posted && r.s.Loop().Remote().Deliver(r.post) != nil:
		return 0, nil, errClosed
	}
	r.posted = true
	r.inFlight.push(&d)
	return len(p), nil, nil
}

func (r *Remote) refuse() {
	r.closed = true
	r.wakeWriters()
}

func (r *Remote) wakeWriters() {
	if r.room != nil {
		close(r.room)
		r.room = nil
	}
}

// The rest is the loop's side. The socket calls collect, publish and seal even if it has no Remote.

func (r *Remote) arrive() {
	r.lockAndTransfer()
	defer r.publishAndUnlock()
	r.posted = false
}

// collect moves what is on its way to the socket's queue.
func (r *Remote) collect() {
	if r != nil {
		r.lockAndTransfer()
		r.publishAndUnlock()
	}
}

// publish tells other goroutines the size of the socket's queue.
func (r *Remote) publish() {
	if r != nil {
		r.mu.Lock()
		r.publishAndUnlock()
	}
}

// seal refuses further writes, and collects those that were accepted.
func (r *Remote) seal() {
	if r != nil {
		r.lockAndTransfer()
		defer r.publishAndUnlock()
		r.refuse()
	}
}

func (r *Remote) lockAndTransfer() {
	r.mu.Lock()
	if r.inFlight.len() > 0 {
		r.s.shared.moveAll(&r.s.output, &r.inFlight)
		r.s.schedule()
	}
	if r.inFlight.memory() > maxIdleMemory {
		r.inFlight = datagramQueue{}
	}
}

func (r *Remote) publishAndUnlock() {
	defer r.mu.Unlock()
	size := r.s.output.size()
	if size < r.queued {
		r.wakeWriters()
	}
	r.queued = size
}
