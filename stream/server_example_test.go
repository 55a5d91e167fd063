package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// An echo server on every core, which says goodbye when it shuts down.
func ExampleServer() {
	group, err := eddy.NewGroup(0, eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	srv, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", stream.ServerConfig{})
	if err != nil {
		log.Fatal(err)
	}
	echo := &stream.Handler{
		Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) },
		Shutdown: func(s *stream.Stream) {
			s.WriteString("goodbye\n")
			s.Close()
		},
	}
	srv.Serve(func(s *stream.Stream) { s.SetHandler(echo) })

	client, err := net.Dial("tcp", srv.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()
	quit := make(chan struct{}) // a daemon would wait for a signal
	go func() {
		defer client.Close()
		fmt.Fprintln(client, "hello")
		_, _ = io.CopyN(os.Stdout, client, 6)
		close(quit)
		_, _ = io.Copy(os.Stdout, client)
	}()

	shutdown := make(chan error, 1)
	go func() {
		<-quit
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		shutdown <- srv.Shutdown(ctx)
		group.Stop()
	}()
	fmt.Println(group.Run(context.Background()), <-shutdown)
	fmt.Printf("%+v\n", srv.Stats())
	// Output:
	// hello
	// goodbye
	// <nil> <nil>
	// {Open:0 Accepted:1 BytesRead:6 BytesWritten:14 FailedAccepts:0}
}

// To restart, pass the socket to the new process and shut down. Clients that connect in between wait
// in the backlog.
func ExampleServer_File() {
	listen := func(group *eddy.Group) (*stream.Server, error) {
		if os.Getenv("RESTARTED") == "" {
			return stream.ListenGroup(group, "tcp", "127.0.0.1:7000", stream.ServerConfig{})
		}
		socket := os.NewFile(3, "listener")
		defer socket.Close()
		inherited, err := net.FileListener(socket)
		if err != nil {
			return nil, err
		}
		return stream.AdoptListenerGroup(group, inherited, stream.ServerConfig{})
	}
	restart := func(ctx context.Context, srv *stream.Server) error {
		socket, err := srv.File()
		if err != nil {
			return err
		}
		successor := exec.Command(os.Args[0], os.Args[1:]...)
		successor.Env = append(os.Environ(), "RESTARTED=1")
		successor.ExtraFiles = []*os.File{socket}
		if err := errors.Join(successor.Start(), socket.Close()); err != nil {
			return err
		}
		return srv.Shutdown(ctx)
	}

	group, err := eddy.NewGroup(0, eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	srv, err := listen(group)
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()
	srv.Serve(func(s *stream.Stream) {
		fmt.Fprintln(s, "served by", os.Getpid())
		s.Close()
	})
	time.AfterFunc(24*time.Hour, func() {
		log.Println("restart:", restart(context.Background(), srv))
		group.Stop()
	})
	log.Println(group.Run(context.Background()))
}

// A goroutine writes to a stream through its Remote.
func ExampleRemote() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	near, far, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()
	far.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) }})

	remote := near.Remote()
	go func() {
		defer remote.Close()
		for i := range 3 {
			fmt.Fprintln(remote, "line", i)
		}
	}()
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// line 0
	// line 1
	// line 2
	// <nil>
}

// Requests are worked on side by side, and answered in order.
func ExampleOffload() {
	pool, err := eddy.NewPool(eddy.PoolConfig{})
	if err != nil {
		log.Fatal(err)
	}
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	client, server, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()

	server.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		for !s.Paused() {
			line, ok := in.Line(buffer.LF)
			if !ok {
				return
			}
			request := string(line) // a copy, for the line is only borrowed
			stream.Offload(s, pool,
				func(context.Context) (string, error) {
					time.Sleep(time.Duration(len(request)) * time.Millisecond)
					return strings.ToUpper(request), nil
				},
				func(answer string, err error) {
					if err != nil {
						s.Abort(err)
						return
					}
					fmt.Fprintln(s, answer)
				})
		}
	}})
	client.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) }})
	client.WriteString("a slow request\nquick\n")
	client.CloseWrite()
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// A SLOW REQUEST
	// QUICK
	// <nil>
}
