//go:build eddydebug

package faulttest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
)

// horizon is in simulated time. A program's last step comes within seconds.
const horizon = 50 * time.Minute

var errPanic = errors.New("a planned panic")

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
	t           *testing.T
	sim         *sim.Sim
	hosts       []*sim.Host
	fatalFaults bool // it may do what ends a connection
	noAckCount  bool // its kernels cannot tell what a peer has acknowledged
	bulk        int  // the largest write

	mayFailBecause string // the first thing done that may end a connection
	owed           int    // release functions and relays that have yet to report
	arrived        int64  // bytes
}

func (f *fixture) newRun(t *testing.T, s *sim.Sim) *run {
	r := &run{fixture: f, random: random{s.Rand()}, t: t, sim: s}
	r.fatalFaults, r.noAckCount = r.chance(0.6), r.chance(0.15)
	r.bulk = oneOf(r.random, 100, 100, 5<<10, 5<<10, 5<<10, 30<<10, 100<<10, 300<<10)
	return r
}

func (r *run) hostConfig() sim.HostConfig {
	return sim.HostConfig{Loop: eddy.Config{
		OnPanic:  r.onPanic,
		MaxBatch: oneOf(r.random, 0, 0, 1, 3),
		Budget:   eddy.Budget{Callbacks: oneOf(r.random, 0, 0, 0, 2)},
	}}
}

func (r *run) onPanic(p *eddy.PanicError) {
	if !errors.Is(p, errPanic) {
		r.failf("%v\n%s", p, p.Stack)
	}
}

// addHost adds one whose calls misbehave.
func (r *run) addHost(name string, start func(*eddy.Loop) error) *sim.Host {
	h := r.sim.AddHost(name, r.hostConfig(), func(loop *eddy.Loop) error {
		r.injectFaults(loop, true)
		return start(loop)
	})
	r.hosts = append(r.hosts, h)
	return h
}

// runPastFailedPolls takes Loop.Run or Loop.RunForever.
func runPastFailedPolls(run func(context.Context) error) error {
	for {
		if err := run(context.Background()); !errors.Is(err, errPoll) {
			return err
		}
	}
}

// finish runs the hosts until done holds, at first with faults. Those in mayCrash may also crash.
func (r *run) finish(mayCrash []*sim.Host, done func() bool) {
	if r.chance(0.3) {
		faults := sim.Faults{Freeze: r.hosts, Partition: r.hosts, Skew: r.hosts, Interval: oneOf(r.random, 10*time.Millisecond, 200*time.Millisecond)}
		if r.fatalFaults && r.chance(0.6) {
			r.allowFailure("a crash or a lack of descriptors")
			faults.Crash, faults.Exhaust = mayCrash, r.hosts
		}
		r.sim.RunWithFaults(5*faults.Interval, faults)
	}
	r.sim.RunUntil(horizon, func() bool { return r.t.Failed() || done() })
}

func (r *run) note(format string, args ...any) { r.sim.Logf(format, args...) }

// failf reports only the first failure.
func (r *run) failf(format string, args ...any) {
	if !r.t.Failed() {
		r.note("FAILURE: %s", fmt.Sprintf(format, args...))
		r.t.Errorf(format, args...)
	}
}

func (r *run) allowFailure(what string) { r.mayFailBecause = cmp.Or(r.mayFailBecause, what) }

// harms decides whether to do something that may end a connection.
func (r *run) harms(p float64, what string) bool {
	if !r.fatalFaults || !r.chance(p) {
		return false
	}
	r.note("%s", what)
	r.allowFailure(what)
	return true
}

// needHarm fails the run if an error has no cause.
func (r *run) needHarm(who any, err error) {
	if err != nil && r.mayFailBecause == "" {
		r.failf("nothing harmed %v, yet it ended with an error: %v", who, err)
	}
}

// piece returns some of the text, and where that begins.
func (r *run) piece() (at int, p []byte) {
	n := oneOf(r.random, r.size(r.bulk), r.size(r.bulk), 1+r.IntN(r.bulk))
	at = r.IntN(len(r.text) - n)
	return at, r.text[at : at+n]
}

// appendFile adds a piece of the text to b as a range of its file.
func (r *run) appendFile(b *buffer.Buffer, at, n int) {
	r.owed++
	fileRange := buffer.NewFileRange(r.file, int64(at), int64(n), func() { r.owed-- })
	assert.OK(r.t, b.AppendFile(fileRange))
	fileRange.Release()
}

func (r *run) checkReleased() {
	if r.owed != 0 {
		r.failf("%d release functions or relays did not report exactly once", r.owed)
	}
}

func (r *run) clientTLS() *tls.Config {
	config := r.cert.Client()
	config.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest
	config.MaxVersion = oneOf[uint16](r.random, tls.VersionTLS12, tls.VersionTLS13, tls.VersionTLS13)
	return config
}
