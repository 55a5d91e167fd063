//go:build eddydebug && linux

package faulttest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 500, "how many seeds to run")
	trace     = flag.Bool("steps", false, "print each step, callback and system call")
)

func TestRandomProgramsSurviveFaults(t *testing.T) {
	s := newFixture(t)
	var failed, unharmed, delivered, bytes uint64
	for seed := *firstSeed; seed-*firstSeed < *seeds && failed < 10; seed++ {
		r := s.run(t, seed, *trace)
		if *trace {
			t.Logf("seed %d:\n%s", seed, strings.Join(r.trace, "\n"))
		}
		if r.failure != nil {
			failed++
			t.Errorf("seed %d, over %v: %v\n%s", seed, r.route, r.failure, replay(seed))
		}
		if r.mayFailBecause == "" {
			unharmed++
		}
		if r.delivered() {
			delivered++
		}
		bytes += uint64(r.ends[0].got + r.ends[1].got)
	}
	t.Logf("%d seeds: %d unharmed, %d delivered everything both ways; %d MB arrived, %d ms spent waiting for TCP",
		*seeds, unharmed, delivered, bytes>>20, s.sleeps)
	if *seeds >= 500 && failed == 0 && delivered < *seeds/4 {
		t.Error("too few programs deliver everything for the rest to prove much")
	}
	if *seeds >= 50000 && failed == 0 {
		s.checkEveryFaultInjected(t)
	}
}

func TestRelayEndsWhenBothHalvesOfASpliceFail(t *testing.T) {
	s := newFixture(t)
	for seed := range uint64(10_000) { // about one in a thousand takes that course
		r := s.run(t, seed, true)
		if r.failure != nil {
			t.Fatalf("seed %d failed with %v\n%s", seed, r.failure, replay(seed))
		}
		if slices.ContainsFunc(r.trace, func(line string) bool { return strings.Contains(line, "the relay is done: splice: read:") }) {
			return
		}
	}
	t.Error("no seed takes that course")
}

func TestSeedsReplay(t *testing.T) {
	s := newFixture(t)
	var overTCP, strayed int
	for seed := range uint64(100) {
		first, second := s.run(t, seed, true), s.run(t, seed, true)
		same := slices.Equal(first.trace, second.trace)
		if first.uses("tcp") {
			if overTCP++; !same {
				strayed++
			}
		} else if !same {
			t.Errorf("seed %d took two courses\n%s", seed, replay(seed))
		}
	}
	if t.Logf("%d of %d seeds over TCP took two courses", strayed, overTCP); strayed > overTCP/4 {
		t.Fail()
	}
}

func replay(seed uint64) string {
	command := fmt.Sprintf("go test -tags eddydebug ./internal/testing/faulttest -run Programs -v -steps -seeds 1 -seed %d", seed)
	if name := os.Getenv("EDDY_BACKEND"); name != "" {
		command = fmt.Sprintf("EDDY_BACKEND=%q %s", name, command)
	}
	return "replay: " + command
}

// A fixture is what all runs share.
type fixture struct {
	listeners map[string][2]net.Listener // for each hop; new ones for each run would use up the ports
	cert      *testcert.Cert
	text      []byte   // every write is a piece of it
	file      *os.File // holds text
	scratch   []byte

	injected map[injection]int
	sleeps   int
}

// An injection is a failure, or with no errno a short count.
type injection struct {
	call  call
	errno syscall.Errno
}

func newFixture(t *testing.T) *fixture {
	eddytest.CheckLeaks(t)
	procs := runtime.GOMAXPROCS(1) // so that two handshakes answer in a fixed order
	t.Cleanup(func() { runtime.GOMAXPROCS(procs) })
	s := &fixture{text: make([]byte, 1<<20), scratch: make([]byte, 16<<20), injected: make(map[injection]int)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.text)
	dir := t.TempDir()
	s.file = assert.Must(os.Create(filepath.Join(dir, "text")))
	t.Cleanup(func() { s.file.Close() })
	assert.Must(s.file.Write(s.text))
	listen := func(network, address string) net.Listener {
		config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { _ = fixFlowControl(int(fd)) })
		}}
		config.SetMultipathTCP(false)
		ln := assert.Must(config.Listen(context.Background(), network, address))
		t.Cleanup(func() { ln.Close() })
		return ln
	}
	s.listeners = map[string][2]net.Listener{
		"tcp":  {listen("tcp", "127.0.0.1:0"), listen("tcp", "127.0.0.1:0")},
		"unix": {listen("unix", filepath.Join(dir, "0")), listen("unix", filepath.Join(dir, "1"))},
	}
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, 0) // the length of a signature depends on its value
		s.cert = testcert.New()
	})
	return s
}

// run runs a seed in a bubble, which panics if a goroutine is left in it.
func (s *fixture) run(t *testing.T, seed uint64, tracing bool) (r *run) {
	defer func() {
		if value := recover(); value != nil {
			r.failf("%v", value)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed)
		r = s.runProgram(seed, tracing)
	})
	return r
}

// emptyBacklogs gets rid of connections that a run did not accept.
func (s *fixture) emptyBacklogs() {
	for _, pair := range s.listeners {
		for _, ln := range pair {
			_ = assert.Must(ln.(syscall.Conn).SyscallConn()).Control(func(listener uintptr) {
				for fd, _, err := unix.Accept(int(listener)); err == nil; fd, _, err = unix.Accept(int(listener)) {
					_ = unix.Close(fd)
				}
			})
		}
	}
}

func (s *fixture) checkEveryFaultInjected(t *testing.T) {
	for call, can := range failures {
		for _, errno := range slices.Concat(can.transient, can.fatal) {
			if s.injected[injection{call, errno}] == 0 {
				t.Errorf("%s never failed with %q", call, errno)
			}
		}
	}
}
