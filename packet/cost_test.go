package packet_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

func open(t testing.TB, loop *eddy.Loop, address string) *packet.Socket {
	s, err := packet.Listen(loop, "udp", address, packet.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// plainLoop returns a loop without Config.Debug, which allocates.
func plainLoop(t testing.TB) *eddy.Loop {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { loop.Close() })
	return loop
}

var echo = &packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) { _, _ = s.WriteTo(d.Bytes, d.From) }}

// burst returns a function that sends n datagrams of 64 bytes to server, and waits for the answers.
func burst(t testing.TB, loop *eddy.Loop, server packet.Peer, n int) func() {
	client, p, waiting := open(t, loop, "127.0.0.1:0"), make([]byte, 64), 0
	client.SetHandler(&packet.Handler{Data: func(*packet.Socket, packet.Datagram) { waiting-- }})
	return func() {
		for waiting = 0; waiting < n; waiting++ {
			if _, err := client.WriteTo(p, server); err != nil {
				t.Fatal(err)
			}
		}
		for waiting > 0 {
			if err := loop.RunOnce(context.Background()); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestEchoAllocatesNothingOfItsOwn(t *testing.T) {
	const echoes = 50
	for name, impl := range map[string]func() sock.DatagramIO{"best": sock.OS.NewDatagramIO, "plain": sock.NewPortableIO} {
		for _, address := range []string{"127.0.0.1:0", ":0"} {
			loop := plainLoop(t)
			packet.UseDatagramIO(loop, impl())
			server := open(t, loop, address)
			server.SetHandler(echo)
			allowed := 0.0
			if runtime.GOOS != "windows" && (runtime.GOOS != "linux" || name == "plain") {
				allowed += 2 * echoes // syscall.Recvmsg allocates the sender's address, at both ends
			}
			if loop.Backend().Name != "epoll" {
				allowed += echoes / 2 // for each wait, not each datagram, other system calls' wrappers may too
			}
			if n := testing.AllocsPerRun(20, burst(t, loop, packet.Peer{Addr: at("127.0.0.1", server)}, echoes)); n > allowed {
				t.Errorf("%s impl on %s: %d echoes allocate %v times, want at most %v", name, address, echoes, n, allowed)
			}
		}
	}
}

func TestIdleSocketHoldsNoBuffer(t *testing.T) {
	const sockets, allowed = 200, 1024
	loop := plainLoop(t)
	heapAfter := func(n int) int {
		for range n {
			s, answered := open(t, loop, "127.0.0.1:0"), false
			s.SetHandler(&packet.Handler{Data: func(*packet.Socket, packet.Datagram) { answered = true }})
			_, err := s.WriteTo(make([]byte, 2*allowed), peer(s))
			for err == nil && !answered {
				err = loop.RunOnce(t.Context())
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		return assert.HeapWithPools()
	}
	before := heapAfter(1)
	if each := (heapAfter(sockets) - before) / sockets; each > allowed {
		t.Errorf("an idle socket holds %d bytes", each)
	}
}

// BenchmarkEcho measures bursts of 64 datagrams, with the client's share, against a server on a
// goroutine of its own.
func BenchmarkEcho(b *testing.B) {
	measure := func(b *testing.B, server packet.Peer) {
		b.ReportAllocs()
		for run := burst(b, plainLoop(b), server, 64); b.Loop(); {
			run()
		}
	}
	b.Run("packet", func(b *testing.B) {
		loop, done := plainLoop(b), make(chan error)
		server := open(b, loop, "127.0.0.1:0")
		server.SetHandler(echo)
		go func() { done <- loop.Run(context.Background()) }()
		defer func() {
			loop.Remote().Stop()
			if err := <-done; !errors.Is(err, eddy.ErrStopped) {
				b.Error(err)
			}
		}()
		measure(b, peer(server))
	})
	b.Run("net", func(b *testing.B) {
		conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			b.Fatal(err)
		}
		defer conn.Close()
		go func() {
			for p := make([]byte, 1<<16); ; {
				n, from, err := conn.ReadFromUDPAddrPort(p)
				if err != nil {
					return
				}
				_, _ = conn.WriteToUDPAddrPort(p[:n], from)
			}
		}()
		measure(b, peerAt(conn))
	})
}
