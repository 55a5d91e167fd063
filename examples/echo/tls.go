package main

import (
	"crypto/tls"

	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// acceptTLS puts TLS between a connection and the same handler that serves a plain one.
func acceptTLS(config *tls.Config) func(*stream.Stream) {
	return func(s *stream.Stream) {
		secure, err := tlsstream.Server(s, config, tlsstream.Config{})
		if err != nil {
			s.Abort(err)
			return
		}
		secure.SetHandler(echo)
	}
}
