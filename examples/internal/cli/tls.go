package cli

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
)

// ServerTLS returns the configuration that the flags -cert and -key ask for, which is nil if neither is set.
// Unlike [tls.LoadX509KeyPair] it takes files to which an editor has added byte order marks.
func ServerTLS(certFile, keyFile string) (*tls.Config, error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, Usagef("-cert and -key go together")
	}
	certPEM, certErr := readPEM(certFile)
	keyPEM, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("-cert %s and -key %s: %w", certFile, keyFile, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}}, nil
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
