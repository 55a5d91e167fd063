package stream_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

const farmPatience = 30 * time.Second

// A farm is a server on a running group, which the test uses from outside.
type farm struct {
	*stream.Server
	t     *testing.T
	ctx   context.Context // ends if the test hangs
	loops []*eddy.Loop
}

func newFarm(t *testing.T, loops int, config stream.ServerConfig) *farm {
	t.Helper()
	return farmOn(t, eddytest.StartGroup(t, loops, eddy.Config{}), config)
}

// newFastFarm is newFarm without the cost of Config.Debug.
func newFastFarm(t *testing.T, loops int, config stream.ServerConfig) *farm {
	t.Helper()
	group := farmGroup(t, loops)
	result := make(chan error)
	go func() { result <- group.Run(context.Background()) }()
	t.Cleanup(func() {
		group.Stop()
		assert.ErrorIs(t, <-result, nil)
	})
	return farmOn(t, group, config)
}

// farmGroup returns a group that is not running.
func farmGroup(t *testing.T, loops int) *eddy.Group {
	t.Helper()
	eddytest.CheckLeaks(t)
	group, err := eddy.NewGroup(loops, eddy.Config{})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, group.Close()) })
	return group
}

func farmOn(t *testing.T, group *eddy.Group, config stream.ServerConfig) *farm {
	t.Helper()
	srv, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", config)
	assert.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), farmPatience)
	t.Cleanup(cancel)
	return &farm{srv, t, ctx, group.Loops()}
}

func farmEcho(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }

func (f *farm) serve(h stream.Handler) { f.Serve(func(s *stream.Stream) { s.SetHandler(&h) }) }

func (f *farm) dial() *net.TCPConn {
	f.t.Helper()
	conn := dialNet(f.t, f.Addr())
	assert.OK(f.t, conn.SetDeadline(time.Now().Add(farmPatience)))
	return conn.(*net.TCPConn)
}

// A guest is one connection of a farm, seen from both ends.
type guest struct {
	*stream.Remote
	s      *stream.Stream
	peer   *net.TCPConn
	closed chan error // what Closed was told
}

// admit connects a client whose stream has h for a handler.
func (f *farm) admit(h stream.Handler) *guest {
	f.t.Helper()
	g := &guest{closed: make(chan error, 2)}
	inner, ready := h.Closed, make(chan *stream.Stream, 1)
	h.Closed = func(s *stream.Stream, err error) {
		if inner != nil {
			inner(s, err)
		}
		g.closed <- err
	}
	f.Serve(func(s *stream.Stream) {
		s.SetHandler(&h)
		g.Remote = s.Remote()
		ready <- s
	})
	g.peer = f.dial()
	g.s = farmAwait(f, ready)
	return g
}

func farmAwait[T any](f *farm, c <-chan T) (v T) {
	f.t.Helper()
	select {
	case v = <-c:
	case <-f.ctx.Done():
		f.t.Fatal("gave up waiting")
	}
	return v
}

func (f *farm) until(what string, holds func() bool) {
	f.t.Helper()
	for ; !holds(); time.Sleep(100 * time.Microsecond) {
		if f.ctx.Err() != nil {
			f.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// settle gives every loop a few iterations, in which to do what it has been asked.
func (f *farm) settle() {
	f.t.Helper()
	for range 3 {
		for _, loop := range f.loops {
			assert.OK(f.t, loop.Remote().Call(f.ctx, func() {}))
		}
	}
}

// stall keeps the loop inside a callback until resume is called.
func (f *farm) stall(loop *eddy.Loop) (resume func()) {
	f.t.Helper()
	ctx, resume := context.WithCancel(f.ctx)
	inside := make(chan struct{})
	assert.OK(f.t, loop.Remote().Post(func() {
		close(inside)
		<-ctx.Done()
	}))
	farmAwait(f, inside)
	return resume
}

func (f *farm) send(w io.Writer, text string) {
	f.t.Helper()
	_, err := io.WriteString(w, text)
	assert.OK(f.t, err)
}

func (f *farm) expect(r io.Reader, want string) {
	f.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	assert.OK(f.t, err)
	if string(got) != want {
		f.t.Errorf("got %.80q, want %.80q", got, want)
	}
}

// expectLast is like expect, and wants a clean end after it.
func (f *farm) expectLast(r io.Reader, want string) {
	f.t.Helper()
	f.expect(r, want)
	if n, err := r.Read(make([]byte, 100)); err != io.EOF {
		f.t.Errorf("got %d more bytes and error %v, want end of file", n, err)
	}
}

func (f *farm) ping(conn net.Conn) {
	f.t.Helper()
	f.send(conn, "ping")
	f.expect(conn, "ping")
}

func (f *farm) expectReset(r io.Reader) {
	f.t.Helper()
	_, err := io.Copy(io.Discard, r)
	if !errors.As(err, new(syscall.Errno)) && (err != nil || !wine.Running) { // which shows a reset as an end of file
		f.t.Errorf("got error %v, want a reset", err)
	}
}

func (f *farm) expectRefusal() {
	f.t.Helper()
	refuses := func() bool {
		conn, err := net.Dial("tcp", f.Addr().String())
		if err == nil {
			conn.Close()
		}
		return err != nil
	}
	if wine.Running { // a cancelled poll request may still hold the socket
		assert.Eventually(f.t, "the server to stop listening", refuses)
	} else if !refuses() {
		f.t.Error("the server is listening")
	}
}

// farmVisit sends text on a connection of its own, and returns the whole answer.
func farmVisit(addr net.Addr, text string) (string, error) {
	conn, err := net.Dial(addr.Network(), addr.String())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(farmPatience))
	_, err = io.WriteString(conn, text)
	err = cmp.Or(err, conn.(interface{ CloseWrite() error }).CloseWrite())
	answer, readErr := io.ReadAll(conn)
	return string(answer), cmp.Or(err, readErr)
}
