package packet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"example.com/eddy"
	"example.com/eddy/packet"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A server that answers at once, and a client that asks it one thing.
func Example() {
	loop, err := eddy.New(eddy.Config{})
	check(err)
	defer loop.Close()

	server, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{})
	check(err)
	server.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
		_, _ = s.WriteTo(bytes.ToUpper(d.Bytes), d.From)
	}})

	client, err := packet.Dial(loop, server.LocalAddr(), packet.Config{})
	check(err)
	client.SetHandler(&packet.Handler{Data: func(_ *packet.Socket, d packet.Datagram) {
		fmt.Printf("%s\n", d.Bytes)
		client.Close()
		server.Close()
	}})
	_, err = client.Write([]byte("hello"))
	check(err)

	check(loop.Run(context.Background()))
	// Output: HELLO
}

// To answer later, keep the peer and copy the bytes.
func ExamplePeer() {
	loop, err := eddy.New(eddy.Config{})
	check(err)
	defer loop.Close()

	server, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{})
	check(err)
	server.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
		peer, answer := d.From, fmt.Appendf(nil, "%s, in good time", d.Bytes)
		loop.After(time.Millisecond, func() {
			_, _ = s.WriteTo(answer, peer)
			s.Close() // sends the answer first
		})
	}})

	client, err := net.Dial("udp", server.LocalAddr().String())
	check(err)
	defer client.Close()
	fmt.Fprint(client, "hello")
	check(loop.Run(context.Background()))

	answer := make([]byte, 100)
	n, err := client.Read(answer)
	check(err)
	fmt.Printf("%s\n", answer[:n])
	// Output: hello, in good time
}

// A producer writes until the queue is full, and goes on when it has drained.
func ExampleSocket_Write() {
	loop, err := eddy.New(eddy.Config{})
	check(err)
	defer loop.Close()

	collector, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(err)
	defer collector.Close()
	s, err := packet.Dial(loop, collector.LocalAddr().(*net.UDPAddr).AddrPort(), packet.Config{MaxOutput: 1024})
	check(err)

	next := 0
	produce := func(s *packet.Socket) {
		for ; next < 100; next++ {
			_, err := s.Write(fmt.Appendf(nil, "sample %d", next))
			if errors.Is(err, packet.ErrFull) {
				return
			}
			check(err)
		}
		s.Close()
	}
	s.SetHandler(&packet.Handler{
		Drained: produce,
		Closed:  func(_ *packet.Socket, err error) { fmt.Println(next, "written, error:", err) },
	})
	produce(s)

	check(loop.Run(context.Background()))
	// Output: 100 written, error: <nil>
}

// Package net sets a socket up, and the loop takes it over.
func ExampleAdopt() {
	loop, err := eddy.New(eddy.Config{})
	check(err)
	defer loop.Close()

	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(err)
	defer conn.Close() // in case Adopt fails
	check(conn.SetReadBuffer(128 << 10))

	s, err := packet.Adopt(loop, conn, packet.Config{})
	check(err)
	fmt.Println(s.LocalAddr().Addr())
	// Output: 127.0.0.1
}

func newLoop() *eddy.Loop {
	loop, err := eddy.New(eddy.Config{})
	check(err)
	return loop
}

// printOne prints the first datagram, and closes the socket.
var printOne = &packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
	fmt.Printf("%s\n", d.Bytes)
	s.Close()
}}

// The address may have a host name, which is looked up off the loop.
func ExampleDialContext() {
	loop := newLoop()
	defer loop.Close()
	server, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{})
	check(err)
	server.SetHandler(printOne)

	config := packet.Config{LocalAddr: netip.MustParseAddrPort("127.0.0.1:0")}
	check(packet.DialContext(context.Background(), loop, "udp", server.LocalAddr().String(), config, func(s *packet.Socket, err error) {
		check(err)
		fmt.Fprint(s, "from ", s.LocalAddr().Addr())
		s.Close()
	}))

	check(loop.Run(context.Background()))
	// Output: from 127.0.0.1
}

// Another goroutine writes, and waits whenever the socket's queue is full.
func ExampleRemote() {
	loop := newLoop()
	defer loop.Close()
	collector, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{})
	check(err)
	check(collector.SetReadBuffer(1 << 20)) // to lose less of a burst
	collector.SetHandler(printOne)

	s, err := packet.Dial(loop, collector.LocalAddr(), packet.Config{})
	check(err)
	go func(remote *packet.Remote) {
		defer remote.Close()
		_, err := remote.WriteContext(context.Background(), []byte("requests:1|c"))
		check(err)
	}(s.Remote())

	check(loop.Run(context.Background()))
	// Output: requests:1|c
}

// A socket for metrics lasts as long as the loop has other work.
func ExampleSocket_SetKeepLoopAlive() {
	loop := newLoop()
	defer loop.Close()
	collector, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{})
	check(err)
	collector.SetHandler(printOne)

	metrics, err := packet.Dial(loop, collector.LocalAddr(), packet.Config{})
	check(err)
	metrics.SetKeepLoopAlive(false)
	fmt.Fprint(metrics, "started:1|c")

	check(loop.Run(context.Background())) // returns with metrics still open
	// Output: started:1|c
}
