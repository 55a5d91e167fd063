package stream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
)

// copyPiece is how much ReadFrom reads at a time.
const copyPiece = 64 << 10

// A Remote is the part of a stream that any goroutine may use. Only ReadFrom and WriteContext wait for the
// loop, and the calls that one goroutine makes on it take effect in order. On the loop, its writes also
// keep their order with those made on the stream itself, except that they wait for the functions given
// to Do before them, one that is running included. A function posted to the loop in some other way has
// no place in that order: use Do. Another goroutine's bytes never come between those that a callback
// writes to the stream itself, unless it also writes to the Remote.
//
// Bytes that it accepts are sent, or counted by an [UnsentError]. Those still on their way to the
// loop count against [Config.MaxOutput], and with those of all its streams against
// [Config.MaxLoopMemory]. A write past either is refused and ends the stream, so there is no gap.
//
// The stream does not wait for a write that is yet to come. To answer a request later, use a [Reply].
type Remote struct {
	s                    *Stream
	loopState            *loopState
	maxOutput, maxMemory int64
	post                 func() // runOp, bound once so that posting it allocates nothing

	// The stream as of its last step.
	queued, behind atomic.Int64 // its own output in memory: ready to send, and behind replies
	buffered       atomic.Int64 // all of its output
	high           atomic.Int64 // the output above which there is no room
	firstReply     atomic.Pointer[Reply]

	loopWrote atomic.Bool  // the loop itself has written since the stream last caught up
	copying   atomic.Int32 // calls of ReadFrom and WriteContext
	inDo      bool         // belongs to the loop

	mu         sync.Mutex
	room       env.Cond   // for those who wait
	refusal    error      // why it takes no more bytes for the stream
	failure    error      // why it takes none for replies either
	closeLevel closeLevel // the highest that was asked for
	inFlight   buffer.Buffer
	ops        queue.FIFO[remoteOp]
	posts      int // on their way; at least one for each remoteOp
}

// A remoteOp is a function to run, or else consecutive writes to the stream or to one of its replies.
type remoteOp struct {
	do    func(*Stream)
	bytes int
	reply *Reply
	last  bool  // it finishes the reply
	err   error // with which
}

// A closeLevel is a way to end a stream. Each supersedes those before it.
type closeLevel uint8

const (
	byCloseWrite closeLevel = iota + 1
	byClose
	byAbort
)

// Remote returns the stream's handle for other goroutines.
func (s *Stream) Remote() *Remote {
	s.assertOwner("Stream.Remote")
	if s.needExtension().remote == nil {
		r := &Remote{s: s, loopState: s.loopState(), maxOutput: int64(s.settings.MaxOutput), maxMemory: int64(s.settings.MaxLoopMemory)}
		if !s.isWritable() {
			r.refusal = s.closedError()
		}
		r.post, r.room.L, s.ext.remote = r.runOp, &r.mu, r
		s.publishBacklog()
	}
	return s.ext.remote
}

// Write is like [Stream.Write], but once the stream has failed the error is [net.ErrClosed].
func (r *Remote) Write(p []byte) (int, error) { return r.write(nil, p, nil) }

// TryWrite is like Write, but while the output is above [Config.WriteHigh] it takes nothing and returns
// [ErrOutputFull], and the stream stays open. It suits messages that a slow peer may miss.
func (r *Remote) TryWrite(p []byte) (int, error) {
	return r.write(nil, p, func() error { return ErrOutputFull })
}

// WriteContext is like Write, but first waits while the output is above [Config.WriteHigh]. If ctx ends
// first it takes nothing and returns the error of ctx, and the stream stays open. It belongs on another
// goroutine than the loop's. The default close at end of file waits for a call that is waiting.
func (r *Remote) WriteContext(ctx context.Context, p []byte) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if n, err := r.TryWrite(p); !errors.Is(err, ErrOutputFull) {
		return n, err
	}
	r.copying.Add(1)
	defer r.endCopy(new(error))
	defer env.Of(r.loopState.loop).AfterDone(ctx, r.wakeWriters)()
	return r.write(nil, p, func() error { return r.awaitRoom(ctx, "Remote.WriteContext") })
}

// Buffered is like [Stream.Buffered], as of the stream's last callback, and includes the bytes that are on
// their way to the loop.
func (r *Remote) Buffered() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int(r.buffered.Load()) + r.inFlight.Len()
}

// WriteShared is like [Stream.WriteShared]. Several goroutines may pass the same b at once, so one
// payload can go to many streams on many loops without a copy for each.
func (r *Remote) WriteShared(b *buffer.Buffer) error { return r.enqueue(nil, nil, b.ShareTo) }

// ReadFrom writes what it reads from src, until end of file or an error. It waits while the output is
// above [Config.WriteHigh], so it belongs on another goroutine than the loop's. Call it directly: given a
// source with a WriteTo method, io.Copy may call Write, which never waits.
//
// The default close at end of file waits for it as for a [Reply], and becomes a reset if src fails
// meanwhile.
func (r *Remote) ReadFrom(src io.Reader) (int64, error) {
	return r.readFrom("Remote.ReadFrom", nil, src)
}

// Do runs fn on the stream's loop. It fails with [eddy.ErrFull] or [net.ErrClosed], or else fn runs
// exactly once, even if the stream has closed by then.
func (r *Remote) Do(fn func(*Stream)) error {
	if fn == nil {
		misuse("Remote.Do", "the function must not be nil")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.loopState.loop.Remote().Post(r.post)
	if err == nil {
		r.posts++
		r.ops.Push(remoteOp{do: fn})
	}
	return err
}

// CloseWrite is like [Stream.CloseWrite].
func (r *Remote) CloseWrite() { r.finish(byCloseWrite, (*Stream).CloseWrite) }

// Close is like [Stream.Close].
func (r *Remote) Close() { r.finish(byClose, (*Stream).Close) }

// Abort is like [Stream.Abort].
func (r *Remote) Abort(err error) { r.finish(byAbort, func(s *Stream) { s.Abort(err) }) }

func (r *Remote) finish(how closeLevel, do func(*Stream)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seal(how, do)
}

// seal refuses further writes, and has the stream end after those that were accepted.
func (r *Remote) seal(how closeLevel, do func(*Stream)) {
	r.refuse(errClosed, how == byAbort)
	if how > r.closeLevel {
		r.closeLevel = how
		_ = r.deliver(remoteOp{do: do}) // a loop that has closed has closed the stream
	}
}

// refuse makes further writes fail with err.
func (r *Remote) refuse(err error, repliesToo bool) {
	r.refusal = cmp.Or(r.refusal, err)
	if repliesToo {
		r.failure = errClosed
	}
	r.room.Broadcast()
}

// refused returns why a write to the reply, or with nil to the stream, must fail.
func (r *Remote) refused(to *Reply) error {
	if to == nil {
		return r.refusal
	}
	return cmp.Or(to.refusal, r.failure)
}

func (r *Remote) deliver(op remoteOp) error {
	if r.posts <= r.ops.Len() {
		if err := r.loopState.loop.Remote().Deliver(r.post); err != nil {
			return err
		}
		r.posts++
	}
	r.ops.Push(op)
	return nil
}

// opFor returns the remoteOp that carries the next bytes for a reply, or with nil for the stream.
func (r *Remote) opFor(to *Reply) (*remoteOp, error) {
	if r.ops.Len() == 0 || r.ops.Back().do != nil || r.ops.Back().reply != to {
		if err := r.deliver(remoteOp{reply: to}); err != nil {
			return nil, err
		}
	}
	return r.ops.Back(), nil
}

func (r *Remote) write(to *Reply, p []byte, whenFull func() error) (int, error) {
	if err := r.enqueue(to, whenFull, func(dst *buffer.Buffer) { dst.Write(p) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

// awaitRoom is called with the lock, by a writer that is counted in copying.
func (r *Remote) awaitRoom(ctx context.Context, call string) error {
	r.loopState.loop.AssertNotOwner(call)
	if ctx.Err() == nil {
		r.room.Wait(env.Of(r.loopState.loop))
	}
	return ctx.Err()
}

func (r *Remote) wakeWriters() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.room.Broadcast()
}

// enqueue adds what fill writes. While there is no room it first calls whenFull, if that is not nil, which
// waits or fails.
func (r *Remote) enqueue(to *Reply, whenFull func() error, fill func(*buffer.Buffer)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for whenFull != nil && r.refused(to) == nil && r.full(to) {
		if err := whenFull(); err != nil {
			return err
		}
	}
	if err := r.refused(to); err != nil {
		return err
	}
	if err := r.checkLimits(); err != nil {
		r.seal(byAbort, func(s *Stream) { s.abort(err) })
		return err
	}
	op, err := r.opFor(to)
	if err != nil {
		return err
	}
	length, footprint := r.inFlight.Len(), r.inFlight.Footprint()
	fill(&r.inFlight)
	op.bytes += r.inFlight.Len() - length
	r.inFlightChanged(footprint)
	if to == nil && r.loopState.loop.IsOwner() {
		r.loopWrote.Store(true)
	}
	return nil
}

func (r *Remote) inFlightChanged(oldFootprint int) {
	r.loopState.inFlight.Add(int64(r.inFlight.Footprint() - oldFootprint))
}

// unsent returns the output that is ready to send or on its way to the loop.
func (r *Remote) unsent() int64 {
	return r.queued.Load() + int64(r.inFlight.Len()-r.inFlight.FileLen())
}

func (r *Remote) checkLimits() error {
	switch {
	case r.unsent()+r.behind.Load() > r.maxOutput:
		return ErrOutputLimit
	case r.inFlight.Len() > 0 && r.loopState.inFlight.Load() > r.maxMemory:
		return ErrMemoryLimit
	}
	return nil
}

// full reports whether a writer should wait. The first reply does not wait for those behind it.
func (r *Remote) full(to *Reply) bool {
	n := r.unsent()
	if to == nil || to != r.firstReply.Load() {
		n += r.behind.Load()
	}
	return n > r.high.Load()
}

func (r *Remote) readFrom(call string, to *Reply, src io.Reader) (total int64, err error) {
	r.copying.Add(1)
	var srcErr error
	defer r.endCopy(&srcErr)
	wait := func() error { return r.awaitRoom(context.Background(), call) }
	piece := make([]byte, min(copyPiece, max(r.high.Load(), 1)))
	for err == nil {
		var n int
		n, err = src.Read(piece)
		if n > 0 {
			if _, err := r.write(to, piece[:n], wait); err != nil {
				return total, err
			}
			total += int64(n)
		}
	}
	if err == io.EOF {
		return total, nil
	}
	if to == nil { // a reply is finished by its writer
		srcErr = err
	}
	return total, err
}

func (r *Remote) endCopy(srcErr *error) {
	_ = r.loopState.loop.Remote().Deliver(func() { r.copied(*srcErr) })
}

func (r *Remote) finishReply(reply *Reply, cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refused(reply); err != nil {
		return err
	}
	reply.refusal = errReplyClosed
	r.room.Broadcast()
	op, err := r.opFor(reply)
	if err == nil {
		op.last, op.err = true, cause
	}
	return err
}
