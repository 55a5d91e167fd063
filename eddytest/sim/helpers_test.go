package sim_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/simtest"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

const ms = time.Millisecond

var echo = &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}

func serveEcho(loop *eddy.Loop) error {
	ln, err := stream.Listen(loop, "tcp", ":7", stream.ListenConfig{})
	if err == nil {
		ln.Serve(func(s *stream.Stream) { s.SetHandler(echo) })
	}
	return err
}

// A pair is an echo server, and a client whose loop the test runs.
type pair struct {
	*sim.Sim
	*streamtest.Rig
	server, client *sim.Host
}

func newPair(t *testing.T, config sim.Config) pair {
	s := sim.New(t, config)
	server, client := s.AddHost("server", sim.HostConfig{}, serveEcho), s.AddHost("client", sim.HostConfig{}, nil)
	return pair{s, streamtest.NewRig(t, client.NewLoop()), server, client}
}

func (p pair) dial(address string, config stream.DialConfig) *streamtest.End {
	return p.Watch(assert.Must(stream.Dial(context.Background(), p.Loop, "tcp", address, config)))
}

// connect returns an idle connection to the server.
func (p pair) connect(config stream.Config) *streamtest.End {
	c := p.dial("server:7", stream.DialConfig{Stream: config})
	c.WriteString(".")
	c.AwaitText(".")
	p.Settle()
	c.Forget()
	return c
}

// takes checks how much simulated time fn takes.
func (p pair) takes(low, high time.Duration, fn func()) {
	p.T.Helper()
	start := p.Elapsed()
	fn()
	if took := p.Elapsed() - start; took < low || took > high {
		p.T.Errorf("it took %v, want %v to %v", took, low, high)
	}
}

// failure runs a test that is meant to fail, and checks that what it reports has each of the texts.
func failure(t *testing.T, test func(s *sim.Sim), texts ...string) {
	t.Helper()
	report := simtest.Failure(t, func(t testing.TB) { test(sim.New(t, sim.Config{})) })
	for _, text := range texts {
		if !strings.Contains(report, text) {
			t.Errorf("the report lacks %q:\n%s", text, report)
		}
	}
}
