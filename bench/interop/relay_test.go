package interop

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// countingRelay passes one connection on to a server, and counts the bytes each way.
func countingRelay(t *testing.T, server string) (addr string, up, down *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	t.Cleanup(func() { listener.Close() })
	far, err := net.Dial("tcp", server)
	assert.OK(t, err)
	t.Cleanup(func() { far.Close() })
	up, down = new(atomic.Int64), new(atomic.Int64)
	pass := func(to, from net.Conn, count *atomic.Int64) {
		_, _ = io.Copy(to, io.TeeReader(from, counter{count}))
		_ = to.(*net.TCPConn).CloseWrite()
	}
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		go pass(far, near, up)
		go pass(near, far, down)
		<-t.Context().Done()
	}()
	return listener.Addr().String(), up, down
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}
