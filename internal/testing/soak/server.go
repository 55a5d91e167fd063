package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// A server echoes on two ports, with default settings.
type server struct {
	group         *eddy.Group
	plain, secure *stream.Server
	cert          *testcert.Cert
	stopped       chan struct{}
}

func startServer(loops int, fail func(error)) (*server, error) {
	group, err := eddy.NewGroup(loops, eddy.Config{})
	if err != nil {
		return nil, err
	}
	srv := &server{group: group, cert: testcert.New(), stopped: make(chan struct{})}
	config := stream.ServerConfig{Listen: stream.ListenConfig{OnError: fail}}
	if srv.plain, err = stream.ListenGroup(group, "tcp", "127.0.0.1:0", config); err == nil {
		srv.secure, err = stream.ListenGroup(group, "tcp", "127.0.0.1:0", config)
	}
	if err != nil {
		return nil, errors.Join(err, group.Close())
	}
	echo := &stream.Handler{
		Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) },
		Closed: func(s *stream.Stream, err error) {
			if err != nil && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
				fail(fmt.Errorf("the server's stream from %v failed: %w", s.RemoteAddr(), err))
			}
		},
	}
	srv.plain.Serve(func(s *stream.Stream) { s.SetHandler(echo) })
	tlsConfig := srv.cert.Server()
	srv.secure.Serve(func(lower *stream.Stream) {
		if s, err := tlsstream.Server(lower, tlsConfig, tlsstream.Config{}); err != nil {
			fail(err)
		} else {
			s.SetHandler(echo)
		}
	})
	go func() {
		defer close(srv.stopped)
		fail(group.Run(context.Background()))
	}()
	for _, loop := range group.Loops() { // so that their goroutines are there to be counted
		_ = loop.Remote().Call(context.Background(), func() {})
	}
	return srv, nil
}

func (srv *server) close() {
	srv.group.Stop()
	<-srv.stopped
	_ = srv.group.Close()
}
