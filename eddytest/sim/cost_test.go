package sim_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

var message = make([]byte, 64)

// BenchmarkMessages has messages go back and forth between two hosts. An operation is one message, one way.
func BenchmarkMessages(b *testing.B) {
	for _, conns := range []int{1, 100} {
		b.Run(fmt.Sprint(conns, " connections"), func(b *testing.B) {
			s, messages := sim.New(b, sim.Config{}), 0
			s.AddHost("server", sim.HostConfig{}, serveEcho)
			handler := &stream.Handler{Data: func(c *stream.Stream, in stream.Input) {
				messages += 2
				in.Forward(c, in.Len())
			}}
			s.AddHost("client", sim.HostConfig{}, func(loop *eddy.Loop) error {
				for range conns {
					c := assert.Must(stream.Dial(context.Background(), loop, "tcp", "server:7", stream.DialConfig{}))
					c.SetHandler(handler)
					c.Write(message)
				}
				return nil
			})
			b.ResetTimer()
			s.RunUntil(1000*time.Hour, func() bool { return messages >= b.N })
			b.ReportMetric(float64(messages)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}

// BenchmarkHeartbeatHour runs three hosts for an hour. Each sends to both others every 100 ms, and they answer.
func BenchmarkHeartbeatHour(b *testing.B) {
	for b.Loop() {
		s, answered, names := sim.New(b, sim.Config{Link: sim.Link{Jitter: ms}}), 0, []string{"a", "b", "c"}
		handler := &stream.Handler{Data: func(_ *stream.Stream, in stream.Input) {
			answered += in.Len() / len(message)
			in.Discard(in.Len())
		}}
		for i, name := range names {
			s.AddHost(name, sim.HostConfig{}, func(loop *eddy.Loop) error {
				for _, peer := range []string{names[(i+1)%3], names[(i+2)%3]} {
					c := assert.Must(stream.Dial(context.Background(), loop, "tcp", peer+":7", stream.DialConfig{}))
					c.SetHandler(handler)
					loop.Every(100*ms, func() { c.Write(message) })
				}
				return serveEcho(loop)
			})
		}
		s.RunFor(time.Hour + 50*ms)
		assert.Equal(b, "the heartbeats", answered, 6*36_000)
	}
}

// BenchmarkConnections holds connections to one loop, and has each in turn, in random order, carry a message and its
// echo. That is an operation. The bytes are those of both ends, with their streams and their simulated sockets.
func BenchmarkConnections(b *testing.B) {
	for _, conns := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(conns), func(b *testing.B) {
			const batch, perAddr = 1000, 25_000 // within the backlog, and within the range of ports
			before, s, events := assert.LiveHeap(), sim.New(b, sim.Config{}), 0
			var addrs []netip.Addr
			for i := range conns / perAddr {
				addrs = append(addrs, netip.AddrFrom4([4]byte{192, 0, 2, byte(1 + i)}))
			}
			s.AddHost("server", sim.HostConfig{Addrs: addrs}, serveEcho)
			loop := s.AddHost("client", sim.HostConfig{}, nil).NewLoop()
			runUntil := func(n int) {
				for events < n {
					assert.OK(b, loop.RunOnce(context.Background()))
				}
			}
			handler := &stream.Handler{
				Connected: func(*stream.Stream) { events++ },
				Data: func(_ *stream.Stream, in stream.Input) {
					events++
					in.Discard(in.Len())
				},
			}
			streams := make([]*stream.Stream, conns)
			for i := range streams {
				streams[i] = assert.Must(stream.Dial(context.Background(), loop, "tcp", addrs[i/perAddr].String()+":7", stream.DialConfig{}))
				if streams[i].SetHandler(handler); i%batch == batch-1 {
					runUntil(i + 1)
				}
			}
			s.RunFor(time.Second)
			bytes := float64(assert.LiveHeap()-before) / float64(conns)
			s.Rand().Shuffle(conns, func(i, j int) { streams[i], streams[j] = streams[j], streams[i] })
			for i := 0; b.Loop(); i++ {
				if streams[i%conns].Write(message); i%batch == batch-1 {
					runUntil(conns + i + 1)
				}
			}
			b.ReportMetric(bytes, "B/connection")
		})
	}
}
