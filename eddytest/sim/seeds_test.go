package sim_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

func TestEnvironmentChoosesTheSeeds(t *testing.T) {
	seeds := func(seed, count string, config sim.Config) (names string) {
		t.Setenv("EDDY_SEED", seed)
		t.Setenv("EDDY_SEEDS", count)
		sim.Run(t, config, func(t *testing.T, _ *sim.Sim) { names += " " + filepath.Base(t.Name()) })
		return names
	}
	trace := filepath.Join(t.TempDir(), "trace")
	t.Setenv("EDDY_TRACE", trace)
	assert.Equal(t, "by the configuration", seeds("", "", sim.Config{Seed: 5, Seeds: 2}), " seed=5 seed=6")
	assert.Equal(t, "one", seeds("9", "", sim.Config{Seeds: 2}), " seed=9")
	assert.Equal(t, "a range", seeds("20", "2", sim.Config{}), " seed=20 seed=21")
	assert.Equal(t, "whether the trace is of the last", strings.HasPrefix(string(assert.Must(os.ReadFile(trace))), "   0.000000 -        seed 21,"), true)

	t.Setenv("EDDY_SEED", "one")
	failure(t, func(*sim.Sim) {}, `EDDY_SEED is "one", but must be a number`)
}

func TestOrderOfHostsDependsOnTheSeed(t *testing.T) {
	orders := map[string]bool{}
	sim.Run(t, sim.Config{Seeds: 40}, func(_ *testing.T, s *sim.Sim) {
		order := ""
		for _, name := range []string{"a", "b", "c"} {
			s.AddHost(name, sim.HostConfig{}, func(loop *eddy.Loop) error {
				loop.After(time.Second, func() { order += name })
				return nil
			})
		}
		s.RunFor(time.Second)
		orders[order] = true
	})
	assert.Equal(t, "how many orders there are", len(orders), 6)
}

func TestRandomFaultsAreAllRepaired(t *testing.T) {
	var trace strings.Builder
	p := newPair(t, sim.Config{Trace: &trace})
	server := []*sim.Host{p.server}
	p.takes(5*time.Minute, 5*time.Minute, func() {
		p.RunWithFaults(5*time.Minute, sim.Faults{Crash: server, Freeze: server, Partition: server, Skew: server, Exhaust: server})
	})
	for _, event := range []string{"crashes", "freezes", "partition between", "partition from client", "partition from server", "wall clock", "descriptors to 1"} {
		assert.Equal(t, "whether the trace has "+event, strings.Contains(trace.String(), event), true)
	}
	p.takes(0, 10*ms, func() { p.connect(stream.Config{}) })
	assert.Equal(t, "the skew", p.server.NewLoop().WallClock(), p.WallClock())
}

// A failing Run needs a process of its own.
func TestTwiceNamesTheFirstDifference(t *testing.T) {
	if os.Getenv("SIM_TEST_CHILD") != "" {
		runs := 0
		sim.Run(t, sim.Config{Seed: 7, Twice: true}, func(_ *testing.T, s *sim.Sim) {
			s.Logf("alike")
			runs++ // state that outlives a run
			s.Logf("run %d", max(runs, 3))
		})
		return
	}
	args := append(strings.Fields(os.Getenv("EDDY_TEST_EXEC")), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "SIM_TEST_CHILD=1", "EDDY_SEED=", "EDDY_SEEDS=")
	output, _ := cmd.CombinedOutput()
	report := strings.Join(strings.Fields(string(output)), " ")
	for _, want := range []string{
		"first at event 3:", "alike The first run went on with 0.000000 - run 3 and the second with 0.000000 - run 4",
		"EDDY_SEED=8 ", "-run '^TestTwiceNamesTheFirstDifference$'",
	} {
		if !strings.Contains(report, want) || strings.Contains(report, "seed=9") {
			t.Errorf("want %q, and no later seed, in:\n%s", want, output)
		}
	}
}
