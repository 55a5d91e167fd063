package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// hostsOnly finds "localhost" in the system's file, and asks no server.
var hostsOnly = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}}

func dialRows() []row {
	return []row{
		dialRow("dial/address/1-at-once", "127.0.0.1", 1, nil),
		dialRow("dial/address/16-at-once", "127.0.0.1", 16, nil),
		dialRow("dial/name/16-at-once", "localhost", 16, nil),
	}
}

func greetStream(s *stream.Stream) {
	s.Write(receipt)
	s.Close()
}

func greetConn(conn net.Conn) { assert.Must(conn.Write(receipt)) }

// greeted returns a client that connects, reads a greeting and end of file, and closes.
func greeted(host string, atOnce int, config *tls.Config) client {
	return func(t *trial, address string) func(int) {
		address, dialer := withHost(address, host), net.Dialer{Resolver: hostsOnly}
		return shareOut(atOnce, func() func() {
			got := make([]byte, 2*len(receipt))
			return func() {
				conn := assert.Must(dialer.DialContext(t.ctx, "tcp4", address))
				if config != nil {
					conn = tls.Client(conn, config)
				}
				wantBytes(readToEnd(conn, got), receipt)
				conn.Close()
			}
		})
	}
}

// greetedOnLoop is greeted with Eddy.
func greetedOnLoop(host string, atOnce int, config *tls.Config) client {
	return func(t *trial, address string) func(int) {
		address, loop, transport := withHost(address, host), t.newLoop(), stream.DialConfig{Resolver: hostsOnly}
		return t.shareOutOn(loop, atOnce, func(done func()) {
			var s *stream.Stream
			if config != nil {
				s = assert.Must(tlsstream.Dial(t.ctx, loop, "tcp4", address, config, tlsstream.DialConfig{Transport: transport})).Stream
			} else {
				s = assert.Must(stream.Dial(t.ctx, loop, "tcp4", address, transport))
			}
			got := 0
			s.SetHandler(&stream.Handler{
				Data: func(_ *stream.Stream, in stream.Input) {
					got += in.Len()
					wantBytes(in.Next(in.Len()), receipt)
				},
				Closed: func(_ *stream.Stream, err error) {
					if config == nil { // with TLS, the client's close notice may meet a closed socket
						must(err)
					}
					want(got, len(receipt))
					done()
				},
			})
		})
	}
}

func dialRow(name, host string, atOnce int, config *tls.Config) row {
	against, greeter := "`net.Dialer`", netServer(greetConn)
	if config != nil {
		against, greeter = "`tls.Client`", secured.conn(greetConn)
	}
	return row{name: name, against: against, origin: greeter, eddy: greetedOnLoop(host, atOnce, config).ofOrigin, standard: greeted(host, atOnce, config).ofOrigin}
}

func withHost(address, host string) string {
	_, port, err := net.SplitHostPort(address)
	must(err)
	return net.JoinHostPort(host, port)
}
