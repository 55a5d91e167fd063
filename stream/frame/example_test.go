package frame_test

import (
	"bufio"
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

// A PostgreSQL message is a type byte, a length that counts itself, and a body.
func ExampleLengthField() {
	messages := frame.LengthField(frame.Field{Offset: 1, Width: 4, Adjust: -4}, frame.Config{})
	runPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: messages.Data(func(_ *stream.Stream, p []byte) {
			fmt.Printf("type %c, length % x, body %q\n", p[0], p[1:5], p[5:])
		})})
		query := append([]byte{'Q', 0, 0, 0, 0}, "SELECT 1\x00"...) // Write supplies the length
		if err := messages.Write(client, query); err != nil {
			log.Fatal(err)
		}
		client.Close()
	})
	// Output: type Q, length 00 00 00 0d, body "SELECT 1\x00"
}

// Words that arrive in any pieces, by a function of package bufio.
func ExampleSplit() {
	words := frame.Split(bufio.ScanWords, frame.Config{AllowUnterminated: true}, func(_ *stream.Stream, word []byte) {
		fmt.Printf("%q\n", word)
	})
	runPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: words})
		client.WriteString("  one\ttwo\n\nthree")
		client.Close()
	})
	// Output:
	// "one"
	// "two"
	// "three"
}

// A server that refuses a long command, and goes on to the next.
func ExampleOverlong() {
	commands := frame.Lines(buffer.CRLF, frame.Config{
		MaxSize:  10,
		Overlong: frame.Skip,
		OnError:  func(_ *stream.Stream, err error) { fmt.Println(err) },
	})
	runPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: commands.Data(func(_ *stream.Stream, line []byte) {
			fmt.Printf("%q\n", line)
		})})
		client.WriteString("HELO a.very.long.name\r\nQUIT\r\n")
		client.Close()
	})
	// Output:
	// frame: too long: the limit is 10 bytes
	// "QUIT"
}

// A log collector that keeps the start of each long line.
func ExampleTruncated() {
	lines := frame.Lines(buffer.LF, frame.Config{MaxSize: 10, Overlong: frame.Truncate})
	runPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: lines.Data(func(s *stream.Stream, line []byte) {
			fmt.Printf("%q truncated=%v\n", line, frame.Truncated(s))
		})})
		client.WriteString("panic: index out of range\nrestarted\n")
		client.Close()
	})
	// Output:
	// "panic: ind" truncated=true
	// "restarted" truncated=false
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
