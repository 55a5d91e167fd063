package stream_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// withPair runs a loop with a pair of streams until it is empty. What the client receives is printed.
func withPair(setUp func(client, server *stream.Stream)) {
	withLoop(func(loop *eddy.Loop) error {
		client, server, err := stream.Pair(loop, stream.Config{})
		if err == nil {
			client.SetHandler(printer)
			setUp(client, server)
		}
		return err
	})
}

// withLoop runs a new loop until it is empty.
func withLoop(setUp func(*eddy.Loop) error) {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()
	if err := errors.Join(setUp(loop), loop.Run(context.Background())); err != nil {
		fmt.Println(err)
	}
}

var printer = &stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { fmt.Printf("%s", in.Next(in.Len())) }}

// One handler serves every connection, and finds the state of each.
func ExampleValue() {
	type session struct{ bytes int }
	counter := &stream.Handler{
		Data: func(s *stream.Stream, in stream.Input) { stream.Value[session](s).bytes += in.Discard(in.Len()) },
		Closed: func(s *stream.Stream, _ error) {
			fmt.Println(stream.Value[session](s).bytes, "bytes, and then", s.Err())
		},
	}
	withPair(func(client, server *stream.Stream) {
		stream.SetValue(server, new(session))
		server.SetHandler(counter)
		client.WriteString("hello")
		client.Close()
	})
	// Output: 5 bytes, and then stream: use of closed network connection
}

// A client has so long to finish its first line, however it spaces the bytes.
func ExampleStream_SetReadDeadline() {
	withPair(func(client, server *stream.Stream) {
		server.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
		server.SetHandler(&stream.Handler{
			Data: func(s *stream.Stream, in stream.Input) {
				if _, ok := in.Line(buffer.LFOrCRLF); ok {
					s.SetReadDeadline(time.Time{})
				}
			},
			Closed: func(_ *stream.Stream, err error) { fmt.Println(err) },
		})
		trickle := client.Loop().Every(time.Millisecond, func() { client.WriteString("x") })
		trickle.SetKeepLoopAlive(false)
	})
	// Output: i/o timeout
}

// A PROXY header, of at most 107 bytes with its CRLF, names the real client. The next handler gets the rest.
func ExampleStream_SetRemoteAddr() {
	greet := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		fmt.Printf("%s from %v\n", in.Next(in.Len()), s.RemoteAddr())
	}}
	header := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		line, ok, err := in.LineWithin(buffer.CRLF, 105)
		if !ok && err == nil {
			return
		}
		var client netip.AddrPort
		if words := strings.Fields(string(line)); len(words) == 6 {
			client, _ = netip.ParseAddrPort(net.JoinHostPort(words[2], words[4]))
		}
		if !client.IsValid() {
			s.Abort(errors.Join(errors.New("bad PROXY header"), err))
			return
		}
		s.SetRemoteAddr(net.TCPAddrFromAddrPort(client))
		s.SetHandler(greet)
	}}
	withPair(func(client, server *stream.Stream) {
		server.SetHandler(header)
		client.WriteString("PROXY TCP4 192.0.2.1 192.0.2.2 5000 443\r\nhello")
		client.Close()
	})
	// Output: hello from 192.0.2.1:5000
}

// The input is read where it lies, and the reply is built where it is sent from.
func ExampleStream_Reserve() {
	withPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
			for in.Len() > 0 && !s.Paused() {
				piece := in.Front()
				room, err := s.Reserve(32)
				if err != nil {
					return
				}
				reply := strconv.AppendInt(room[:0], int64(bytes.Count(piece, []byte("a"))), 10)
				_ = s.Commit(len(reply)) // a failure reaches Closed
				in.Discard(len(piece))
			}
		}})
		client.WriteString("banana")
		client.CloseWrite()
	})
	// Output: 3
}

// A head has to end within its first 16 bytes.
func ExampleInput_IndexWithin() {
	withPair(func(client, server *stream.Stream) {
		server.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
			if in.IndexWithin([]byte("\r\n\r\n"), 0, 16) < 0 && in.Len() >= 16 {
				s.WriteString("too long")
				s.Close()
			}
		}})
		client.WriteString("a head of many words\r\n\r\n")
	})
	// Output: too long
}

// A goroutine writes what must arrive with WriteContext, and what a slow peer may miss with TryWrite.
func ExampleRemote_TryWrite() {
	withPair(func(_, server *stream.Stream) {
		server.SetWriteMarks(0, 8)
		server.Pause(stream.Writing) // as if the peer were slow
		remote := server.Remote()
		go func() {
			defer remote.Close()
			for _, update := range []string{"price 10\n", "price 11\n"} {
				if _, err := remote.TryWrite([]byte(update)); errors.Is(err, stream.ErrOutputFull) {
					fmt.Println("skipped one, with a backlog of", remote.Buffered())
				}
			}
			_ = remote.Do(func(s *stream.Stream) { s.Resume(stream.Writing) })
			_, _ = remote.WriteContext(context.Background(), []byte("closed at 11\n"))
		}()
	})
	// Output:
	// skipped one, with a backlog of 9
	// price 10
	// closed at 11
}

// The run ends although both streams are open.
func ExampleStream_SetKeepLoopAlive() {
	withPair(func(client, server *stream.Stream) {
		client.SetKeepLoopAlive(false)
		server.SetKeepLoopAlive(false)
	})
	fmt.Println("the run has ended")
	// Output: the run has ended
}

// Control has each socket before it connects, and SyscallConn afterwards.
func ExampleStream_SyscallConn() {
	withLoop(func(loop *eddy.Loop) error {
		ln, err := stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
		if err != nil {
			return err
		}
		s, err := stream.Dial(context.Background(), loop, "tcp", ln.Addr().String(), stream.DialConfig{
			LocalAddr: netip.MustParseAddrPort("127.0.0.1:0"),
			Control: new(func(network, _ string, c syscall.RawConn) error {
				return c.Control(func(uintptr) { fmt.Println("a socket for", network) }) // set options here
			}),
		})
		if err != nil {
			return err
		}
		s.SetHandler(&stream.Handler{Connected: func(s *stream.Stream) {
			raw, err := s.SyscallConn()
			if err == nil {
				err = raw.Control(func(uintptr) { fmt.Println("connected") }) // or here
			}
			fmt.Println(errors.Join(err, s.SetNoDelay(false), s.SetKeepAlive(time.Minute)))
			s.Abort(nil)
		}})
		return nil
	})
	// Output:
	// a socket for tcp4
	// connected
	// <nil>
}

// A server on one loop is shut down by one of its own callbacks. Then nothing is left, and the run ends.
func ExampleServer_BeginShutdown() {
	withLoop(func(loop *eddy.Loop) error {
		srv, err := stream.ListenLoop(loop, "tcp", "127.0.0.1:0", stream.ServerConfig{MaxConns: 100})
		if err != nil {
			return err
		}
		srv.Serve(func(s *stream.Stream) {
			s.SetHandler(&stream.Handler{Shutdown: func(s *stream.Stream) {
				fmt.Fprintln(s, "shutting down:", s.ShuttingDown())
				s.Close()
			}})
			srv.BeginShutdown(10*time.Second, func(err error) { fmt.Println("done:", err) })
		})
		client, err := stream.Dial(context.Background(), loop, "tcp", srv.Addr().String(), stream.DialConfig{})
		if err == nil {
			client.SetHandler(printer)
		}
		return err
	})
	// Output:
	// shutting down: true
	// done: <nil>
}

// A source is copied to a connection, one way.
func ExampleStartRelay() {
	withPair(func(_, server *stream.Stream) {
		source, producer, err := stream.Pair(server.Loop(), stream.Config{})
		if err != nil {
			panic(err)
		}
		producer.WriteString("a report\n")
		producer.Close()
		stream.StartRelay(source, server, stream.RelayConfig{OneWay: true, Done: func(stats stream.RelayStats) {
			fmt.Println(stats.AToB, "bytes:", stats.Err)
		}})
	})
	// Output:
	// a report
	// 9 bytes: <nil>
}
