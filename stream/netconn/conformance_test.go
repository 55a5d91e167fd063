package netconn_test

import (
	"net"
	"testing"

	"golang.org/x/net/nettest"

	"example.com/eddy"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
	"example.com/eddy/stream/tlsstream"
)

func TestConformance(t *testing.T) {
	cert := testcert.New()
	plain := func(s *stream.Stream, _ bool) (*stream.Stream, error) { return s, nil }
	encrypted := func(s *stream.Stream, client bool) (*stream.Stream, error) {
		side, config := tlsstream.Server, cert.Server()
		if client {
			side, config = tlsstream.Client, cert.Client()
		}
		upper, err := side(s, config, tlsstream.Config{})
		if err != nil {
			return nil, err
		}
		return upper.Stream, nil
	}
	for name, c := range map[string]struct {
		connect func(*testing.T, *eddy.Loop, layer) (a, b *netconn.Conn)
		layer   layer
	}{
		"TCP":  {overTCP, plain},
		"pair": {overPair, plain},
		"TLS":  {overTCP, encrypted},
	} {
		t.Run(name, func(t *testing.T) {
			loop := fastLoop(t)
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				a, b := c.connect(t, loop, c.layer)
				return a, b, func() { a.Close(); b.Close() }, nil
			})
		})
	}
}

// A layer returns the stream to view in the place of s.
type layer func(s *stream.Stream, client bool) (*stream.Stream, error)

func overPair(t *testing.T, loop *eddy.Loop, on layer) (a, b *netconn.Conn) {
	var near, far *stream.Stream
	a = view(t, loop, func() (_ *stream.Stream, err error) {
		if near, far, err = stream.Pair(loop, stream.Config{}); err != nil {
			return nil, err
		}
		return on(near, true)
	})
	return a, view(t, loop, func() (*stream.Stream, error) { return on(far, false) })
}

func overTCP(t *testing.T, loop *eddy.Loop, on layer) (a, b *netconn.Conn) {
	accepted := make(chan *stream.Stream, 1)
	a = view(t, loop, func() (*stream.Stream, error) {
		ln, err := stream.Listen(loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
		if err != nil {
			return nil, err
		}
		ln.Serve(func(s *stream.Stream) {
			accepted <- s
			ln.Close()
		})
		s, err := stream.Dial(t.Context(), loop, "tcp", ln.Addr().String(), stream.DialConfig{})
		if err != nil {
			return nil, err
		}
		return on(s, true)
	})
	s := <-accepted
	return a, view(t, loop, func() (*stream.Stream, error) { return on(s, false) })
}
