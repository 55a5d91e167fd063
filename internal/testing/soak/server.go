package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
)

// A role is a kind of server.
type role string

const (
	echoRole     role = "echo"
	siteRole     role = "site"
	upstreamRole role = "upstream" // the same as the site, behind the gateway
	gatewayRole  role = "gateway"
)

type addresses struct{ Plain, Secure string }

// A setup is what a server's process is told.
type setup struct {
	Role                role
	Addresses, Upstream addresses
	Loops               int
	Limit               int    // of descriptors; zero leaves it alone
	Files               string // the directory to serve
	Cert, Key           []byte
	Patience, Interval  time.Duration
}

// A server listens on two ports, one of them with TLS.
type server struct {
	setup
	group         *eddy.Group
	cert          *testcert.Cert
	plain, secure *stream.Server
}

// runServer is a server's process. It answers the first line of its input, a setup, with its addresses, and
// each further line with a sample. At the end of its input it shuts down.
func runServer() error {
	var srv server
	input, output := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout)
	input.Scan()
	if err := json.Unmarshal(input.Bytes(), &srv.setup); err != nil {
		return err
	}
	if err := srv.listen(); err != nil {
		return err
	}
	go func() { exitOn(srv.group.Run(context.Background())) }()
	err := output.Encode(addresses{srv.plain.Addr().String(), srv.secure.Addr().String()})
	for err == nil && input.Scan() {
		err = output.Encode(srv.measure())
	}
	closed := make(chan error, 2)
	for _, s := range []*stream.Server{srv.plain, srv.secure} {
		s.BeginShutdown(srv.Interval/15, func(err error) { closed <- err })
	}
	<-closed
	<-closed
	return err
}

func (srv *server) listen() (err error) {
	leaf, certErr := x509.ParseCertificate(srv.Cert)
	key, keyErr := x509.ParsePKCS8PrivateKey(srv.Key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	srv.cert = &testcert.Cert{Certificate: tls.Certificate{Certificate: [][]byte{srv.Cert}, PrivateKey: key, Leaf: leaf}, Roots: x509.NewCertPool()}
	srv.cert.Roots.AddCert(leaf)
	if srv.group, err = eddy.NewGroup(srv.Loops, eddy.Config{}); err != nil {
		return err
	}
	if srv.Role == echoRole {
		return srv.listenEcho()
	}
	return srv.listenWeb()
}

// measure first waits for each loop to poll, so the server has seen all that happened before the call.
func (srv *server) measure() sample {
	for range 2 {
		for _, loop := range srv.group.Loops() {
			exitOn(loop.Remote().Call(context.Background(), func() {}))
		}
	}
	runtime.GC()
	runtime.GC() // the second empties each sync.Pool
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	plain, secure := srv.plain.Stats(), srv.secure.Stats()
	return sample{
		Open:          plain.Open + secure.Open,
		Accepted:      plain.Accepted + secure.Accepted,
		FailedAccepts: plain.FailedAccepts + secure.FailedAccepts,
		Bytes:         plain.BytesWritten + secure.BytesWritten,
		Heap:          int(m.HeapAlloc),
		Memory:        int(m.Sys - m.HeapReleased),
		Goroutines:    runtime.NumGoroutine(),
	}
}
