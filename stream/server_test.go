package stream_test

import (
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// spread connects so many clients, and returns how many each loop got.
func (f *farm) spread(clients int) map[*eddy.Loop]int {
	loops := make(chan *eddy.Loop, clients)
	f.Serve(func(s *stream.Stream) {
		s.Loop().AssertOwner("the function given to Serve")
		s.SetHandler(&stream.Handler{Data: farmEcho})
		loops <- s.Loop()
	})
	counts := make(map[*eddy.Loop]int)
	for range clients {
		conn := f.dial()
		f.ping(conn)
		conn.Close()
		counts[<-loops]++
	}
	return counts
}

// sharePorts asks for port reuse, in a test that needs the kernel to spread connections.
func sharePorts(t *testing.T) stream.ListenConfig {
	if runtime.GOOS != "linux" {
		t.Skip("the kernel does not balance SO_REUSEPORT")
	}
	return stream.ListenConfig{ReusePort: true}
}

// bothSpreads runs a test with hand-off and with port reuse.
func bothSpreads(t *testing.T, test func(*testing.T, stream.ListenConfig)) {
	t.Run("hand-off", func(t *testing.T) { test(t, stream.ListenConfig{}) })
	t.Run("port reuse", func(t *testing.T) { test(t, sharePorts(t)) })
}

func TestServerDealsConnectionsOutEvenly(t *testing.T) {
	f := newFarm(t, 4, stream.ServerConfig{})
	counts := f.spread(40)
	for _, loop := range f.loops {
		assert.Equal(t, "a loop's share", counts[loop], 10)
	}
}

func TestServerSpreadsConnectionsByPortReuse(t *testing.T) {
	f := newFastFarm(t, 3, stream.ServerConfig{Listen: sharePorts(t)})
	counts := f.spread(300)
	for _, loop := range f.loops {
		if n := counts[loop]; n < 45 { // over six standard deviations below the mean
			t.Errorf("a loop got %d of 300 connections", n)
		}
	}
	_, err := f.File()
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestServerSharesItsPortOnlyOnRequest(t *testing.T) {
	bothSpreads(t, func(t *testing.T, listen stream.ListenConfig) {
		config := stream.ServerConfig{Listen: listen}
		f := newFarm(t, 2, config)
		_, err := stream.ListenGroup(farmGroup(t, 2), "tcp", f.Addr().String(), config)
		if listen.ReusePort {
			assert.OK(t, err)
			return
		}
		_, inUse := net.Listen("tcp", f.Addr().String())
		if err == nil || inUse == nil || err.Error() != inUse.Error() {
			t.Errorf("got error %v, want %v", err, inUse)
		}
	})
}

func TestServerAtItsCapLeavesClientsWaiting(t *testing.T) {
	bothSpreads(t, func(t *testing.T, listen stream.ListenConfig) {
		f := newFarm(t, 3, stream.ServerConfig{Listen: listen, MaxConns: 2})
		f.serve(stream.Handler{Data: farmEcho})
		first, second := f.dial(), f.dial()
		f.ping(first)
		f.ping(second)
		third := f.dial()
		f.send(third, "patience")
		f.settle()
		assert.Equal(t, "the connections accepted", f.Stats().Accepted, 2)

		iterations := func() (sum uint64) {
			for _, loop := range f.loops {
				assert.OK(t, loop.Remote().Call(f.ctx, func() { sum += loop.Iterations() }))
			}
			return sum
		}
		before := iterations()
		for range 10 {
			f.ping(first)
		}
		if n := iterations() - before; n > 60 {
			t.Errorf("the loops spun for %d iterations", n)
		}
		second.Close()
		f.expect(third, "patience")
	})
}

func TestServerHoldsItsCapUnderChurn(t *testing.T) {
	bothSpreads(t, func(t *testing.T, listen stream.ListenConfig) {
		const limit, clients, visits = 3, 8, 20
		f := newFastFarm(t, 4, stream.ServerConfig{Listen: listen, MaxConns: limit})
		var open atomic.Int64
		h := &stream.Handler{Data: farmEcho, Closed: func(*stream.Stream, error) { open.Add(-1) }}
		f.Serve(func(s *stream.Stream) {
			if n := open.Add(1); n > limit {
				t.Errorf("%d connections are open", n)
			}
			s.SetHandler(h)
		})
		var visitors sync.WaitGroup
		for range clients {
			visitors.Go(func() {
				for range visits {
					if got, err := farmVisit(f.Addr(), "hello"); got != "hello" || err != nil {
						t.Errorf("got %q and error %v", got, err)
						return
					}
				}
			})
		}
		visitors.Wait()
		assert.OK(t, f.Shutdown(f.ctx))
		assert.Equal(t, "the counters", f.Stats(), stream.ServerStats{Accepted: 160, BytesRead: 800, BytesWritten: 800})
	})
}

func TestServerCountsTheBytesOnItsSockets(t *testing.T) {
	f := newFarm(t, 2, stream.ServerConfig{})
	f.Serve(func(s *stream.Stream) {
		upper, err := stream.Stack(s, stream.Filter{})
		assert.ErrorIs(t, err, nil)
		upper.WriteString("hi")
		upper.SetHandler(&stream.Handler{Data: farmEcho})
	})
	for range 3 {
		conn := f.dial()
		f.expect(conn, "hi")
		f.ping(conn)
	}
	f.settle()
	assert.Equal(t, "the counters", f.Stats(), stream.ServerStats{Open: 3, Accepted: 3, BytesRead: 12, BytesWritten: 18})
}

func TestServerAdoptsAListener(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	original, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	defer original.Close()
	early := dialNet(t, original.Addr())
	f.Server, err = stream.AdoptListenerGroup(eddytest.StartGroup(t, 2, eddy.Config{}), original, stream.ServerConfig{})
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skipf("a socket cannot be adopted: %v", err)
	}
	assert.OK(t, err)
	f.serve(stream.Handler{Data: farmEcho})
	f.ping(early)
	f.ping(f.dial())
	assert.ErrorIs(t, original.Close(), net.ErrClosed)
}

func TestServerResetsAClientWhoseAcceptPanics(t *testing.T) {
	panics := make(chan any, 2)
	group := eddytest.StartGroup(t, 2, eddy.Config{OnPanic: func(p *eddy.PanicError) { panics <- p.Value }})
	f := farmOn(t, group, stream.ServerConfig{MaxConns: 1})
	f.Serve(func(*stream.Stream) { panic("boom") })
	for range 2 {
		if conn, err := net.Dial("tcp", f.Addr().String()); err == nil { // or the reset came first
			f.expectReset(conn)
			conn.Close()
		}
		assert.Equal(t, "the panic", farmAwait(f, panics), "boom")
	}
	assert.OK(t, f.Shutdown(f.ctx))
}

func TestServerThatCannotStartLeavesNothingOpen(t *testing.T) {
	group := farmGroup(t, 2)
	for _, config := range []stream.ServerConfig{{MaxConns: -1}, {Listen: stream.ListenConfig{Backlog: -1}}} {
		if _, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", config); err == nil {
			t.Errorf("no error for %+v", config)
		}
	}
	assert.OK(t, group.Close())
	_, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", stream.ServerConfig{})
	assert.ErrorIs(t, err, eddy.ErrClosed)
}
