package sim

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
)

// Run calls test with a new simulation for each of [Config.Seeds] seeds, each in a subtest, and stops at the first
// that fails. The test cannot be parallel: see [New].
func Run(t *testing.T, config Config, test func(t *testing.T, s *Sim)) {
	t.Helper()
	config, name := config.complete(t), t.Name()
	for range config.Seeds {
		var first, second strings.Builder
		attempt := func(suffix string, trace io.Writer, check func(*testing.T)) bool {
			return t.Run(fmt.Sprintf("seed=%d%s", config.Seed, suffix), func(t *testing.T) {
				config := config
				if config.Twice {
					config.Trace = bothWriters(config.Trace, trace)
				}
				returned := false
				defer func() {
					if !returned && !t.Skipped() { // a panic would fail it only after the cleanups, which name the seed
						t.Fail()
					}
				}()
				test(t, newSim(t, name, config))
				returned = true
				check(t)
			})
		}
		passed := attempt("", &first, func(*testing.T) {})
		if passed && config.Twice {
			passed = attempt(",again", &second, func(t *testing.T) {
				if difference := firstDifference(first.String(), second.String()); difference != "" {
					t.Errorf("sim: two runs of one seed differ, %s", difference)
				}
			})
		}
		if !passed {
			return
		}
		config.Seed++
	}
}

// complete applies the defaults and the environment.
func (c Config) complete(t testing.TB) Config {
	t.Helper()
	if c.Seeds < 0 {
		misuse("Config.Seeds", "it must not be negative")
	}
	c.Seed, c.Seeds = cmp.Or(c.Seed, 1), cmp.Or(c.Seeds, 100)
	if seed := positiveVariable(t, "EDDY_SEED", 64); seed > 0 {
		c.Seed, c.Seeds = seed, 1
	}
	c.Seeds = cmp.Or(int(positiveVariable(t, "EDDY_SEEDS", 31)), c.Seeds)
	return c
}

// positiveVariable returns zero for an environment variable that is not set.
func positiveVariable(t testing.TB, name string, bits int) uint64 {
	t.Helper()
	text := strings.TrimSpace(os.Getenv(name))
	n, err := strconv.ParseUint(text, 10, bits)
	if text != "" && (err != nil || n == 0) {
		t.Fatalf("sim: %s is %q, but must be a number from 1 to %d", name, text, ^uint64(0)>>(64-bits))
	}
	return n
}

// firstDifference describes where two traces part, or returns "" if they are equal.
func firstDifference(first, second string) string {
	if first == second {
		return ""
	}
	a, b := strings.Split(first, "\n"), strings.Split(second, "\n") // each ends with an empty line
	i := 0
	for a[i] == b[i] && i < min(len(a), len(b))-1 {
		i++
	}
	const end = "(the end)"
	return fmt.Sprintf("first at event %d:\n%s\nThe first run went on with\n%s\nand the second with\n%s",
		i+1, strings.Join(a[max(i-5, 0):i], "\n"), cmp.Or(a[i], end), cmp.Or(b[i], end))
}

func replayCommand(testName string, seed uint64) string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(testName), "/", "$/^") + "$"
	selection, pkg := "-run", "."
	if strings.HasPrefix(testName, "Benchmark") {
		selection = "-run '^$' -bench"
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		pkg = cmp.Or(strings.TrimSuffix(info.Path, ".test"), pkg)
		for _, setting := range info.Settings {
			if setting.Key == "-tags" {
				selection = "-tags " + setting.Value + " " + selection
			}
		}
	}
	return fmt.Sprintf("EDDY_SEED=%d EDDY_TRACE=$PWD/trace.txt go test %s '%s' %s", seed, selection, strings.ReplaceAll(pattern, "'", "."), pkg)
}
