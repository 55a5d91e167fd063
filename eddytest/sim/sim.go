package sim

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"testing"
	"testing/cryptotest"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/poller"
)

// Config holds the settings of a simulation. The zero value is a fast network without faults.
type Config struct {
	// Seed is the seed of [New], and the first of [Run]. The default is 1. EDDY_SEED overrides it.
	Seed uint64

	// Seeds is how many consecutive seeds Run tries. The default is 100. EDDY_SEEDS overrides it, and so
	// does EDDY_SEED alone, with 1.
	Seeds int

	// Twice makes Run repeat each seed, and fail at the first event that differs.
	Twice bool

	// Link is the link between any two hosts, until [Sim.SetLink].
	Link Link

	// RandomNetwork draws from the seed those fields of Link that are zero, and likewise each
	// [HostConfig.SocketBuffer].
	RandomNetwork bool

	// Trace, if set, is given each event as a line of text, as the file named by EDDY_TRACE is.
	Trace io.Writer
}

// A Sim is a simulated network with its hosts. Its methods, and those of its hosts, belong to the test's
// goroutine and to the code that the simulation runs. The test's goroutine may also use any host's loop and its
// objects, as a callback of that loop may.
type Sim struct {
	scheduler
	t      testing.TB
	config Config
	rand   *rand.Rand // the test's, so that its draws and the network's do not disturb each other
	trace  io.Writer  // nil if there is none

	hosts  []*Host
	byName map[string]*Host
	byAddr map[netip.Addr]*Host

	spareSegments  []*segment
	spareDatagrams []*datagram
	scratch        []byte // for sending files
}

// startTime is not zero because a real loop's time never is, and programs use zero for "not set".
const startTime = int64(time.Second)

var wallStart = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// New returns a simulation of one seed; [Run] tries many. When the test ends, the hosts' loops are stopped and
// closed, and a test that has failed logs the command that repeats it.
//
// Given a [*testing.T], New seeds crypto/rand for the whole process, so the test cannot be parallel.
func New(t testing.TB, config Config) *Sim {
	t.Helper()
	return newSim(t, t.Name(), config.complete(t))
}

// newSim takes a complete config, and the name by which go test selects the test.
func newSim(t testing.TB, testName string, config Config) *Sim {
	t.Helper()
	if t, ok := t.(*testing.T); ok {
		cryptotest.SetGlobalRandom(t, config.Seed)
	}
	s := &Sim{
		t: t, config: config, rand: rand.New(rand.NewPCG(config.Seed, 1)),
		byName: make(map[string]*Host), byAddr: make(map[netip.Addr]*Host),
	}
	s.init(config.Seed)
	if config.RandomNetwork {
		s.config.Link = s.randomLink(config.Link)
	}
	s.config.Link = s.config.Link.complete("Config.Link")
	t.Cleanup(func() {
		if t.Helper(); t.Failed() {
			t.Logf("seed %d failed at %v of simulated time; to repeat it:\n%s", config.Seed, s.Elapsed(), replayCommand(testName, config.Seed))
		}
	})
	s.openTrace()
	s.Logf("seed %d, %s", config.Seed, s.config.Link.describe())
	t.Cleanup(s.end)
	return s
}

// Elapsed returns how much simulated time has passed.
func (s *Sim) Elapsed() time.Duration { return time.Duration(s.now - startTime) }

// Rand returns random numbers that follow from the seed, for the test and its programs.
func (s *Sim) Rand() *rand.Rand { return s.rand }

// RunFor runs the simulation for d, and then until every host is idle. In a callback or a pool's job it
// stands for work that takes so long.
func (s *Sim) RunFor(d time.Duration) {
	s.t.Helper()
	if d < 0 {
		misuse("Sim.RunFor", "the duration must not be negative")
	}
	s.sleepUntil(s.after(d))
}

// RunUntil runs the simulation until done returns true. That is asked whenever a loop has finished an iteration, and
// must change nothing. If the timeout passes first, or nothing more can happen, RunUntil ends the test and lists what
// each host waits for.
func (s *Sim) RunUntil(timeout time.Duration, done func() bool) {
	s.t.Helper()
	if timeout < 0 || done == nil {
		misuse("Sim.RunUntil", "the timeout must not be negative, nor the function nil")
	}
	for deadline := s.after(timeout); !done(); {
		if s.wait(done, deadline); s.now >= deadline && !done() {
			s.t.Fatalf("sim: the condition does not hold after %v\n%s", timeout, s.describeHosts())
		}
	}
}

// after returns the time at which d will have passed. Time ends just short of the deadline that never comes.
func (s *Sim) after(d time.Duration) int64 {
	return min(int64(eddy.Instant(s.now).Add(d)), poller.Never-1)
}

func (s *Sim) sleepUntil(deadline int64) {
	s.t.Helper()
	for s.wait(nil, deadline); s.now < deadline; {
		s.wait(nil, deadline)
	}
}

// wait suspends the current task until it is woken, the deadline has come, or ready holds if it is not nil. All
// waiting goes through here, so this is where a host's freeze or crash takes hold of its tasks.
func (s *Sim) wait(ready func() bool, deadline int64) {
	p := s.current.process
	if p != nil && p.crashed {
		deadline = poller.NoWait
	}
	var ok bool
	if ready == nil {
		ok = s.park(deadline)
	} else {
		ok = s.parkUntil(ready, deadline)
	}
	switch {
	case p != nil:
		p.proceed()
	case !ok:
		s.t.Helper()
		s.t.Fatal(s.explain())
	}
}

// failf ends the test as soon as the current task has parked.
func (s *Sim) failf(format string, args ...any) {
	s.failure = cmp.Or(s.failure, fmt.Sprintf(format, args...))
}

// end closes the hosts' loops, unless the test has failed, and ends every task.
func (s *Sim) end() {
	s.trace = nil
	s.claim() // cleanups need not run on the test's goroutine
	defer func() {
		for _, h := range s.hosts {
			h.Crash()
		}
	}()
	if s.t.Failed() {
		return
	}
	for _, h := range s.hosts {
		h.process.stop()
	}
	s.RunFor(0)
	for _, h := range s.hosts {
		if leaks := h.process.leaks(); leaks != "" {
			s.t.Errorf("sim: host %s has closed its loops, but still has:\n%s", h, leaks)
		}
	}
}

func misuse(call, rule string) { panic("sim: " + call + ": " + rule) }
