package main

import (
	"crypto/tls"
	"net"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

var (
	cert                 = testcert.New()
	serverTLS, clientTLS = cert.Server(), cert.Client()
)

var secured = layer{
	name: "tls", against: "`tls.Server`", tls: clientTLS,
	stream: func(accept func(*stream.Stream)) server {
		return streamServer(func(s *stream.Stream) {
			accept(assert.Must(tlsstream.Server(s, serverTLS, tlsstream.Config{})).Stream)
		})
	},
	conn: func(serve func(net.Conn)) server {
		return netServer(func(conn net.Conn) {
			secure := tls.Server(conn, serverTLS)
			defer secure.Close()
			serve(secure)
		})
	},
}

func tlsRows() []row {
	resuming := cert.Client()
	resuming.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	accepting := func(name string, atOnce int, config *tls.Config) row {
		return greeted("127.0.0.1", atOnce, config).versus("tls/accept/"+name, secured.against, secured.stream(greetStream), secured.conn(greetConn))
	}
	return append(secured.rows(),
		accepting("1-at-once", 1, clientTLS), accepting("8-at-once", 8, clientTLS), accepting("resumed", 8, resuming),
		dialRow("tls/dial/8-at-once", "127.0.0.1", 8, clientTLS))
}
