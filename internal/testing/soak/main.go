// Soak keeps an echo server on several loops busy for a long time, to show that no byte goes wrong
// and nothing grows.
//
//	go run ./internal/testing/soak -for 10m
//
// The clients come and go on the loopback address. Some use TLS, some read slowly, and some reset
// their connections with bytes in flight. They use package net and check every byte. They run in a
// child process, so the figures that are printed are the server's alone.
//
// The status is 1, and the last line says why, after a wrong byte, a stall, an unexpected error or
// growth.
package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

type options struct {
	length, patience time.Duration
	conns, loops     int
}

// emulator is the command, if any, that this program needs to run.
var emulator []string

func main() {
	var o options
	flag.DurationVar(&o.length, "for", time.Minute, "how long to run, once all clients are connected")
	flag.DurationVar(&o.patience, "patience", time.Minute, "how long a wait must be to count as a stall")
	flag.IntVar(&o.conns, "conns", 10000, "how many connections to keep open")
	flag.IntVar(&o.loops, "loops", 4, "how many loops serve them")
	target := flag.String("clients", "", "be the child process; the server gives the value")
	flag.Parse()
	var err error
	switch {
	case flag.NArg() > 0 || min(o.length, o.patience) <= 0 || min(o.conns, o.loops) <= 0:
		fmt.Fprintln(os.Stderr, "soak: it takes only flags, and their values must be positive")
		os.Exit(2)
	case *target != "":
		err = runClients(o, *target)
	default:
		err = soak(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soak(o options) error {
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	srv, err := startServer(o.loops, fail)
	if err != nil {
		return err
	}
	defer srv.close()
	before := srv.measure()
	c, err := startChild(ctx, o, srv, fail)
	if err != nil {
		return err
	}
	defer func() { fail(nil); <-c.exited }()
	select {
	case <-c.ready:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	fmt.Printf("%d connections on %d loops with %s, for %v\n", o.conns, o.loops, srv.group.Loops()[0].Backend().Name, o.length)
	samples := srv.watch(ctx, o.length)
	_ = c.stdin.Close()
	<-c.exited
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	after := srv.awaitIdle(before, o.patience)
	after.print("after")
	if err := cmp.Or(context.Cause(ctx), checkGrowth(samples), checkReturn(before, after)); err != nil {
		return err
	}
	fmt.Println("passed:", c.summary)
	return nil
}

// A child is the process of the clients. It prints one line when all are connected, and after its
// input has ended and they have left, one that sums up.
type child struct {
	stdin         io.Closer
	ready, exited chan struct{}
	summary       string
}

func startChild(ctx context.Context, o options, srv *server, fail func(error)) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	target := fmt.Sprint(srv.plain.Addr(), " ", srv.secure.Addr(), " ", hex.EncodeToString(srv.cert.Leaf.Raw))
	words := slices.Concat(emulator, []string{self, "-clients", target, "-conns", fmt.Sprint(o.conns), "-patience", o.patience.String()})
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	c := &child{stdin: stdin, ready: make(chan struct{}), exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		lines := bufio.NewScanner(stdout)
		if lines.Scan() {
			close(c.ready)
		}
		if lines.Scan() {
			c.summary = lines.Text()
		}
		if err := cmd.Wait(); err != nil {
			said := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "soak: ")
			fail(errors.New(cmp.Or(said, "the clients' process: "+err.Error())))
		}
	}()
	return c, nil
}
