package stream

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/queue"
)

// deferred is the requests that a stream has yet to answer: jobs from Offload, and replies from
// Defer. Both pause reading at Config.MaxJobs, and hold back the default close.
type deferred struct {
	jobs       queue.FIFO[*job]
	jobsCtx    context.Context // nil until there is a job
	cancelJobs context.CancelFunc

	replies       queue.FIFO[*Reply]
	held          sizes           // of what the replies hold
	repliesCtx    context.Context // nil until there is a reply
	cancelReplies context.CancelCauseFunc
}

func (s *Stream) needDeferred() *deferred {
	if s.needExtension().deferred == nil {
		s.ext.deferred = new(deferred)
	}
	return s.ext.deferred
}

func (s *Stream) unanswered() int {
	if d := s.extension().deferred; d != nil {
		return d.jobs.Len() + d.replies.Len()
	}
	return 0
}

// unansweredChanged pauses or resumes reading.
func (s *Stream) unansweredChanged() {
	if s.unanswered() >= s.settings.MaxJobs {
		s.addWait(Reading, waitJobs)
	} else {
		s.resumeReading(waitJobs)
	}
	s.schedule()
}

// Offload runs work on a pool, and then answer on the stream's loop. A stream's answers run in the
// order of the calls, whichever job ends first, and what they write counts as replies (see
// [Config.WriteHigh]). Other writes do not wait for them, as they do for a [Reply]. Reading pauses
// while [Config.MaxJobs] are unanswered, and the default close at end of file waits for them.
//
// The work must not use the stream or bytes borrowed from it. Its panic, or a refusal by the pool,
// reaches answer as the error. When the stream closes, its jobs are cancelled and not answered. While
// a Reply is unfinished they go on, since an answer may finish it. To close after the
// last answer, as an EOF or Shutdown callback may want to, offload one more job and close in its answer.
func Offload[T any](s *Stream, pool *eddy.Pool, work func(context.Context) (T, error), answer func(T, error)) {
	s.assertOwner("Offload")
	if pool == nil || work == nil || answer == nil {
		misuse("Offload", "pool, work and answer must not be nil")
	}
	if s.isClosingOrEnded() && !s.holdsOutput() {
		return
	}
	d, j := s.needDeferred(), new(job)
	if d.jobsCtx == nil {
		d.jobsCtx, d.cancelJobs = context.WithCancel(context.Background())
	}
	d.jobs.Push(j)
	s.unansweredChanged()
	done := func(result T, err error) {
		j.answer = func() {
			eddy.MeterAs(s.Loop(), answer)
			answer(result, err)
		}
		s.schedule()
	}
	if err := eddy.Submit(d.jobsCtx, s.Loop(), pool, work, done); err != nil {
		var none T
		done(none, err)
	}
}

type job struct {
	answer func() // nil until the result is in
}

// mayAnswer reports whether the first job's answer is due. It waits for a peer that is not reading, but
// not for output behind a reply, which it may be about to finish.
func (s *Stream) mayAnswer() bool {
	d := s.extension().deferred
	return d != nil && d.jobs.Len() > 0 && d.jobs.Front().answer != nil &&
		(!s.waits(Reading, waitReplies) || s.holdsOutput() && s.sendable() <= s.settings.WriteHigh)
}

func (s *Stream) answerJobs() {
	for n := s.settings.MaxJobs; n > 0 && s.mayAnswer(); n-- {
		answer := s.ext.deferred.jobs.Pop().answer
		s.unansweredChanged()
		s.loopState().replying = s
		answer()
		s.loopState().replying = nil
	}
}

// dropJobs cancels the jobs of a stream that is closing, unless a reply may depend on them.
func (s *Stream) dropJobs() {
	if d := s.extension().deferred; d != nil && d.jobsCtx != nil && !s.holdsOutput() {
		d.cancelJobs()
		d.jobs = queue.FIFO[*job]{}
	}
}

var errReplyClosed = fmt.Errorf("stream: the reply is finished: %w", net.ErrClosed)

// A Reply is a place in a stream's output, kept for bytes that come later: from a timer, another
// stream or a goroutine. Any goroutine may use it, the loop's included, and it must be finished by
// Close or Abort.
//
// Until then, what is written after it waits, and so do [Stream.CloseWrite], [Stream.Close] and the
// default close at end of file. Its own bytes are sent as soon as those before it have been. They
// count as replies (see [Config.WriteHigh]), under the limits of a [Remote].
//
// A stream that only waits for a reply in order to close gives up after [Config.StallTimeout] in
// which nothing was sent, and resets the connection. After [Stream.Close], [Config.CloseTimeout] applies.
type Reply struct {
	remote  *Remote
	ctx     context.Context
	refusal error // why it takes no more bytes; under the remote's lock

	// These belong to the loop.
	body, after buffer.Buffer // its own bytes, and what the stream was given next
	counted     sizes
	finished    bool
	flush       bool  // the stream was flushed while this was its last reply
	err         error // of Abort
}

// sizes measures output that waits behind a reply.
type sizes struct{ length, inMemory, retained int }

// Defer keeps the current end of the stream's output for a reply. Reading pauses while
// [Config.MaxJobs] replies and jobs are outstanding. If the stream can no longer be written to, the
// reply refuses writes, and its context has ended.
func (s *Stream) Defer() *Reply {
	err := s.admit("Stream.Defer")
	r := &Reply{remote: s.Remote(), refusal: err}
	if err != nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(err)
		r.ctx = ctx
		return r
	}
	s.unstage()
	s.needBuffers() // which count what the reply holds
	d := s.needDeferred()
	if d.repliesCtx == nil {
		d.repliesCtx, d.cancelReplies = context.WithCancelCause(context.Background())
	}
	r.ctx = d.repliesCtx
	r.body.SetAccount(&s.loopState().memory.buffers)
	r.after.SetAccount(&s.loopState().memory.buffers)
	d.replies.Push(r)
	s.publishBacklog()
	s.unansweredChanged()
	return r
}

// Context returns a context that ends once the stream can send no more, as when the peer has reset
// the connection. [context.Cause] says why. A TCP peer that merely closes cannot be told from one that
// has only finished asking, until something is sent to it.
func (r *Reply) Context() context.Context { return r.ctx }

// Write adds a copy of p to the reply, and never waits. It fails as [Remote.Write] does.
func (r *Reply) Write(p []byte) (int, error) { return r.remote.write(r, p, nil) }

// WriteString is like Write.
func (r *Reply) WriteString(text string) (int, error) {
	if err := r.remote.enqueue(r, nil, func(dst *buffer.Buffer) { dst.WriteString(text) }); err != nil {
		return 0, err
	}
	return len(text), nil
}

// WriteShared is like [Remote.WriteShared]. It is also the way to send a file range.
func (r *Reply) WriteShared(b *buffer.Buffer) error { return r.remote.enqueue(r, nil, b.ShareTo) }

// ReadFrom is like [Remote.ReadFrom].
func (r *Reply) ReadFrom(src io.Reader) (int64, error) {
	return r.remote.readFrom("Reply.ReadFrom", r, src)
}

// Full is [Stream.Full] for the reply's own bytes. A producer on the loop should then wait for the
// stream's Drained callback. It is also true once writes fail.
func (r *Reply) Full() bool {
	r.remote.mu.Lock()
	defer r.remote.mu.Unlock()
	return r.remote.refused(r) != nil || r.remote.full(r)
}

// Close finishes the reply, and lets the output behind it go. It fails as Write would.
func (r *Reply) Close() error { return r.remote.finishReply(r, nil) }

// Abort finishes a reply that cannot be completed. What it holds and what came before is sent, and
// then the stream is reset, so that the peer does not take a part for the whole. Closed is told err, or
// [ErrAborted] if that is nil. After Close it does nothing.
func (r *Reply) Abort(err error) { _ = r.remote.finishReply(r, cmp.Or(err, ErrAborted)) }

// The rest is the loop's side.

func (d *deferred) lastReply() *Reply { return *d.replies.Back() }

// recount follows up on a change to the buffers of r.
func (d *deferred) recount(r *Reply) {
	length := r.body.Len() + r.after.Len()
	now := sizes{length, length - r.body.FileLen() - r.after.FileLen(), r.body.Retained() + r.after.Retained()}
	d.held.length += now.length - r.counted.length
	d.held.inMemory += now.inMemory - r.counted.inMemory
	d.held.retained += now.retained - r.counted.retained
	r.counted = now
}

// advanceReplies moves what no longer has to wait to the output.
func (s *Stream) advanceReplies() {
	for s.holdsOutput() {
		d := s.ext.deferred
		r := d.replies.Front()
		r.body.MoveTo(s.outputBuffer(), r.body.Len())
		d.recount(r)
		if !r.finished {
			return
		}
		if r.err != nil {
			s.closeAndReset(r.err)
			return
		}
		r.after.MoveTo(s.outputBuffer(), r.after.Len())
		d.recount(r)
		d.replies.Pop()
		s.unansweredChanged()
		if r.flush {
			s.filter().flushDue = true
		}
		if s.holdsOutput() {
			s.scheduleDrained() // the next reply's producer has room now
		} else if s.isClosing() {
			s.dropJobs()
		}
	}
}

// dropReplies counts what the replies hold as unsent, and tells their writers.
func (s *Stream) dropReplies() {
	d := s.extension().deferred
	if d == nil || d.repliesCtx == nil {
		return
	}
	s.ext.unsent += d.held.length
	for d.replies.Len() > 0 {
		r := d.replies.Pop()
		r.body.Reset()
		r.after.Reset()
	}
	d.held = sizes{}
	d.cancelReplies(cmp.Or(s.ext.err, errClosed))
	s.unansweredChanged()
}
