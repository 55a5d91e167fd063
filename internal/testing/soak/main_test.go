package main

import (
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/wine"
)

func TestMain(m *testing.M) {
	emulator = strings.Fields(os.Getenv("EDDY_TEST_EXEC"))
	fillText()
	proctest.Main(m, main)
}

func TestShortRunPassesWithEveryKindOfClient(t *testing.T) {
	t.Parallel()
	if wine.Running {
		t.Skip("Wine shows a reset as end of file")
	}
	out, err := proctest.Command(t, "-for", "1s", "-conns", "40", "-loops", "2").CombinedOutput()
	const some = `[1-9]\d*`
	want := `passed: ` + some + ` bytes checked on ` + some + ` connections: ` + some + ` with TLS, ` + some + ` slow readers, ` + some + ` resets\n$`
	if err != nil || !regexp.MustCompile(want).Match(out) {
		t.Errorf("got %v and:\n%s", err, out)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	proctest.Refuses(t, 2, "must be positive", "-conns", "0")
	proctest.Refuses(t, 2, "only flags", "10m")
}

func TestClientsFindFaultyServers(t *testing.T) {
	eddytest.CheckLeaks(t)
	for name, c := range map[string]struct {
		serve    func(net.Conn)
		patience time.Duration
		want     string
	}{
		"other bytes": {func(c net.Conn) { _, _ = io.Copy(inverter{c}, c) }, time.Minute, "wrong byte: among"},
		"extra byte":  {func(c net.Conn) { _, _ = io.Copy(c, io.MultiReader(c, strings.NewReader("!"))) }, time.Minute, "wrong byte: 1 more"},
		"silence":     {func(c net.Conn) { _, _ = io.Copy(io.Discard, c); <-t.Context().Done() }, 100 * time.Millisecond, "stall: "},
	} {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := ln.Accept(); err == nil {
				c.serve(conn)
				conn.Close()
			}
		}()
		clients := newEchoClients(options{conns: 1, rate: 5000, patience: c.patience}, addresses{Plain: ln.Addr().String()}, nil)
		clients.dialled.Store(1) // the next is a plain one
		if err := clients.runConn(t.Context(), func() {}); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		ln.Close()
	}
}

type inverter struct{ w io.Writer }

func (v inverter) Write(p []byte) (int, error) {
	other := make([]byte, len(p))
	for i, b := range p {
		other[i] = ^b
	}
	return v.w.Write(other)
}

func TestGrowthIsToldFromWarmingUpAndBursts(t *testing.T) {
	for name, c := range map[string]struct {
		at    func(i int) sample
		grows bool
	}{
		"warming up":  {func(i int) sample { return sample{Heap: min(i, 6) * 10 << 20} }, false},
		"bursts":      {func(i int) sample { return sample{Goroutines: i / 19 * 500} }, false},
		"heap":        {func(i int) sample { return sample{Heap: i * 4 << 20} }, true},
		"memory":      {func(i int) sample { return sample{Memory: i * 50 << 20} }, true},
		"descriptors": {func(i int) sample { return sample{Descriptors: 10000 + 50*i} }, true},
		"goroutines":  {func(i int) sample { return sample{Goroutines: 20 * i} }, true},
	} {
		var samples []sample
		for i := range 20 {
			samples = append(samples, c.at(i))
		}
		if err := checkGrowth(samples); (err != nil) != c.grows {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWhatOutlastsTheClientsIsALeak(t *testing.T) {
	for _, after := range []sample{{Open: 1}, {Descriptors: 1}, {Descriptors: 3, Pipes: 3}, {Goroutines: 1}, {Heap: keptHeap + 1}} {
		if checkReturn(sample{}, after, 1) == nil {
			t.Errorf("%+v passed", after)
		}
	}
}
