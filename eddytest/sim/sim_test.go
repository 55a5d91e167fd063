package sim_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/simtest"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/packet"
	"example.com/eddy/process"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
	"example.com/eddy/web"
)

// ticker adds a host that notes the time every second.
func ticker(s *sim.Sim, ticks *[]time.Duration) *sim.Host {
	return s.AddHost("ticker", sim.HostConfig{}, func(loop *eddy.Loop) error {
		loop.Every(time.Second, func() { *ticks = append(*ticks, s.Elapsed()/time.Second) })
		return nil
	})
}

func TestTimeFreezesAndRestarts(t *testing.T) {
	s := sim.New(t, sim.Config{})
	var ticks []time.Duration
	h := ticker(s, &ticks)
	s.RunFor(2 * time.Second)
	h.Freeze(5 * time.Second)
	s.RunFor(6 * time.Second)
	h.Crash()
	s.RunFor(12 * time.Second)
	h.Restart()
	s.RunUntil(time.Second, func() bool { return len(ticks) == 5 })
	if !slices.Equal(ticks, []time.Duration{1, 2, 7, 8, 21}) {
		t.Errorf("the ticks came at %d seconds", ticks)
	}
}

func TestEachHostHasItsWallClock(t *testing.T) {
	p := newPair(t, sim.Config{})
	other := p.server.NewLoop()
	p.RunFor(time.Hour)
	p.client.StepWall(-time.Minute)
	assert.Equal(t, "the server's clock", other.WallClock(), time.Date(2000, time.January, 1, 1, 0, 0, 0, time.UTC))
	assert.Equal(t, "the skew", p.WallClock().Sub(other.WallClock()), -time.Minute)
	assert.Equal(t, "the monotonic skew", p.Clock().Sub(other.Clock()), 0)
}

func TestPeriodicFollowsAStepOfTheWallClock(t *testing.T) {
	s, fired := sim.New(t, sim.Config{}), false
	h := s.AddHost("host", sim.HostConfig{}, func(loop *eddy.Loop) error {
		noon := new(eddy.Periodic)
		noon.Init(loop, func(error) { fired = true })
		noon.Start(eddy.Schedule{At: loop.WallClock().Add(12 * time.Hour)})
		return nil
	})
	h.StepWall(12*time.Hour - ms)
	s.RunUntil(ms, func() bool { return fired })
}

func TestStartMayRunItsGroupToTheEnd(t *testing.T) {
	p := newPair(t, sim.Config{})
	p.AddGroupHost("group", 2, sim.HostConfig{}, func(g *eddy.Group) error {
		g.Loops()[1].After(time.Second, g.Stop)
		return errors.Join(serveEcho(g.Loops()[0]), g.Run(t.Context()))
	})
	assert.Equal(t, "whether it refuses at first", p.refused("group:7"), false)
	p.RunFor(time.Second)
	assert.Equal(t, "whether it refuses afterwards", p.refused("group:7"), true)
}

func TestCrashRunsNoMoreCallbacksButStoppingDoes(t *testing.T) {
	s := sim.New(t, sim.Config{})
	var events []string
	var h *sim.Host
	var stop func()
	h = s.AddHost("host", sim.HostConfig{}, func(loop *eddy.Loop) error {
		cleanup := new(eddy.Cleanup)
		cleanup.Init(loop, func() { events = append(events, "cleanup") })
		cleanup.Start()
		loop.After(time.Second, func() { h.Crash() })
		loop.After(time.Second, func() { events = append(events, "timer") })
		stop = loop.Remote().Stop
		return nil
	})
	s.RunFor(time.Minute)
	h.Restart()
	assert.Equal(t, "the callbacks so far", len(events), 0)
	stop()
	s.RunFor(time.Minute)
	assert.Equal(t, "whether only the cleanup ran", slices.Equal(events, []string{"cleanup"}), true)
}

func TestTimeWaitsForJobsButNotForThoseThatWait(t *testing.T) {
	p := newPair(t, sim.Config{})
	c, pool := p.connect(stream.Config{}), assert.Must(eddy.NewPool(eddy.PoolConfig{}))
	run := func(work func() error) (result error) {
		done := false
		assert.OK(t, eddy.Submit(t.Context(), p.Loop, pool, func(context.Context) (int, error) { return 0, work() }, func(_ int, err error) { result, done = err, true }))
		p.Until("the job", func() bool { return done })
		return result
	}
	p.takes(0, 0, func() { assert.OK(t, run(func() error { time.Sleep(ms); return nil })) })
	p.takes(time.Hour, time.Hour, func() { assert.OK(t, run(func() error { p.RunFor(time.Hour); return nil })) })

	p.server.Freeze(time.Hour)
	c.Write(streamtest.Noise(1 << 20))
	remote := c.Remote()
	ctx, cancel := p.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	p.takes(time.Minute, time.Minute, func() {
		assert.ErrorIs(t, run(func() error { _, err := remote.WriteContext(ctx, []byte("x")); return err }), context.DeadlineExceeded)
	})
}

func TestJobsTakeTurnsAtAReply(t *testing.T) {
	p := newPair(t, sim.Config{})
	pool, piece := assert.Must(eddy.NewPool(eddy.PoolConfig{})), streamtest.Noise(1<<20)
	assert.Must(web.Listen(p.Loop, "tcp", ":80", func(w web.Writer, _ web.Request) {
		w.Start(200, 2<<20)
		remote := w.Remote()
		for range 2 {
			assert.OK(t, eddy.Submit(t.Context(), p.Loop, pool, func(context.Context) (int, error) { return remote.Write(piece) }, func(int, error) {}))
		}
	}, web.Config{}))
	c := p.dial("localhost:80", stream.DialConfig{})
	c.WriteString("GET / HTTP/1.0\r\n\r\n")
	p.Until("the body", func() bool { return len(c.Got) > 2<<20 })
}

func TestOnlyTheTestMayUseAnotherLoop(t *testing.T) {
	s := sim.New(t, sim.Config{})
	s.AddHost("server", sim.HostConfig{}, serveEcho)
	var client *eddy.Loop
	s.AddHost("client", sim.HostConfig{}, func(loop *eddy.Loop) error { client = loop; return nil })
	start := client.Now()
	s.RunFor(time.Hour)
	c := streamtest.NewRig(t, client).Watch(assert.Must(stream.Dial(t.Context(), client, "tcp", "server:7", stream.DialConfig{})))
	s.RunFor(time.Second)
	c.WriteString("x")
	s.RunUntil(time.Second, func() bool { return c.Buffered() == 0 && len(c.Got) == 1 })
	assert.Equal(t, "the loop's time", client.Now().Sub(start), time.Hour+time.Second+2*ms)

	s.AddHost("other", sim.HostConfig{}, func(*eddy.Loop) error {
		assert.Panics(t, "another goroutine", func() { c.WriteString("y") })
		return nil
	})
}

func TestTheTestCanWaitForLoops(t *testing.T) {
	p := newPair(t, sim.Config{})
	var srv *stream.Server
	var remote *eddy.Remote
	p.AddGroupHost("group", 2, sim.HostConfig{}, func(g *eddy.Group) (err error) {
		remote = g.Loops()[1].Remote()
		if srv, err = stream.ListenGroup(g, "tcp", ":7", stream.ServerConfig{}); err == nil {
			srv.Serve(func(s *stream.Stream) { s.SetHandler(echo) })
		}
		return err
	})
	called := false
	assert.OK(t, remote.Call(t.Context(), func() { called = true }))
	assert.Equal(t, "whether the function ran", called, true)
	assert.OK(t, srv.Shutdown(t.Context()))
	assert.Equal(t, "whether dialing fails", p.refused("group:7"), true)
}

func (p pair) refused(address string) bool {
	c := p.dial(address, stream.DialConfig{})
	p.Until("the dial", func() bool { return c.Events() != "" })
	return c.Count("connected") == 0
}

func TestFailuresAreExplained(t *testing.T) {
	never := func() bool { return false }
	host := func(s *sim.Sim, start func(*eddy.Loop)) {
		s.AddHost("host", sim.HostConfig{}, func(loop *eddy.Loop) error { start(loop); return nil })
	}
	failure(t, func(s *sim.Sim) {
		s.AddHost("server", sim.HostConfig{}, serveEcho)
		s.AddHost("down", sim.HostConfig{}, nil).Crash()
		s.AddGroupHost("group", 2, sim.HostConfig{}, func(g *eddy.Group) error { g.Loops()[1].Hold(); return nil })
		host(s, func(loop *eddy.Loop) {
			assert.Must(stream.Dial(t.Context(), loop, "tcp", "server:7", stream.DialConfig{})).SetHandler(echo)
		})
		s.RunUntil(time.Hour, never)
	}, "deadlock", "server waits for:\n    tcp 7 for Read\n    tcp 7-host:32768 for Read\n", "down has crashed", "group waits for:\n    hold: ",
		"host waits for:\n    tcp 32768-server:7 for Read", "seed 1 failed at 3ms", "EDDY_SEED=1 ", "-run '^TestFailuresAreExplained$' example.com/eddy/eddytest/sim")
	failure(t, func(s *sim.Sim) {
		ticker(s, new([]time.Duration))
		s.RunUntil(1500*ms, never)
	}, "does not hold after 1.5s", "timer due in 500ms")
	failure(t, func(s *sim.Sim) {
		s.AddHost("host", sim.HostConfig{}, func(*eddy.Loop) error { return errors.New("no good") })
	}, "host host: no good")
	failure(t, func(s *sim.Sim) {
		host(s, func(loop *eddy.Loop) { loop.After(time.Second, func() { panic("boom") }) })
		s.RunFor(time.Hour)
	}, "panic: boom", "sim_test.go", "failed at 1s")
	failure(t, func(s *sim.Sim) {
		var remote *eddy.Remote
		host(s, func(loop *eddy.Loop) { remote = loop.Remote() })
		posted := make(chan error)
		go func() { posted <- remote.Post(func() {}) }()
		assert.OK(t, <-posted)
		s.RunFor(time.Hour)
	}, "a goroutine that the simulation does not run")
	if testing.Short() {
		return
	}
	failure(t, func(s *sim.Sim) {
		host(s, func(loop *eddy.Loop) {
			idle := new(eddy.Idle)
			idle.Init(loop, func() {})
			idle.Start()
		})
		s.RunFor(time.Second)
	}, "never idle", "host waits for:\n    idle")
}

func TestFatalInACallbackEndsTheTest(t *testing.T) {
	report := simtest.Failure(t, func(t testing.TB) {
		s := sim.New(t, sim.Config{})
		s.AddGroupHost("host", 2, sim.HostConfig{}, func(g *eddy.Group) error {
			g.Loops()[0].After(time.Second, func() { t.Fatal("enough") })
			return nil
		})
		s.RunFor(time.Hour)
		t.Error("it went on")
	})
	if !strings.HasPrefix(report, "enough\nseed 1 failed at 1s") {
		t.Errorf("the report is:\n%s", report)
	}
}

func TestWhatCannotBeSimulatedFails(t *testing.T) {
	p := newPair(t, sim.Config{})
	unsupported := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "cannot be simulated") {
			t.Errorf("%s: got error %v", what, err)
		}
	}
	var signal eddy.Signal
	var child eddy.Child
	var stat eddy.Stat
	var io eddy.IO
	signal.Init(p.Loop, func(os.Signal) {})
	self := assert.Must(os.FindProcess(os.Getpid()))
	defer func() { _ = self.Release() }()
	child.Init(p.Loop, func(eddy.ChildStatus) {})
	stat.Init(p.Loop, func(_, _ eddy.FileState) {})
	io.Init(p.Loop, func(eddy.Events) {})
	unsupported("a signal", signal.Start(os.Interrupt))
	unsupported("a child", child.Start(self))
	unsupported("a path", stat.Start(t.TempDir(), time.Second))
	unsupported("a real descriptor", io.Start(0, eddy.Read))
	var embed eddy.Embed
	embed.Init(p.Loop, func() {})
	assert.ErrorIs(t, embed.Start(p.client.NewLoop()), errors.ErrUnsupported)
	_, err := process.Start(t.Context(), p.Loop, exec.Command(os.Args[0]), process.Config{}, func(eddy.ChildStatus, error) {})
	unsupported("a process", err)
	_, err = netconn.New(p.connect(stream.Config{}).Stream)
	unsupported("netconn", err)
	_, err = netconn.NewListener(assert.Must(stream.ListenLoop(p.Loop, "tcp", ":0", stream.ServerConfig{}))).Accept()
	unsupported("netconn's listener", err)

	outside := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer outside.Close()
	_, err = stream.AdoptListener(p.Loop, outside, stream.ListenConfig{})
	unsupported("an adopted listener", err)
	assert.Equal(t, "whether a real listener is out of reach", p.refused(outside.Addr().String()), true)

	_, err = packet.Listen(p.Loop, "unixgram", "name", packet.Config{})
	unsupported("Unix datagrams", err)
	socket := assert.Must(packet.Listen(p.Loop, "udp4", ":0", packet.Config{}))
	unsupported("multicast", socket.JoinGroup(nil, netip.MustParseAddr("239.0.0.1")))
	_, err = socket.File()
	unsupported("an exported socket", err)

	var panicked *eddy.PanicError
	assert.Must(web.Listen(p.Loop, "tcp", ":80", web.Mount(http.NotFoundHandler()), web.Config{OnPanic: func(p *eddy.PanicError) { panicked = p }}))
	p.dial("localhost:80", stream.DialConfig{}).WriteString("GET / HTTP/1.0\r\n\r\n")
	p.Until("the mounted handler", func() bool { return panicked != nil })
	assert.Equal(t, "whether the panic says why", strings.Contains(panicked.Error(), "cannot be simulated"), true)
}

func TestMisuse(t *testing.T) {
	p := newPair(t, sim.Config{})
	for _, name := range []string{"", "localhost", "10.0.0.9", "a:1", "a b"} {
		assert.Panics(t, "cannot be a host's name", func() { p.AddHost(name, sim.HostConfig{}, nil) })
	}
	assert.Panics(t, "already", func() { p.AddHost("SERVER", sim.HostConfig{}, nil) })
	assert.Panics(t, "is taken", func() { p.AddHost("new", sim.HostConfig{Addrs: []netip.Addr{p.server.Addr()}}, nil) })
	assert.Panics(t, "two different hosts", func() { p.Partition(p.server, p.server) })
	assert.Panics(t, "no chance above 1", func() { p.SetLink(p.server, p.client, sim.Link{Loss: 5}) })
	assert.Panics(t, "must not be negative", func() { p.RunFor(-1) })
	assert.Panics(t, "those of this simulation", func() { p.RunWithFaults(time.Second, sim.Faults{Crash: []*sim.Host{nil}}) })
}
