//go:build eddydebug

package faulttest

import (
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/cryptotest"

	"example.com/eddy/eddytest"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/simtest"
	"example.com/eddy/internal/testing/testcert"
)

func TestRandomProgramsSurviveFaults(t *testing.T) {
	f := newFixture(t)
	sim.Run(t, sim.Config{Seeds: 500, RandomNetwork: true}, f.runAny)
	seeds := 0
	for _, name := range programNames {
		tally := f.tallies[name]
		seeds += tally.runs
		t.Logf("%s: %d seeds, %d unharmed, %d delivered everything; %d MB arrived", name, tally.runs, tally.unharmed, tally.delivered, tally.bytes>>20)
		if tally.runs >= 50 && tally.delivered < tally.runs/4 {
			t.Errorf("%s: too few programs deliver everything for the rest to prove much", name)
		}
	}
	if seeds >= 50_000 {
		f.checkEveryFaultInjected(t)
	}
}

func TestRelayEndsWhenBothHalvesOfASpliceFail(t *testing.T) {
	f := newFixture(t)
	for seed := uint64(1); !f.spliceFailedTwice; seed++ {
		passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := f.newRun(t, sim.New(t, sim.Config{Seed: seed}))
			r.fatalFaults = true
			r.runStreams(r.spliceRoute())
		})
		if !passed || seed == 1000 {
			t.Fatal("no seed has taken that course, and passed")
		}
	}
}

// EDDY_SEEDS=1000 makes this the full check.
func TestSeedsReplay(t *testing.T) {
	simtest.Repeats(t, sim.Config{Seeds: 100, RandomNetwork: true}, newFixture(t).runAny)
}

// A fixture is what all runs share.
type fixture struct {
	cert    *testcert.Cert
	text    []byte   // every write is a piece of it
	file    *os.File // holds text
	scratch []byte
	gzip    *gzip.Writer // made on first use

	tallies           map[string]tally // by program
	injected          map[injection]int
	spliceFailedTwice bool
}

type tally struct {
	runs, unharmed, delivered int
	bytes                     int64
}

// An injection is a failure, or with no errno a short count.
type injection struct {
	call  call
	errno syscall.Errno
}

func newFixture(t *testing.T) *fixture {
	eddytest.CheckLeaks(t)
	f := &fixture{text: make([]byte, 1<<20), scratch: make([]byte, 16<<20), tallies: make(map[string]tally), injected: make(map[injection]int)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(f.text)
	f.file = assert.Must(os.Create(filepath.Join(t.TempDir(), "text")))
	t.Cleanup(func() { f.file.Close() })
	assert.Must(f.file.Write(f.text))
	cryptotest.SetGlobalRandom(t, 0) // the length of a signature depends on its value
	f.cert = testcert.New()
	return f
}

var programNames = []string{"streams", "HTTP", "WebSocket"}

// runAny runs the program that the seed chooses.
func (f *fixture) runAny(t *testing.T, s *sim.Sim) {
	r := f.newRun(t, s)
	name, delivered := oneOf(r.random, "streams", "streams", "HTTP", "WebSocket"), false
	switch name {
	case "streams":
		delivered = r.runStreams(r.randomRoute())
	case "HTTP":
		delivered = r.runHTTP()
	default:
		delivered = r.runWebSocket()
	}
	tally := f.tallies[name]
	tally.runs++
	tally.bytes += r.arrived
	if r.mayFailBecause == "" {
		tally.unharmed++
	}
	if delivered {
		tally.delivered++
	}
	f.tallies[name] = tally
}

func (f *fixture) checkEveryFaultInjected(t *testing.T) {
	for call, can := range failures {
		for _, errno := range slices.Concat(can.transient, can.fatal) {
			if f.injected[injection{call, errno}] == 0 {
				t.Errorf("%s never failed with %q", call, errno)
			}
		}
	}
}
