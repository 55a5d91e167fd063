//go:build eddydebug && linux

package faulttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

const (
	horizon  = 20 * time.Minute // of virtual time; a program's last step comes within seconds
	maxPolls = 100_000          // in a row, with no time passing and no byte arriving
)

type random struct{ *rand.Rand }

func (d random) chance(p float64) bool { return d.Float64() < p }

// size returns a number from 1 to limit, of any order of magnitude alike.
func (d random) size(limit int) int { return 1 + d.IntN(min(limit, 2<<d.IntN(bits.Len(uint(limit))))) }

func (d random) delay() time.Duration {
	return oneOf(d, 0, 0, 0, time.Millisecond, time.Duration(d.size(500))*time.Millisecond)
}

func oneOf[T any](d random, choices ...T) T { return choices[d.IntN(len(choices))] }

// A run is the program of one seed.
type run struct {
	*fixture
	random
	seed        uint64
	fatalFaults bool // it may do what ends a stream
	noAckCount  bool // its kernel cannot tell what the peer has acknowledged
	bulk        int  // the largest write
	loop        *eddy.Loop
	woken       atomic.Bool
	route
	ends  [2]*end
	group *stream.RateGroup

	mayFailBecause string // the first thing done that may end a stream
	failure        error  // the first
	trace          []string
	tracing        bool

	owed       int // release functions and relays that have yet to report
	polls      int
	progressAt eddy.Instant
}

// runProgram runs a seed's program and checks it. It must be called in a bubble of package synctest.
func (s *fixture) runProgram(seed uint64, tracing bool) (r *run) {
	r = &run{fixture: s, random: random{rand.New(rand.NewPCG(seed, 0))}, seed: seed, tracing: tracing}
	r.fatalFaults, r.bulk = r.chance(0.6), oneOf(r.random, 100, 5<<10, 100<<10, 300<<10)
	r.noAckCount = r.chance(0.15)
	k := newKernel(r)
	defer func() {
		if value := recover(); value != nil {
			r.failf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	descriptors := countDescriptors()
	loop := assert.Must(eddy.New(eddy.Config{
		Backend: cmp.Or(os.Getenv("EDDY_BACKEND"), oneOf(r.random, poller.Drivers...).Name),
		OnPanic: func(p *eddy.PanicError) {
			if !errors.Is(p, errPanic) {
				r.failf("%w\n%s", p, p.Stack)
			}
		},
		MaxBatch: oneOf(r.random, 0, 0, 1, 3),
		Budget:   eddy.Budget{Callbacks: oneOf(r.random, 0, 0, 0, 2)},
	}))
	clock := env.NewVirtualClock(int64(time.Second), time.Now())
	if err := env.Attach(loop, &env.Env{
		Clock:   clock,
		Poller:  func(d poller.Driver) poller.Driver { return clock.Poller(k.wrap(d)) },
		Sockets: &faultyCalls{sock.OS, k.inject},
	}); err != nil {
		panic(err)
	}
	r.loop = loop
	r.connect()
	err := errPoll
	for errors.Is(err, errPoll) {
		err = r.loop.Run(context.Background())
	}
	if err != nil && !errors.Is(err, eddy.ErrStopped) {
		r.failf("%w", err)
	}
	for _, e := range r.ends {
		if err == nil && e.s != nil && !e.closed {
			r.failf("the loop ended before %s had closed", e)
		}
	}
	if err := r.loop.Close(); err != nil {
		r.failf("closing the loop: %w", err)
	}
	s.emptyBacklogs()
	r.checkOutcome()
	if left := countDescriptors() - descriptors; left != 0 {
		r.failf("%d descriptors were left open", left)
	}
	return r
}

func countDescriptors() int { return len(assert.Must(os.ReadDir("/proc/self/fd"))) }

func (r *run) note(format string, args ...any) {
	if r.tracing {
		at := time.Duration(r.loop.Clock()) - time.Second
		r.trace = append(r.trace, fmt.Sprintf("%8v ", at)+fmt.Sprintf(format, args...))
	}
}

func (r *run) failf(format string, args ...any) {
	if r.failure == nil {
		r.failure = fmt.Errorf(format, args...)
		r.note("FAILURE: %v", r.failure)
	}
}

func (r *run) allowFailure(what string) { r.mayFailBecause = cmp.Or(r.mayFailBecause, what) }

// checkProgress is called at each poll.
func (r *run) checkProgress() error {
	now := r.loop.Clock()
	if r.polls++; now != r.progressAt {
		r.polls, r.progressAt = 0, now
	}
	switch {
	case r.polls > maxPolls:
		return errors.New("spinning: the loop polls and polls, and gets nowhere")
	case time.Duration(now) > horizon:
		return errors.New("stalled: time passes, and the streams do not end")
	}
	return r.failure
}

func (r *run) checkOutcome() {
	if r.owed != 0 {
		r.failf("%d release functions or relays did not report exactly once", r.owed)
	}
	for _, e := range r.ends {
		switch {
		case e.s != nil && !e.closed:
			r.failf("%s was never told Closed", e)
		case r.mayFailBecause == "" && (e.s == nil || e.err != nil):
			r.failf("nothing harmed %s, yet it never began or it ended with an error: %v", e, e.err)
		case e.s != nil && e.err == nil && !e.eof && !e.closing:
			r.failf("%s closed without an error, an end of file or a call of Close", e)
		case e.eof && e.peer.s == nil && !r.uses("unix"):
			r.failf("%s saw end of file from a peer that was never accepted", e)
		case e.eof && e.got < len(e.peer.sent) && !r.mayHideReset(e.peer):
			r.failf("%s saw end of file after %d of %d bytes", e, e.got, len(e.peer.sent))
		}
	}
}

// delivered reports whether both ends received every byte, and closed without an error.
func (r *run) delivered() bool {
	a, b := r.ends[0], r.ends[1]
	return a.eof && b.eof && a.err == nil && b.err == nil && a.got == len(b.sent) && b.got == len(a.sent)
}
