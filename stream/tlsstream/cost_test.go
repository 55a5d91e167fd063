//go:build !race

package tlsstream_test

import (
	"crypto/tls"
	"io"
	"net"
	"runtime"
	"testing"

	"example.com/eddy"
	"example.com/eddy/stream"
)

// exchanger returns a function that sends a message through TLS and back, all on one loop.
func exchanger(t testing.TB, loop *eddy.Loop, size int) func() {
	client, server := secure(newPair(loop))
	watch(server, echoes)
	message, missing := noise(size), 0
	client.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { missing -= in.Discard(in.Len()) }})
	runUntil(t, loop, func() bool { return server.ConnectionState().HandshakeComplete })
	return func() {
		client.Write(message)
		for missing = size; missing > 0; {
			if err := loop.RunNoWait(); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// bareConns returns the two ends of a connection that is crypto/tls alone.
func bareConns(t testing.TB) (client, server *tls.Conn) {
	a, b := net.Pipe()
	client, server = tls.Client(a, cert.Client()), tls.Server(b, cert.Server())
	done := make(chan error)
	go func() { done <- server.Handshake() }()
	if ours, theirs := client.Handshake(), <-done; ours != nil || theirs != nil {
		t.Fatal(ours, theirs)
	}
	return client, server
}

func bareExchanger(t testing.TB, size int) func() {
	client, server := bareConns(t)
	t.Cleanup(func() { client.NetConn().Close() })
	go func() {
		for p := make([]byte, size); second(io.ReadFull(server, p)) == nil; {
			_, _ = server.Write(p)
		}
	}()
	message := noise(size)
	return func() {
		must(client.Write(message))
		must(io.ReadFull(client, message))
	}
}

// crypto/tls itself allocates a few bytes whenever it reads from its connection.
func TestMessagesAllocateNoMoreThanInCryptoTLSAlone(t *testing.T) {
	loop := uncheckedLoop(t)
	allocs := func(exchange func()) float64 {
		for range 200 { // until the records have their full size
			exchange()
		}
		return testing.AllocsPerRun(200, exchange)
	}
	for _, size := range []int{64, 16 << 10, 100 << 10} {
		if ours, bare := allocs(exchanger(t, loop, size)), allocs(bareExchanger(t, size)); ours > bare {
			t.Errorf("%d bytes: %v allocations for a round trip, against %v", size, ours, bare)
		}
	}
}

// heapEach returns how much live heap each call of open adds, in what it returns or elsewhere.
func heapEach[T any](open func() T) int {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first only ages the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	kept := make([]T, 100)
	open()
	before := live()
	for i := range kept {
		kept[i] = open()
	}
	each := (live() - before) / len(kept)
	runtime.KeepAlive(kept)
	return each
}

func TestIdleConnectionAddsLittleToItsTLSConn(t *testing.T) {
	loop := uncheckedLoop(t)
	ours := heapEach(func() func() {
		exchange := exchanger(t, loop, 64)
		exchange()
		return exchange
	})
	wantNoHandshakers(t)
	bare := heapEach(func() [2]*tls.Conn {
		client, server := bareConns(t)
		return [2]*tls.Conn{client, server}
	})
	if ours > bare+2<<10 {
		t.Errorf("both ends take %d bytes, against %d for crypto/tls alone", ours, bare)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for name, size := range map[string]int{"64": 64, "16K": 16 << 10} {
		b.Run(name, func(b *testing.B) {
			exchange := exchanger(b, uncheckedLoop(b), size)
			b.ReportAllocs()
			for b.Loop() {
				exchange()
			}
		})
	}
}
