package frame_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

// A server that answers each message, and a client that prints the answers.
func Example() {
	messages := frame.BigEndian(4, frame.Config{})
	runPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: messages.Data(func(s *stream.Stream, p []byte) {
			if err := messages.Write(s, bytes.ToUpper(p)); err != nil {
				s.CloseWithError(err)
			}
		})})
		client.SetHandler(&stream.Handler{Data: messages.Data(func(_ *stream.Stream, p []byte) {
			fmt.Printf("%q\n", p)
		})})
		client.WriteString("\x00\x00\x00\x02hi\x00\x00\x00\x09two\nlines")
		client.CloseWrite()
	})
	// Output:
	// "HI"
	// "TWO\nLINES"
}

// Text often lacks its last line ending. On a connection it takes a setting to accept that.
func ExampleLines() {
	lines := frame.Lines(buffer.LFOrCRLF, frame.Config{MaxSize: 1000, AllowUnterminated: true})
	runPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: lines.Data(func(_ *stream.Stream, line []byte) {
			fmt.Printf("%q\n", line)
		})})
		client.WriteString("one\r\n\ntwo\nthree")
		client.Close()
	})
	// Output:
	// "one"
	// ""
	// "two"
	// "three"
}

// runPair runs a pair of streams until both have closed.
func runPair(start func(client, server *stream.Stream)) {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	client, server, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		log.Fatal(err)
	}
	start(client, server)
	if err := errors.Join(loop.Run(context.Background()), loop.Close()); err != nil {
		log.Fatal(err)
	}
}
