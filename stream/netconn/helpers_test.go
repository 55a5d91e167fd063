package netconn_test

import (
	"context"
	"net"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
)

const testTimeout = 30 * time.Second

func newListener(t *testing.T, config stream.ServerConfig) (*stream.Server, *netconn.Listener) {
	t.Helper()
	srv, err := stream.ListenGroup(eddytest.StartGroup(t, 2, eddy.Config{}), "tcp", "127.0.0.1:0", config)
	assert.OK(t, err)
	return srv, netconn.NewListener(srv)
}

// fastLoop returns a running loop without the cost of Config.Debug.
func fastLoop(t *testing.T) *eddy.Loop {
	t.Helper()
	eddytest.CheckLeaks(t)
	loop, err := eddy.New(eddy.Config{})
	assert.OK(t, err)
	result := make(chan error)
	go func() { result <- loop.RunForever(context.Background()) }()
	t.Cleanup(func() {
		loop.Remote().Stop()
		assert.ErrorIs(t, <-result, eddy.ErrStopped)
		assert.OK(t, loop.Close())
	})
	return loop
}

func dial(t *testing.T, ln net.Listener) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", ln.Addr().String())
	assert.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	assert.OK(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn.(*net.TCPConn)
}

// connect returns a Conn, its peer from package net, and its server.
func connect(t *testing.T) (*netconn.Conn, *net.TCPConn, *stream.Server) {
	t.Helper()
	srv, ln := newListener(t, stream.ServerConfig{})
	peer := dial(t, ln)
	conn, err := ln.Accept()
	assert.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	assert.OK(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn.(*netconn.Conn), peer, srv
}

// view makes a stream on loop, and returns it as a Conn.
func view(t *testing.T, loop *eddy.Loop, open func() (*stream.Stream, error)) (conn *netconn.Conn) {
	t.Helper()
	var err error
	assert.OK(t, loop.Remote().Call(t.Context(), func() {
		var s *stream.Stream
		if s, err = open(); err == nil {
			conn, err = netconn.New(s)
		}
	}))
	assert.OK(t, err)
	return conn
}
