package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/simtest"
	"example.com/eddy/stream"
)

func TestSimulation(t *testing.T) {
	seeds := 100
	if testing.Short() {
		seeds = 5
	}
	sim.Run(t, sim.Config{Seeds: seeds, RandomNetwork: true}, func(t *testing.T, s *sim.Sim) {
		c := newCluster(t, s, newMemoryLog(), "alice", "bob")
		s.RunWithFaults(20*time.Second, sim.Faults{Crash: c.servers, Freeze: c.servers, Partition: c.servers, Exhaust: c.servers})
		c.finish()
	})
}

// A cluster is the three servers and their clients. The logs stand for disks, and so are made outside the hosts.
type cluster struct {
	t        testing.TB
	sim      *sim.Sim
	servers  []*sim.Host // the primary first
	logs     []entryLog
	clients  []*client
	stopping bool
}

func newCluster(t testing.TB, s *sim.Sim, primaryLog entryLog, clients ...string) *cluster {
	c := &cluster{t: t, sim: s, logs: []entryLog{primaryLog, newMemoryLog(), newMemoryLog()}}
	for i, name := range []string{"primary", "backup1", "backup2"} {
		c.servers = append(c.servers, s.AddHost(name, sim.HostConfig{}, func(loop *eddy.Loop) (err error) {
			if i == 0 {
				_, err = startPrimary(loop, ":7000", []string{"backup1:7000", "backup2:7000"}, c.logs[i], s.Logf)
			} else {
				_, err = startBackup(loop, ":7000", c.logs[i], s.Logf)
			}
			return err
		}))
	}
	for _, name := range clients {
		s.AddHost(name, sim.HostConfig{}, func(loop *eddy.Loop) error {
			cl := &client{cluster: c, name: name, loop: loop}
			c.clients = append(c.clients, cl)
			cl.send()
			return nil
		})
	}
	return c
}

// finish waits until every entry is acknowledged and copied, and checks the logs.
func (c *cluster) finish() {
	c.stopping = true
	c.sim.RunUntil(time.Minute, func() bool {
		return !slices.ContainsFunc(c.clients, func(cl *client) bool { return !cl.stopped }) &&
			!slices.ContainsFunc(c.logs, func(l entryLog) bool { return len(l.Entries()) != len(c.logs[0].Entries()) })
	})
	for i, log := range c.logs {
		for _, cl := range c.clients {
			got := slices.DeleteFunc(slices.Clone(log.Entries()), func(entry string) bool { return !strings.HasPrefix(entry, cl.name) })
			if !slices.Equal(got, cl.acknowledged) {
				c.t.Fatalf("%s has %v, but the acknowledged entries are %v", c.servers[i], got, cl.acknowledged)
			}
		}
		if !slices.Equal(log.Entries(), c.logs[0].Entries()) {
			c.t.Fatalf("%s has the entries in another order than the primary", c.servers[i])
		}
	}
}

// A client appends one entry after another. After a second without an answer it reconnects, and sends it again.
type client struct {
	*cluster
	name         string
	loop         *eddy.Loop
	acknowledged []string
	stopped      bool
}

func (c *client) send() {
	entry, answered := fmt.Sprint(c.name, "-", len(c.acknowledged)), false
	s, err := stream.Dial(context.Background(), c.loop, "tcp", "primary:7000", stream.DialConfig{Timeout: time.Second})
	assert.OK(c.t, err)
	c.sim.Logf("sends %s", entry)
	fmt.Fprintln(s, entry)
	s.SetTimeouts(stream.Timeouts{Read: time.Second})
	s.SetHandler(&stream.Handler{
		Data: peerLines.Data(func(s *stream.Stream, line []byte) {
			answered = true
			c.checkStored(entry, assert.Must(strconv.Atoi(string(line))))
			c.acknowledged = append(c.acknowledged, entry)
			s.Close()
		}),
		Timeout: giveUp,
		Closed: func(*stream.Stream, error) {
			if c.stopped = answered && c.stopping; !c.stopped {
				c.loop.After(300*time.Millisecond, c.send)
			}
		},
	})
}

func (c *client) checkStored(entry string, position int) {
	c.sim.Logf("is told that %s is at %d", entry, position)
	copies := 0
	for _, log := range c.logs {
		if entries := log.Entries(); position < len(entries) && entries[position] == entry {
			copies++
		}
	}
	if copies < 2 {
		c.t.Fatalf("%s is acknowledged at %d, where %d servers have it", entry, position, copies)
	}
}

// forgetfulLog gives the primary the bug that docs/simulation.md shows: it takes every retry for a new entry.
type forgetfulLog struct{ entryLog }

func (forgetfulLog) Find(string) (int, bool) { return 0, false }

func TestSimulationFindsTheDocumentedBug(t *testing.T) {
	t.Setenv("EDDY_SEED", "")
	var trace strings.Builder
	run := func(seed uint64, faults bool) (report string) {
		trace.Reset()
		return simtest.Failure(t, func(t testing.TB) {
			s := sim.New(t, sim.Config{Seed: seed, Trace: &trace})
			c := newCluster(t, s, forgetfulLog{newMemoryLog()}, "alice")
			if faults {
				s.RunWithFaults(5*time.Second, sim.Faults{Partition: c.servers})
			} else {
				s.RunFor(20 * time.Second)
			}
			c.finish()
		})
	}
	assert.Equal(t, "the report without faults", run(1, false), "")
	report := ""
	for seed := uint64(1); report == "" && seed <= 100; seed++ {
		report = run(seed, true)
	}

	manual := strings.ReplaceAll(string(assert.Must(os.ReadFile("../../docs/simulation.md"))), "\r\n", "\n")
	_, section, _ := strings.Cut(manual, "## Finding a bug")
	blocks := strings.Split(section, "```text\n")
	if len(blocks) < 3 {
		t.Fatalf("the manual lacks the report or the trace:\n%s\n%s", report, &trace)
	}
	for i, rest := range []string{report, trace.String()} {
		shown, _, _ := strings.Cut(blocks[1+i], "```")
		for line := range strings.Lines(shown) {
			var found bool
			if _, rest, found = strings.Cut(rest, strings.TrimSuffix(line, "...\n")); !found {
				t.Fatalf("the manual has the line\n%sbut the run gave:\n%s\n%s", line, report, &trace)
			}
		}
	}
}
