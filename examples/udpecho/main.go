// Udpecho sends each datagram back to its sender.
//
// It has no code for batches, or for answering from the right one of several addresses: package
// packet handles those.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/packet"
)

var addr = flag.String("addr", "127.0.0.1:7007", "listen on `HOST:PORT`")

func main() { cli.Main("udpecho", run) }

func run() error {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		return err
	}
	defer loop.Close()

	socket, err := packet.Listen(loop, "udp", *addr, packet.Config{})
	if err != nil {
		return err
	}
	var failure error
	socket.SetHandler(&packet.Handler{
		// An answer that cannot be sent is one more lost datagram. To log it would let any sender
		// fill the log.
		Data:   func(s *packet.Socket, d packet.Datagram) { _, _ = s.WriteTo(d.Bytes, d.From) },
		Closed: func(_ *packet.Socket, err error) { failure = err },
	})

	var watchers [2]eddy.Signal
	end := func(os.Signal) {
		for i := range watchers {
			watchers[i].Stop() // so a second signal ends the process at once
		}
		socket.Close() // which sends what is queued, and then the loop has no more to do
	}
	for i, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		watchers[i].Init(loop, end)
		watchers[i].SetKeepLoopAlive(false)
		if err := watchers[i].Start(sig); err != nil {
			return err
		}
	}

	fmt.Printf("listening on %s with %s\n", socket.LocalAddr(), loop.Backend().Name)
	if err := loop.Run(context.Background()); err != nil {
		return err
	}
	return failure
}
