package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"os"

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

// loadKeyPair is [tls.LoadX509KeyPair] for files to which an editor may have added byte order marks.
func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certPEM, certErr := readPEM(certFile)
	keyPEM, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return cert, fmt.Errorf("-cert %s and -key %s: %w", certFile, keyFile, err)
	}
	return cert, nil
}

// readPEM drops byte order marks, each of which would hide the block after it. A chain that was
// joined from several files can have several.
func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s is in UTF-16: save it as UTF-8", path)
	}
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), err
}
