package web

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/web/internal/http1"
)

// maxInFlight is how much of a body may be on its way to the loop.
const maxInFlight = 128 << 10

// A Remote is the part of a reply that any goroutine may use. Only Write waits, so the callbacks of any loop
// may call the rest. The calls that one goroutine makes take effect in order.
//
// A call that succeeds has been queued for the loop, where the request may have ended first. If the loop
// finds that it does not fit the reply, as with a write past the declared length, the request is aborted with
// that error. After the end of the request, or a call that ends it, calls fail with an error that matches
// [ErrEnded] and whatever has gone wrong. They never reach another request.
type Remote struct {
	w       Writer // for the loop alone
	mounted bool   // as in package net/http, writes to HEAD succeed, though only until the client leaves
	shard   *shard

	writer sync.Mutex // keeps the pieces of one Write together

	mu       sync.Mutex
	room     deadlineCond
	err      error          // why calls fail
	started  bool           // by Write
	full     bool           // as the loop last saw it
	inFlight int            // bytes that the loop has yet to write
	last     *buffer.Buffer // of the newest call, if that is a write which the loop has not begun
}

// Remote returns the reply's handle for other goroutines. To learn there that the client has left, pass on
// [Request.Context] too.
func (w Writer) Remote() *Remote {
	if Request(w).Ended() {
		return &Remote{err: ErrEnded}
	}
	if w.x.remote == nil {
		r := &Remote{w: w, shard: w.x.conn.shard}
		r.room.L, w.x.remote = &r.mu, r
		Request(w).OnEnd(r.ended)
	}
	return w.x.remote
}

// Send is like [Writer.Send].
func (r *Remote) Send(status int, contentType string, body []byte) error {
	return sendRemotely(r, status, contentType, body, (*buffer.Buffer).Write)
}

// Text is like [Writer.Text].
func (r *Remote) Text(status int, text string) error {
	return sendRemotely(r, status, plainText, text, (*buffer.Buffer).WriteString)
}

func sendRemotely[T http1.Text](r *Remote, status int, contentType string, body T, write func(*buffer.Buffer, T) (int, error)) error {
	if err := checkWhole(status, contentType, len(body)); err != nil {
		return err
	}
	b := new(buffer.Buffer)
	_, _ = write(b, body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.started && r.err == nil {
		return errStarted
	}
	return r.queueLast(func() {
		endOrAbort(r.w, r.w.sendBuffer(status, contentType, b))
		b.Reset()
	})
}

// Do runs fn on the request's loop, as for adding fields or calling [Writer.Start]. Either Do fails, which
// it also does with [eddy.ErrFull], or fn runs exactly once, even if the request has ended by then. A panic
// there counts as the handler's.
func (r *Remote) Do(fn func(w Writer, r Request)) error {
	if fn == nil {
		misuse("Remote.Do", "the function must not be nil")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return r.err
	}
	r.last = nil
	return r.shard.loop.Remote().Post(func() {
		defer func() {
			if value := recover(); value != nil {
				r.panicked(&eddy.PanicError{Value: value, Stack: debug.Stack()})
			}
		}()
		eddy.MeterAs(r.shard.loop, fn)
		fn(r.w, Request(r.w))
	})
}

// Write is like [Writer.Write], but waits while the reply is [Writer.Full], and so does not belong on a loop.
// It takes over [Writer.OnDrained]. A client that stops reading makes it fail after [Config.WriteTimeout].
// A reply to HEAD ends after the first write, so later ones fail with [ErrEnded].
func (r *Remote) Write(p []byte) (n int, err error) {
	if r.shard != nil {
		r.shard.loop.AssertNotOwner("web.Remote.Write")
		env.Of(r.shard.loop).AwaitUnlocked(&r.writer)
	}
	r.writer.Lock()
	defer r.writer.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		if err := r.await(r.hasRoom); err != nil {
			return n, err
		}
		if r.last == nil {
			b := new(buffer.Buffer)
			if err := r.queue(func() { r.writeOut(b) }); err != nil {
				return n, err
			}
			r.last, r.started = b, true
		}
		taken, _ := r.last.Write(p[n:min(len(p), n+maxInFlight-r.inFlight)])
		r.inFlight += taken
		if n += taken; n == len(p) {
			return n, nil
		}
	}
}

// End is like [Writer.End].
func (r *Remote) End() error {
	return r.finish(func() { endOrAbort(r.w, nil) })
}

// Abort is like [Writer.Abort]. After Send or End it does nothing, so it can be deferred.
func (r *Remote) Abort(err error) {
	_ = r.finish(func() { r.w.Abort(err) })
}

// post has fn run on the loop, after the calls before it.
func (r *Remote) post(fn func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queue(fn)
}

// finish is like post, for a function that ends the request.
func (r *Remote) finish(fn func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queueLast(fn)
}

// These are called with the lock.

// queue bypasses the limit of the loop's queue, since a reply has only a few such posts pending.
func (r *Remote) queue(fn func()) error {
	if r.err == nil {
		r.last = nil
		r.refuseIf(r.shard.loop.Remote().Deliver(fn))
	}
	return r.err
}

func (r *Remote) queueLast(fn func()) error {
	err := r.queue(fn)
	r.refuse()
	return err
}

func (r *Remote) refuse() {
	if r.err == nil {
		r.err = ErrEnded
	}
	r.room.Broadcast()
}

func (r *Remote) refuseIf(cause error) {
	if cause != nil {
		r.err = fmt.Errorf("%w: %w", ErrEnded, cause)
	}
}

func (r *Remote) hasRoom() bool { return !r.full && r.inFlight < maxInFlight }

// await fails at the end of the request, or past the deadline that a mounted handler has set.
func (r *Remote) await(ready func() bool) error {
	for r.err == nil {
		if r.room.expired() {
			return os.ErrDeadlineExceeded
		}
		if ready() {
			return nil
		}
		r.room.wait(r.shard.loop)
	}
	return r.err
}

// The remaining methods run on the loop.

func (r *Remote) writeOut(b *buffer.Buffer) {
	r.mu.Lock()
	if r.last == b {
		r.last = nil
	}
	r.mu.Unlock()
	n := b.Len()
	if err := r.w.WriteBuffer(b); err != nil {
		b.Reset()
		r.w.Abort(err)
	}
	r.updateRoom(n)
}

func (r *Remote) updateRoom(written int) {
	x := r.w.x
	dropsWrites := r.mounted && !Request(r.w).Ended() && x.dropsBody && !x.clientLeft
	full := !dropsWrites && r.w.Full()
	if full {
		r.w.OnDrained(func() { r.updateRoom(0) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.full, r.inFlight = full, r.inFlight-written
	if !full {
		r.room.Broadcast()
	}
}

func (r *Remote) ended(outcome Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuseIf(outcome.Err)
	r.refuse()
}

func (r *Remote) panicked(p *eddy.PanicError) {
	if Request(r.w).live() {
		r.w.x.conn.interrupted(p)
	}
	r.shard.config.OnPanic(p)
}

// A deadlineCond is a condition whose waits also end at a deadline. Its lock guards that.
type deadlineCond struct {
	env.Cond
	deadline time.Time
}

func (c *deadlineCond) expired() bool { return !c.deadline.IsZero() && time.Until(c.deadline) <= 0 }

func (c *deadlineCond) wait(loop *eddy.Loop) {
	if !c.deadline.IsZero() {
		defer time.AfterFunc(time.Until(c.deadline), func() {
			c.L.Lock()
			defer c.L.Unlock()
			c.Broadcast()
		}).Stop()
	}
	c.Wait(env.Of(loop))
}

// setDeadline takes the lock itself.
func (c *deadlineCond) setDeadline(t time.Time) {
	c.L.Lock()
	defer c.L.Unlock()
	c.deadline = t
	c.Broadcast()
}
