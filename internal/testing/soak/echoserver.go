package main

import (
	"errors"
	"fmt"
	"syscall"

	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// listenEcho makes the server echo, with default settings.
func (srv *server) listenEcho() (err error) {
	config := stream.ServerConfig{Listen: stream.ListenConfig{OnError: exitOn}}
	if srv.plain, err = stream.ListenGroup(srv.group, "tcp", srv.Addresses.Plain, config); err != nil {
		return err
	}
	if srv.secure, err = stream.ListenGroup(srv.group, "tcp", srv.Addresses.Secure, config); err != nil {
		return err
	}
	echo := &stream.Handler{
		Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) },
		Closed: func(s *stream.Stream, err error) {
			if err != nil && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
				exitOn(fmt.Errorf("the server's stream from %v failed: %w", s.RemoteAddr(), err))
			}
		},
	}
	srv.plain.Serve(func(s *stream.Stream) { s.SetHandler(echo) })
	tlsConfig := srv.cert.Server()
	srv.secure.Serve(func(lower *stream.Stream) {
		s, err := tlsstream.Server(lower, tlsConfig, tlsstream.Config{})
		exitOn(err)
		s.SetHandler(echo)
	})
	return nil
}
