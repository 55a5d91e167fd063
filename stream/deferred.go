package stream

import (
	"context"

	"example.com/eddy"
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
// reaches answer as the error. When the stream closes, its jobs are cancelled and not answered, though
// not while the close waits for a Reply, which an answer may be about to finish. To close after the
// last answer, as an EOF or Shutdown callback may want to, offload one more job and close in its answer.
func Offload[T any](s *Stream, pool *eddy.Pool, work func(context.Context) (T, error), answer func(T, error)) {
	s.assertOwner("Offload")
	if pool == nil || work == nil || answer == nil {
		misuse("Offload", "pool, work and answer must not be nil")
	}
	if s.isDone() && !s.holdsOutput() {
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
			eddy.Attribute(s.Loop(), answer)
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
	if s.unanswered() == 0 {
		return false
	}
	jobs := &s.ext.deferred.jobs
	return jobs.Len() > 0 && jobs.Front().answer != nil &&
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
