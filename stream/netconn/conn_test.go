package netconn_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
)

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	got, err := io.ReadAll(r)
	assert.OK(t, err)
	return string(got)
}

func send(t *testing.T, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	assert.OK(t, err)
}

// flood writes until the peer has stopped taking bytes, and returns how many were written.
func flood(t *testing.T, conn net.Conn) (total int) {
	t.Helper()
	block := make([]byte, 1<<20)
	for total < 256<<20 {
		assert.OK(t, conn.SetWriteDeadline(time.Now().Add(30*time.Millisecond)))
		n, err := conn.Write(block)
		if total += n; err != nil && total > 0 {
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
			assert.OK(t, conn.SetWriteDeadline(time.Time{}))
			return total
		}
	}
	t.Fatal("the writer was never held up")
	return total
}

func TestAddressesMirrorThePeers(t *testing.T) {
	conn, peer, _ := connect(t)
	assert.OK(t, conn.Close())
	assert.Equal(t, "the local address", conn.LocalAddr().(*net.TCPAddr).String(), peer.RemoteAddr().String())
	assert.Equal(t, "the remote address", conn.RemoteAddr().(*net.TCPAddr).String(), peer.LocalAddr().String())
}

func TestCloseWriteLeavesReadingOpen(t *testing.T) {
	conn, peer, _ := connect(t)
	send(t, conn, "question")
	assert.OK(t, conn.CloseWrite())
	_, err := conn.Write([]byte("more"))
	assert.ErrorIs(t, err, syscall.EPIPE)
	assert.Equal(t, "the question", readAll(t, peer), "question")
	send(t, peer, "answer")
	assert.OK(t, peer.Close())
	assert.Equal(t, "the answer", readAll(t, conn), "answer")
}

func TestEndOfFileLeavesWritingOpen(t *testing.T) {
	conn, peer, _ := connect(t)
	assert.OK(t, peer.CloseWrite())
	assert.Equal(t, "the input", readAll(t, conn), "")
	send(t, conn, "answer")
	assert.OK(t, conn.Close())
	assert.Equal(t, "the answer", readAll(t, peer), "answer")
}

func TestConnThatIsNotReadHoldsUpThePeer(t *testing.T) {
	conn, peer, srv := connect(t)
	sent := flood(t, peer)
	if n := srv.Stats().BytesRead; n > 128<<10 {
		t.Errorf("read ahead by %d bytes", n)
	}
	assert.OK(t, peer.CloseWrite())
	n, err := io.Copy(io.Discard, conn)
	assert.OK(t, err)
	if n < int64(sent) { // Windows may send more than a write that timed out admits
		t.Errorf("read %d bytes of %d", n, sent)
	}
}

func TestWriteThatTimesOutCountsWhatWillArrive(t *testing.T) {
	conn, peer, _ := connect(t)
	sent := flood(t, conn)
	assert.OK(t, conn.Close())
	n, err := io.Copy(io.Discard, peer)
	assert.OK(t, err)
	assert.Equal(t, "the bytes that arrived", int(n), sent)
}

func TestWriteMayPassTheOutputLimit(t *testing.T) {
	_, ln := newListener(t, stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxOutput: 4096}}})
	peer := dial(t, ln)
	conn, err := ln.Accept()
	assert.OK(t, err)
	var writers sync.WaitGroup
	for _, letter := range []string{"a", "b"} {
		writers.Go(func() {
			_, err := conn.Write(bytes.Repeat([]byte(letter), 100_000))
			assert.ErrorIs(t, err, nil)
		})
	}
	go func() {
		writers.Wait()
		conn.Close()
	}()
	a, b := strings.Repeat("a", 100_000), strings.Repeat("b", 100_000)
	if got := readAll(t, peer); got != a+b && got != b+a {
		t.Errorf("got %d bytes that are not one write after the other", len(got))
	}
}

func TestResetEndsAWaitingWriteAndIsNoEndOfFile(t *testing.T) {
	conn, peer, _ := connect(t)
	flood(t, peer) // so that the stream is not reading
	flood(t, conn)
	assert.OK(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	assert.OK(t, peer.SetLinger(0))
	go peer.Close()
	_, writeErr := conn.Write(make([]byte, 32<<20))
	_, readErr := io.Copy(io.Discard, conn)
	for _, err := range []error{writeErr, readErr} {
		if !errors.As(err, new(syscall.Errno)) {
			t.Errorf("got error %v, want the system's", err)
		}
	}
}

func TestInputOutlivesAnAbortedStream(t *testing.T) {
	conn, peer, srv := connect(t)
	send(t, peer, "last words")
	assert.Eventually(t, "the input", func() bool { return srv.Stats().BytesRead == 10 })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, srv.Shutdown(ctx), context.Canceled)
	got, err := io.ReadAll(conn)
	assert.Equal(t, "the input", string(got), "last words")
	assert.ErrorIs(t, err, stream.ErrShutdown)
	_, err = conn.Write([]byte("x"))
	assert.ErrorIs(t, err, stream.ErrShutdown)
}

func TestNewTakesOverInTheMiddleOfTheInput(t *testing.T) {
	srv, ln := newListener(t, stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{ReadLow: 6}}})
	conns := make(chan net.Conn, 1)
	srv.Serve(func(s *stream.Stream) {
		s.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
			in.Discard(len("hello "))
			s.Pause(stream.Reading | stream.Writing)
			conn, err := netconn.New(s)
			assert.ErrorIs(t, err, nil)
			conns <- conn
		}})
	})
	peer := dial(t, ln)
	send(t, peer, "hello you")
	assert.OK(t, peer.CloseWrite())
	conn := <-conns
	send(t, conn, readAll(t, conn))
	assert.OK(t, conn.Close())
	assert.Equal(t, "the echo", readAll(t, peer), "you")
}

func TestClosingTheLoopEndsWaitingCalls(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{})
	s, _, err := stream.Pair(loop, stream.Config{})
	assert.OK(t, err)
	conn, err := netconn.New(s)
	assert.OK(t, err)
	var callers sync.WaitGroup
	for _, call := range []func([]byte) (int, error){conn.Read, conn.Write} {
		callers.Go(func() {
			_, err := call(make([]byte, 1))
			assert.ErrorIs(t, err, net.ErrClosed)
		})
	}
	assert.OK(t, loop.RunOnce(t.Context()))
	assert.OK(t, loop.Close())
	callers.Wait()
	_, err = netconn.New(s)
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestDebugCatchesTheLoopWaitingForItself(t *testing.T) {
	loop := eddytest.StartGroup(t, 1, eddy.Config{}).Loops()[0]
	conn, _ := overPair(t, loop, func(s *stream.Stream, _ bool) (*stream.Stream, error) { return s, nil })
	for name, call := range map[string]func([]byte) (int, error){"Read": conn.Read, "Write": conn.Write} {
		assert.OK(t, loop.Remote().Call(t.Context(), func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "netconn.Conn."+name+": called from the loop") {
					t.Errorf("%s: got panic %q", name, got)
				}
			}()
			_, _ = call(nil)
		}))
	}
}

func TestReadWriteAndCloseRace(t *testing.T) {
	const rounds, batch = 100, 100
	loop := fastLoop(t)
	echo := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}

	untilClosed := func(call func([]byte) (int, error)) {
		var err error
		for p := make([]byte, 1); err == nil; {
			_, err = call(p)
		}
		if !errors.Is(err, net.ErrClosed) {
			t.Errorf("got error %v, want %v", err, net.ErrClosed)
		}
	}
	for range rounds {
		var racers sync.WaitGroup
		assert.OK(t, loop.Remote().Call(t.Context(), func() {
			for range batch {
				near, far, _ := stream.Pair(loop, stream.Config{})
				far.SetHandler(echo)
				conn, _ := netconn.New(near)
				racers.Go(func() { untilClosed(conn.Read) })
				racers.Go(func() { untilClosed(conn.Write) })
				racers.Go(func() { conn.Close() })
			}
		}))
		racers.Wait()
	}
}

func TestWaitingWriteLearnsOfAResetWhileInputIsUnread(t *testing.T) {
	if wine.Running {
		t.Skip("this system hides resets")
	}
	conn, peer, srv := connect(t)
	const input = 70 << 10
	_, err := peer.Write(streamtest.Noise(input))
	assert.OK(t, err)
	for srv.Stats().BytesRead < 64<<10 {
		time.Sleep(time.Millisecond)
	}
	_, err = peer.Write([]byte("last words"))
	assert.OK(t, err)
	failed := make(chan error)
	go func() {
		_, err := conn.Write(streamtest.Noise(streamtest.Flood))
		failed <- err
	}()
	_, err = peer.Read(make([]byte, 1))
	assert.OK(t, errors.Join(err, peer.SetLinger(0), peer.Close()))
	if err := <-failed; !errors.As(err, new(syscall.Errno)) {
		t.Errorf("Write failed with %v", err)
	}
	got, err := io.ReadAll(conn)
	if want := string(streamtest.Noise(input)) + "last words"; string(got) != want || err == nil {
		t.Errorf("Read gave %d of %d bytes, and %v", len(got), len(want), err)
	}
}
