package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// An echo server. Backpressure, half-close and closing need no code of their own.
func Example() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	ln, err := stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()

	echo := &stream.Handler{
		Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) },
	}
	ln.Serve(func(s *stream.Stream) { s.SetHandler(echo) })

	go func() { // an ordinary client
		defer loop.Remote().Stop()
		conn, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			fmt.Println(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "hello")
		_ = conn.(*net.TCPConn).CloseWrite()
		reply, err := io.ReadAll(conn)
		fmt.Println(string(reply), err)
	}()
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// hello <nil>
	// eddy: loop stopped
}

// onPair runs a loop with a pair of streams, until both have closed.
func onPair(setUp func(a, b *stream.Stream)) {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()
	a, b, err := stream.Pair(loop, stream.Config{})
	if err == nil {
		setUp(a, b)
		err = loop.Run(context.Background())
	}
	if err != nil {
		fmt.Println(err)
	}
}

// Data takes the messages that are whole, and leaves the rest for next time. It stops when the
// stream is paused, as it is while the peer is behind with reading the replies.
func ExampleInput_Line() {
	onPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{
			Data: func(s *stream.Stream, in stream.Input) {
				for !s.Paused() {
					line, ok := in.Line(buffer.LFOrCRLF)
					if !ok {
						return
					}
					fmt.Printf("%q\n", line)
				}
			},
			Closed: func(_ *stream.Stream, err error) { fmt.Println(err) },
		})
		client.WriteString("one\r\ntwo\nthr")
		client.Close()
	})
	// Output:
	// "one"
	// "two"
	// unexpected EOF
}

// A producer writes until the stream is full, and goes on from Drained. It can send any amount in
// little memory.
func ExampleStream_Full() {
	onPair(func(producer, consumer *stream.Stream) {
		piece, left := make([]byte, 10_000), 1000
		produce := func(s *stream.Stream) {
			for ; left > 0 && !s.Full(); left-- {
				if _, err := s.Write(piece); err != nil {
					return
				}
			}
			if left == 0 {
				s.Close()
			}
		}
		producer.SetHandler(&stream.Handler{Drained: produce})
		produce(producer)

		total := 0
		consumer.SetHandler(&stream.Handler{
			Data:   func(_ *stream.Stream, in stream.Input) { total += in.Discard(in.Len()) },
			Closed: func(_ *stream.Stream, err error) { fmt.Println(total, err) },
		})
	})
	// Output: 10000000 <nil>
}

// The end of the input leaves a stream able to answer.
func ExampleStream_CloseWrite() {
	onPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{
			Data: func(*stream.Stream, stream.Input) {}, // the input piles up, as far as Config.MaxInput
			EOF: func(s *stream.Stream) {
				fmt.Fprintf(s, "%d bytes", s.Input().Len())
				s.Close()
			},
		})
		client.SetHandler(&stream.Handler{
			Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) },
		})
		client.WriteString("count these")
		client.CloseWrite()
	})
	// Output: 11 bytes
}

func ExampleStack() {
	upperCase := func(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
		line, ok := src.ReadLine(nil, buffer.LF)
		if !ok {
			return stream.ErrNeedMore
		}
		fmt.Fprintf(dst, "%s\n", bytes.ToUpper(line))
		return nil
	}
	onPair(func(a, b *stream.Stream) {
		loud, err := stream.Stack(a, stream.Filter{Out: upperCase})
		if err != nil {
			log.Fatal(err)
		}
		loud.WriteString("can you\nhear me\n")
		loud.Close()
		b.SetHandler(&stream.Handler{
			Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) },
		})
	})
	// Output:
	// CAN YOU
	// HEAR ME
}
