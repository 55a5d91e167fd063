// Soak keeps servers busy for a long time, to show that no byte goes wrong and nothing grows.
//
//	go run ./internal/testing/soak -for 10m
//	go run ./internal/testing/soak -web -for 1h
//
// The first loads an echo server. The second loads two servers of HTTP and WebSocket, one directly
// and one through a gateway. It drives all three to their descriptor limits again and again, and
// restarts the gateway's upstream.
//
// The clients come and go on the loopback address. Some use TLS, and some are slow, half-close, or
// reset their connections with bytes in flight. They use the standard library and check every byte.
// Each server is a child process, so the figures that are printed are its own.
//
// The status is 1, and the last line says why, after a wrong byte, a stall, an unexplained error or
// growth.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"time"
)

type options struct {
	length, patience          time.Duration
	conns, loops, rate, limit int
}

// interval is the time between samples.
func (o options) interval() time.Duration { return min(15*time.Second, o.length/minSamples) }

func main() {
	var o options
	web := flag.Bool("web", false, "load HTTP, WebSocket and a gateway, and not an echo server")
	flag.DurationVar(&o.length, "for", time.Minute, "how long to run")
	flag.DurationVar(&o.patience, "patience", 3*time.Minute, "how long a wait must be to count as a stall")
	flag.IntVar(&o.loops, "loops", 4, "how many loops each server has")
	flag.IntVar(&o.limit, "limit", 256, "how many descriptors each server may have, with -web")
	flag.IntVar(&o.conns, "conns", 10000, "how many connections to keep open, without -web")
	rate := flag.Int("rate", 0, "how many exchanges to begin in a second (default 5000, or 200 with -web)")
	child := flag.Bool("child", false, "be a server's process, which is set up through its input")
	flag.Parse()
	o.rate = cmp.Or(*rate, 5000)
	run := soakEcho
	if *web {
		o.conns, o.rate, run = o.limit/8, cmp.Or(*rate, 200), soakWeb
	}
	if flag.NArg() > 0 || min(o.length, o.patience) <= 0 || min(o.conns, o.loops, o.rate) <= 0 {
		fmt.Fprintln(os.Stderr, "soak: it takes only flags, and their values must be positive")
		os.Exit(2)
	}
	fillText()
	if *child {
		exitOn(runServer())
		return
	}
	ctx, fail := context.WithCancelCause(context.Background())
	summary, err := run(ctx, fail, o)
	exitOn(cmp.Or(context.Cause(ctx), err))
	fmt.Println("passed:", summary)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}
