// Udpecho sends each datagram back to its sender.
//
// It has no code for batches, or for answering from the right one of several addresses: package
// packet handles those. With -loops, each loop has its own socket on the one port.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/packet"
)

var (
	addr  = flag.String("addr", "127.0.0.1:7007", "listen on `HOST:PORT`")
	loops = flag.Int("loops", 1, "run `N` loops, or with 0 one for each core")
)

func main() { cli.Main("udpecho", run) }

// An answer that cannot be sent is one more lost datagram. To log it would let any sender fill the log.
func echo(s *packet.Socket, d packet.Datagram) { _, _ = s.WriteTo(d.Bytes, d.From) }

func run() error {
	if *loops < 0 {
		return cli.Usagef("-loops must not be negative")
	}
	group, err := eddy.NewGroup(*loops, eddy.Config{})
	if err != nil {
		return err
	}
	defer group.Close()

	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(signalled, stop) // so a second signal ends the process at once

	var open atomic.Int32
	address, failures := *addr, make([]error, len(group.Loops()))
	for i, loop := range group.Loops() {
		socket, err := packet.Listen(loop, "udp", address, packet.Config{ReusePort: len(group.Loops()) > 1})
		if err != nil {
			return err
		}
		address = socket.LocalAddr().String() // with the port that the system chose
		open.Add(1)
		socket.SetHandler(&packet.Handler{Data: echo, Closed: func(_ *packet.Socket, err error) {
			failures[i] = err
			if open.Add(-1) == 0 {
				group.Stop()
			}
		}})
		context.AfterFunc(signalled, socket.Remote().Close) // which sends what is queued
	}

	fmt.Printf("listening on %s with %s\n", address, group.Loops()[0].Backend().Name)
	if err := group.Run(context.Background()); err != nil {
		return err
	}
	return errors.Join(failures...)
}
