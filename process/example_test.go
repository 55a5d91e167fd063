//go:build unix

package process_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/process"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

func newLoop() *eddy.Loop {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	return loop
}

// This feeds a child, and reads its output line by line.
func ExampleStart() {
	loop := newLoop()
	defer loop.Close()

	lines := frame.Lines(buffer.LF, frame.Config{})
	config := process.Config{
		Stdin:  new(stream.Handler),
		Stdout: &stream.Handler{Data: lines.Data(func(_ *stream.Stream, line []byte) { fmt.Printf("%q\n", line) })},
	}
	p, err := process.Start(context.Background(), loop, exec.Command("sort"), config, func(status eddy.ChildStatus, err error) {
		fmt.Println(status, err)
	})
	if err != nil {
		log.Print(err)
		return
	}
	p.Stdin.WriteString("pear\napple\n")
	p.Stdin.Close()

	if err := loop.Run(context.Background()); err != nil {
		log.Print(err)
	}
	// Output:
	// "apple"
	// "pear"
	// exit status 0 <nil>
}

// The end of the context stops the shell and all that it has started.
func ExampleStart_timeout() {
	loop := newLoop()
	defer loop.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	cmd := exec.Command("sh", "-c", "sleep 60 | sleep 60")
	_, err := process.Start(ctx, loop, cmd, process.Config{Grace: 100 * time.Millisecond}, func(_ eddy.ChildStatus, err error) {
		fmt.Println("timed out:", errors.Is(err, context.DeadlineExceeded))
	})
	if err == nil {
		err = loop.Run(context.Background()) // not ctx: the loop must outlast the child
	}
	if err != nil {
		log.Print(err)
	}
	// Output: timed out: true
}

// What a script leaves running can be ended with it.
func ExampleProcess_Stop() {
	loop := newLoop()
	defer loop.Close()

	config := process.Config{Exited: (*process.Process).Stop, Grace: 100 * time.Millisecond}
	_, err := process.Start(context.Background(), loop, exec.Command("sh", "-c", "sleep 60 &"), config, func(status eddy.ChildStatus, _ error) {
		fmt.Println(status)
	})
	if err == nil {
		err = loop.Run(context.Background())
	}
	if err != nil {
		log.Print(err)
	}
	// Output: exit status 0
}

// Relays join a child to a connection, as inetd does. A slow reader on either side holds up the other.
func ExampleStart_relay() {
	loop := newLoop()
	defer loop.Close()

	client, conn, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	client.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) }})
	client.WriteString("hello\n")
	client.CloseWrite()

	config := process.Config{Stdin: new(stream.Handler), Stdout: new(stream.Handler)}
	p, err := process.Start(context.Background(), loop, exec.Command("tr", "a-z", "A-Z"), config, func(_ eddy.ChildStatus, err error) {
		if err != nil {
			log.Print(err)
		}
	})
	if err != nil {
		log.Print(err)
		return
	}
	stream.StartRelay(conn, p.Stdin, stream.RelayConfig{OneWay: true})
	stream.StartRelay(p.Stdout, conn, stream.RelayConfig{OneWay: true})

	if err := loop.Run(context.Background()); err != nil {
		log.Print(err)
	}
	// Output: HELLO
}
