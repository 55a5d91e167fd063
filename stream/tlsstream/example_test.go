package tlsstream_test

import (
	"context"
	"crypto/tls"
	"fmt"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// A server and its client share a loop here. A real server gets its certificate from
// [tls.LoadX509KeyPair], and a client that trusts the system's roots passes a nil configuration.
func Example() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	ln, err := stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
	if err != nil {
		panic(err)
	}
	serverConfig := &tls.Config{Certificates: []tls.Certificate{cert.Certificate}, NextProtos: []string{"echo"}}
	echo := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}
	ln.Serve(func(s *stream.Stream) {
		secure, err := tlsstream.Server(s, serverConfig, tlsstream.Config{})
		if err != nil {
			s.Abort(err)
			return
		}
		secure.SetHandler(echo)
	})

	ctx := context.Background()
	clientConfig := &tls.Config{RootCAs: cert.Roots, NextProtos: []string{"echo"}}
	client, err := tlsstream.Dial(ctx, loop, "tcp", ln.Addr().String(), clientConfig, tlsstream.DialConfig{})
	if err != nil {
		panic(err)
	}
	client.WriteString("hello\n") // waits for the handshake
	client.SetHandler(&stream.Handler{
		Connected: func(s *stream.Stream) { fmt.Println("speaking", tlsstream.Of(s).ConnectionState().NegotiatedProtocol) },
		Data: func(s *stream.Stream, in stream.Input) {
			if line, ok := in.Line(buffer.LF); ok {
				fmt.Printf("got %s\n", line)
				s.Close()
			}
		},
		Closed: func(_ *stream.Stream, err error) {
			fmt.Println("closed:", err)
			ln.Close()
		},
	})
	if err := loop.Run(ctx); err != nil {
		panic(err)
	}
	// Output:
	// speaking echo
	// got hello
	// closed: <nil>
}

// A connection can begin in the clear and move to TLS, as those of SMTP and PostgreSQL do. Whatever
// follows the command goes to the handshake, so a command smuggled in behind it is never taken for
// one that came encrypted.
func ExampleServer_startTLS() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()
	client, server, err := stream.Pair(loop, stream.Config{})
	if err != nil {
		panic(err)
	}

	server.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		if line, _ := in.Line(buffer.CRLF); string(line) == "STARTTLS" {
			s.WriteString("OK\r\n") // written before the change, so sent in the clear
			secure, err := tlsstream.Server(s, cert.Server(), tlsstream.Config{})
			if err != nil {
				panic(err)
			}
			secure.WriteString("a secret\r\n")
			secure.Close()
		}
	}})

	client.WriteString("STARTTLS\r\n")
	client.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		if line, _ := in.Line(buffer.CRLF); string(line) == "OK" {
			secure, err := tlsstream.Client(s, cert.Client(), tlsstream.Config{})
			if err != nil {
				panic(err)
			}
			secure.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) {
				if line, ok := in.Line(buffer.CRLF); ok {
					fmt.Printf("%s, over %s\n", line, tls.VersionName(secure.ConnectionState().Version))
				}
			}})
		}
	}})
	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: a secret, over TLS 1.3
}
