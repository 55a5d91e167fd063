//go:build !race

package tlsstream_test

import (
	"crypto/tls"
	"net"
	"runtime"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// exchanger returns a function that sends a message through TLS and back, all on one loop, and
// tells how many iterations that took.
func exchanger(t testing.TB, loop *eddy.Loop, size int) func() int {
	client, server := secure(newPair(loop))
	watch(server, echoes)
	message, missing := noise(size), 0
	client.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { missing -= in.Discard(in.Len()) }})
	runUntil(t, loop, func() bool { return server.ConnectionState().HandshakeComplete })
	return func() (iterations int) {
		client.Write(message)
		for missing = size; missing > 0; iterations++ {
			if err := loop.RunNoWait(); err != nil {
				t.Fatal(err)
			}
		}
		return iterations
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

// crypto/tls allocates a small reader each time that it reads from its connection.
func TestOnlyCryptoTLSAllocatesAndOnceARecord(t *testing.T) {
	const runs = 20
	loop := uncheckedLoop(t)
	for size, records := range map[int]int{64: 1, 16 << 10: 1, 100 << 10: 7} {
		exchange := exchanger(t, loop, size)
		for range runs { // until the records have their full size
			exchange()
		}
		polls := exchange()
		perPoll := testing.AllocsPerRun(runs, func() { _ = loop.RunNoWait() }) // some backends do
		if n := testing.AllocsPerRun(runs, func() { exchange() }) - perPoll*float64(polls); n > float64(2*records) {
			t.Errorf("%d bytes: %v allocations for %d records each way", size, n, records)
		}
	}
}

// heapEach returns how much live heap each call of open adds, in what it returns or elsewhere.
func heapEach[T any](open func() T) int {
	kept := make([]T, 400) // so many that what is allocated only once hardly counts
	open()
	before := assert.LiveHeap()
	for i := range kept {
		kept[i] = open()
	}
	each := (assert.LiveHeap() - before) / len(kept)
	runtime.KeepAlive(kept)
	return each
}

func TestIdleConnectionAddsLittleToItsTLSConn(t *testing.T) {
	loop := uncheckedLoop(t)
	ours := heapEach(func() func() int {
		exchange := exchanger(t, loop, 64)
		exchange()
		return exchange
	})
	wantNoHandshakeGoroutines(t)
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
