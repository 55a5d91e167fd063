package stream

import (
	"context"

	"example.com/eddy"
)

// Offload runs work on a pool, and then answer on the stream's loop. A stream's answers run in the
// order of the calls, whichever job ends first, and what they write counts as replies (see
// [Config.WriteHigh]). Reading pauses while [Config.MaxJobs] are unanswered, and the default close
// at end of file waits for them.
//
// The work must not use the stream or bytes borrowed from it. Its panic, or a refusal by the pool,
// reaches answer as the error. When the stream closes, its jobs are cancelled and not answered. To
// close after the last answer, as an EOF or Shutdown callback may want to, offload one more job and
// close in its answer.
func Offload[T any](s *Stream, pool *eddy.Pool, work func(context.Context) (T, error), answer func(T, error)) {
	s.assertOwner("Offload")
	if pool == nil || work == nil || answer == nil {
		misuse("Offload", "pool, work and answer must not be nil")
	}
	if s.is(closing | ended) {
		return
	}
	q, j := s.needJobs(), new(job)
	if q.unanswered.push(j); q.unanswered.len() >= s.settings.MaxJobs {
		s.set(busy)
	}
	s.touch()
	done := func(result T, err error) {
		j.answer = func() { answer(result, err) }
		s.touch()
	}
	if err := eddy.Submit(q.ctx, s.Loop(), pool, work, done); err != nil {
		var none T
		done(none, err)
	}
}

type jobs struct {
	ctx        context.Context
	cancel     context.CancelFunc
	unanswered fifo[*job]
}

type job struct {
	answer func() // nil until the result is in
}

func (s *Stream) needJobs() *jobs {
	if s.needRare().jobs == nil {
		s.rare.jobs = new(jobs)
		s.rare.jobs.ctx, s.rare.jobs.cancel = context.WithCancel(context.Background())
	}
	return s.rare.jobs
}

func (s *Stream) hasJobs() bool {
	return s.rare != nil && s.rare.jobs != nil && s.rare.jobs.unanswered.len() > 0
}

func (s *Stream) mayAnswer() bool {
	return s.hasJobs() && s.rare.jobs.unanswered.front().answer != nil && !s.is(throttled)
}

func (s *Stream) answerJobs() {
	for n := s.settings.MaxJobs; n > 0 && s.mayAnswer(); n-- {
		q := s.rare.jobs
		answer := q.unanswered.pop().answer
		if q.unanswered.len() < s.settings.MaxJobs && s.take(busy) {
			s.offerAgain()
		}
		s.hub().replying = s
		answer()
		s.hub().replying = nil
	}
}

func (s *Stream) cancelJobs() {
	if s.rare != nil && s.rare.jobs != nil {
		s.rare.jobs.cancel()
		s.rare.jobs = nil
	}
}
