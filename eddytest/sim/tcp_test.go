package sim_test

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestLatencyAndBandwidth(t *testing.T) {
	p := newPair(t, sim.Config{Link: sim.Link{Latency: 30 * ms}})
	c := p.dial("server:7", stream.DialConfig{})
	p.takes(60*ms, 60*ms, func() { c.Await("connected") })
	c.WriteString("x")
	p.takes(60*ms, 60*ms, func() { c.AwaitText("x") })

	p.SetLink(p.client, p.server, sim.Link{Bandwidth: 100_000})
	c.Forget()
	c.Write(streamtest.Noise(100_000))
	p.takes(time.Second, 1100*ms, func() { c.AwaitBytes(streamtest.Noise(100_000)) })
}

func TestBytesKeepTheirOrderOnABadLink(t *testing.T) {
	var trace strings.Builder
	p := newPair(t, sim.Config{Link: sim.Link{Jitter: 50 * ms, Loss: 0.1, Duplicate: 0.5, Split: 0.8}, Trace: &trace})
	c := p.connect(stream.Config{})
	c.Write(streamtest.Noise(100_000))
	c.CloseWrite()
	c.AwaitBytes(streamtest.Noise(100_000))
	c.AwaitClosed(nil)
	if c.Count("data") < 5 || !strings.Contains(trace.String(), "loses a segment") || strings.Contains(trace.String(), "write 100000") {
		t.Errorf("the link did no harm:\n%s", &trace)
	}
}

func TestBuffersAreBounded(t *testing.T) {
	p := newPair(t, sim.Config{})
	c := p.connect(stream.Config{})
	p.server.Freeze(time.Minute)
	c.Write(streamtest.Noise(1 << 20))
	p.Settle()
	assert.Equal(t, "what the two kernels hold", 1<<20-c.Buffered(), 2*128<<10-1) // the window still counts the first byte
	p.takes(59*time.Second, 61*time.Second, func() { c.AwaitBytes(streamtest.Noise(1 << 20)) })
}

func TestDialFailures(t *testing.T) {
	p := newPair(t, sim.Config{})
	patient := stream.DialConfig{Timeout: time.Hour}
	p.takes(2*ms, 2*ms, func() { p.dial("server:8", patient).AwaitClosed(syscall.ECONNREFUSED) })
	p.dial("[2001:db8::1]:7", patient).AwaitClosed(syscall.ENETUNREACH)
	p.server.SetSilent(7, true)
	for _, address := range []string{"server:7", "192.0.2.1:7"} {
		p.takes(127*time.Second, 128*time.Second, func() { p.dial(address, patient).AwaitClosed(syscall.ETIMEDOUT) })
	}
	c := p.dial("example.com:7", patient)
	c.Await("closed")
	if failed, ok := errors.AsType[*net.DNSError](c.Err); !ok || !failed.IsNotFound {
		t.Errorf("got error %v for a name that no host has", c.Err)
	}
}

func TestNamesAndAddresses(t *testing.T) {
	p := newPair(t, sim.Config{})
	v4, v6 := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")
	both := p.AddHost("Both.example", sim.HostConfig{Addrs: []netip.Addr{v6, v4}}, serveEcho)
	assert.Equal(t, "the addresses", p.server.Addr().String()+" "+p.client.Addr().String()+" "+both.Addr().String(), "10.0.0.1 10.0.0.2 2001:db8::1")
	c := p.dial("both.EXAMPLE.:7", stream.DialConfig{})
	c.Await("connected")
	assert.Equal(t, "the ends", c.LocalAddr().String()+" "+c.RemoteAddr().String(), "10.0.0.2:32768 192.0.2.1:7")

	own := pair{p.Sim, streamtest.NewRig(t, both.NewLoop()), both, both}
	for _, address := range []string{"localhost:7", "[::1]:7", "both.example:7"} {
		own.dial(address, stream.DialConfig{}).Await("connected")
	}
	for address, want := range map[string]error{":7": syscall.EADDRINUSE, "localhost:7": syscall.EADDRINUSE, "server:9": syscall.EADDRNOTAVAIL} {
		_, err := stream.Listen(own.Loop, "tcp", address, stream.ListenConfig{})
		assert.ErrorIs(t, err, want)
	}
	assert.Must(stream.Listen(own.Loop, "tcp", "127.0.0.1:http", stream.ListenConfig{}))
	p.dial("192.0.2.1:80", stream.DialConfig{}).AwaitClosed(syscall.ECONNREFUSED)
}

func TestFullBacklogMakesClientsRetry(t *testing.T) {
	p := newPair(t, sim.Config{})
	ln := assert.Must(stream.Listen(p.Loop, "tcp", ":80", stream.ListenConfig{Backlog: 1}))
	for range 2 {
		p.dial("localhost:80", stream.DialConfig{}).Await("connected")
	}
	p.Settle()
	third := p.dial("localhost:80", stream.DialConfig{})
	p.After(1500*ms, func() { ln.Serve(func(*stream.Stream) {}) })
	p.takes(3*time.Second, 3001*ms, func() { third.Await("connected") })
}

func TestDeferAcceptWaitsForBytesOrItsTime(t *testing.T) {
	p := newPair(t, sim.Config{})
	accepted := 0
	assert.Must(stream.Listen(p.Loop, "tcp", ":80", stream.ListenConfig{DeferAccept: 3 * time.Second})).Serve(func(*stream.Stream) { accepted++ })
	p.dial("localhost:80", stream.DialConfig{}).WriteString("x")
	p.takes(0, ms, func() { p.Until("the first", func() bool { return accepted == 1 }) })
	p.dial("localhost:80", stream.DialConfig{})
	p.takes(3*time.Second, 3001*ms, func() { p.Until("the second", func() bool { return accepted == 2 }) })
}

func TestLackOfDescriptors(t *testing.T) {
	p := newPair(t, sim.Config{})
	p.server.SetMaxDescriptors(2)
	first, second := p.connect(stream.Config{}), p.dial("server:7", stream.DialConfig{})
	second.WriteString("x")
	p.After(time.Second, first.Close)
	p.takes(time.Second, 1200*ms, func() { second.AwaitText("x") })
	p.client.SetMaxDescriptors(1)
	p.dial("server:7", stream.DialConfig{}).AwaitClosed(syscall.EMFILE)
}

func TestConnectionOutlivesAShortPartition(t *testing.T) {
	for name, cut := range map[string]func(p pair){
		"both ways": func(p pair) { p.Partition(p.client, p.server) },
		"out":       func(p pair) { p.PartitionOneWay(p.client, p.server) },
		"back":      func(p pair) { p.PartitionOneWay(p.server, p.client) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, sim.Config{})
			c := p.connect(stream.Config{})
			cut(p)
			c.Write(streamtest.Noise(500_000))
			p.After(10*time.Second, func() { p.Heal(p.server, p.client) })
			p.takes(12*time.Second, 13*time.Second, func() { c.AwaitBytes(streamtest.Noise(500_000)) }) // at the sixth retry
		})
	}
}

func TestLongPartitionTimesOut(t *testing.T) {
	p := newPair(t, sim.Config{})
	idle, sending := p.connect(stream.Config{KeepAlive: 10 * time.Second}), p.connect(stream.Config{})
	unprobed := p.connect(stream.Config{KeepAlive: -1})
	p.Partition(p.client, p.server)
	sending.WriteString("x")
	p.takes(99*time.Second, 100*time.Second, func() { idle.AwaitClosed(syscall.ETIMEDOUT) })     // nine probes
	p.takes(820*time.Second, 830*time.Second, func() { sending.AwaitClosed(syscall.ETIMEDOUT) }) // 925 s in all
	p.Heal(p.client, p.server)
	p.Settle()
	assert.Equal(t, "the events without keep-alive", unprobed.Events(), "")
	unprobed.WriteString("x")
	unprobed.AwaitClosed(syscall.ECONNRESET) // the server's own probes have failed
}

func TestCrashIsSilentUntilTheRestart(t *testing.T) {
	p := newPair(t, sim.Config{})
	idle, sending := p.connect(stream.Config{}), p.connect(stream.Config{})
	p.server.Crash()
	sending.WriteString("x")
	p.After(time.Second, p.server.Restart)
	p.takes(1400*ms, 1500*ms, func() { sending.AwaitClosed(syscall.ECONNRESET) })
	p.takes(13*time.Second, 14*time.Second, func() { idle.AwaitClosed(syscall.ECONNRESET) }) // at its first probe
	p.connect(stream.Config{})
}

func TestReusePortSpreadsClientsOverAGroup(t *testing.T) {
	p := newPair(t, sim.Config{})
	used := map[*eddy.Loop]int{}
	p.AddGroupHost("group", 3, sim.HostConfig{}, func(g *eddy.Group) error {
		srv, err := stream.ListenGroup(g, "tcp", ":7", stream.ServerConfig{Listen: stream.ListenConfig{ReusePort: true}})
		if err == nil {
			srv.Serve(func(s *stream.Stream) { used[s.Loop()]++ })
		}
		return err
	})
	for range 6 {
		p.dial("group:7", stream.DialConfig{}).Await("connected")
	}
	p.Settle()
	assert.Equal(t, "the loops in use", len(used), 3)
}
