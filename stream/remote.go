package stream

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/queue"
)

// copyPiece is how much ReadFrom reads at a time.
const copyPiece = 64 << 10

// A Remote is the part of a stream that any goroutine may use. No call but ReadFrom waits for the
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
	high           atomic.Int64 // the output at which ReadFrom waits
	firstReply     atomic.Pointer[Reply]

	loopWrote atomic.Bool  // the loop itself has written since the stream last caught up
	copying   atomic.Int32 // calls of ReadFrom
	inDo      bool         // belongs to the loop

	mu         sync.Mutex
	room       sync.Cond  // for ReadFrom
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
func (r *Remote) Write(p []byte) (int, error) { return r.write(nil, p) }

// WriteShared is like [Stream.WriteShared]. Several goroutines may pass the same b at once, so one
// payload can go to many streams on many loops without a copy for each.
func (r *Remote) WriteShared(b *buffer.Buffer) error { return r.enqueue(nil, "", b.ShareTo) }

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

func (r *Remote) write(to *Reply, p []byte) (int, error) {
	if err := r.enqueue(to, "", func(dst *buffer.Buffer) { dst.Write(p) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

// enqueue adds what fill writes. Given the name of the call, it first waits for room.
func (r *Remote) enqueue(to *Reply, waitingCall string, fill func(*buffer.Buffer)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for waitingCall != "" && r.refused(to) == nil && r.full(to) {
		r.loopState.loop.AssertNotOwner(waitingCall)
		r.room.Wait()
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
	defer func() { _ = r.loopState.loop.Remote().Deliver(func() { r.copied(srcErr) }) }()
	piece := make([]byte, min(copyPiece, max(r.high.Load(), 1)))
	for err == nil {
		var n int
		n, err = src.Read(piece)
		if n > 0 {
			if err := r.enqueue(to, call, func(dst *buffer.Buffer) { dst.Write(piece[:n]) }); err != nil {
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

// The rest is the loop's side: it moves what other goroutines have written to the stream.

func (r *Remote) runOp() {
	r.mu.Lock()
	r.posts--
	var op remoteOp // stays empty if the stream has taken it early
	if r.ops.Len() > 0 {
		op = r.ops.Pop()
		r.transfer(op)
	}
	r.mu.Unlock()
	if op.do != nil {
		r.inDo = true
		defer func() { r.inDo = false }()
		r.s.callOutsideStep(op.do)
	} else if op.bytes > 0 || op.last {
		r.s.remoteWritesArrived()
	}
}

// transfer moves the bytes of op to where they belong. Call remoteWritesArrived afterwards, without the lock.
func (r *Remote) transfer(op remoteOp) {
	s, footprint := r.s, r.inFlight.Footprint()
	switch {
	case op.reply != nil && s.holdsOutput():
		r.inFlight.MoveTo(&op.reply.body, op.bytes)
		op.reply.finished, op.reply.err = op.last, op.err
		s.ext.deferred.recount(op.reply)
		s.repliesQueued(op.bytes)
	case op.bytes > 0:
		r.inFlight.MoveTo(s.sink(), op.bytes)
		s.onBuffered()
	}
	r.inFlightChanged(footprint)
	s.storeBacklog()
}

// transferWrites transfers the writes that no function precedes.
func (r *Remote) transferWrites() {
	for r.ops.Len() > 0 && r.ops.Front().do == nil {
		r.transfer(r.ops.Pop())
	}
}

// remoteWritesArrived follows up on bytes that were transferred.
func (s *Stream) remoteWritesArrived() {
	s.advanceReplies()
	s.chargeMemory()
	s.publishBacklog()
	s.schedule()
}

// catchUp takes in what the loop itself has written to the remote, so that its next write to
// the stream follows that. Inside a function from Do those bytes may lie behind others that have to
// wait for the function.
func (r *Remote) catchUp() {
	if r.loopWrote.Load() && !r.inDo {
		r.s.takeRemoteWrites()
	}
}

// takeRemoteWrites takes in the writes that are on their way, up to the first function.
func (s *Stream) takeRemoteWrites() {
	r := s.remote()
	if r == nil {
		return
	}
	r.mu.Lock()
	r.loopWrote.Store(false)
	waiting := r.ops.Len()
	r.transferWrites()
	took := r.ops.Len() < waiting
	r.mu.Unlock()
	if took {
		s.remoteWritesArrived()
	}
}

// sealRemote refuses further writes from other goroutines, and takes in those that were accepted.
// Bytes behind a function that has yet to run are unsent: what it writes would be missing before them.
// Those of a reply have their own place.
func (s *Stream) sealRemote(repliesToo bool) {
	r := s.remote()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse(s.closedError(), repliesToo)
	r.transferWrites()
	if r.inFlight.Len() == 0 && !repliesToo {
		return
	}
	for range r.ops.Len() {
		op := r.ops.Pop()
		switch {
		case op.do != nil:
			r.ops.Push(op)
		case op.reply != nil:
			r.transfer(op)
		default:
			footprint := r.inFlight.Footprint()
			s.ext.unsent += r.inFlight.Discard(op.bytes)
			r.inFlightChanged(footprint)
		}
	}
}

func (s *Stream) remote() *Remote { return s.extension().remote }

// copied follows a ReadFrom, for which the default close may be waiting.
func (r *Remote) copied(srcErr error) {
	r.copying.Add(-1)
	if s := r.s; srcErr != nil && s.input == eofSeen && s.output == outputOpen && s.handler.EOF == nil {
		s.closeAndReset(srcErr)
	}
	r.s.schedule()
}

// isCopying reports whether a goroutine is in ReadFrom.
func (s *Stream) isCopying() bool { return s.remote() != nil && s.remote().copying.Load() > 0 }

// publishBacklog tells other goroutines how much output waits, and wakes those that wait for room.
func (s *Stream) publishBacklog() {
	r := s.remote()
	if r == nil {
		return
	}
	s.storeBacklog()
	if s.isCopying() && r.queued.Load() <= r.high.Load() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.room.Broadcast()
	}
}

func (s *Stream) storeBacklog() {
	r, n := s.ext.remote, s.queued()
	if s.buffers != nil {
		n -= s.buffers.out.FileLen()
	}
	r.queued.Store(int64(n))
	if high := int64(min(s.settings.WriteHigh, s.settings.MaxOutput/2)); high != r.high.Load() {
		r.high.Store(high)
	}
	if s.holdsOutput() {
		r.firstReply.Store(s.ext.deferred.replies.Front())
		r.behind.Store(int64(s.heldSizes().inMemory))
	} else if r.firstReply.Load() != nil {
		r.firstReply.Store(nil)
		r.behind.Store(0)
	}
}
