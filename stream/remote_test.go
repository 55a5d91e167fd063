package stream_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

// writeUntilRefused returns how many bytes were accepted, and why no more were.
func writeUntilRefused(w io.Writer, p []byte) (total int, err error) {
	for n := 0; err == nil; total += n {
		n, err = w.Write(p)
		runtime.Gosched()
	}
	return total, err
}

func TestRemoteKeepsEachGoroutinesOrder(t *testing.T) {
	const writers, lines = 4, 600
	f := newFastFarm(t, 1, stream.ServerConfig{})
	g := f.admit(stream.Handler{})
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for i := range lines {
				line := fmt.Appendln(nil, w, i)
				var err error
				switch i % 3 {
				case 0:
					_, err = g.Write(line)
					clear(line) // it was copied
				case 1:
					err = g.Do(func(s *stream.Stream) { s.Write(line) })
				default:
					var b buffer.Buffer
					b.Write(line)
					err = g.WriteShared(&b)
					b.Reset()
				}
				assert.ErrorIs(t, err, nil)
			}
		})
	}
	writing.Wait()
	g.Close()
	var next [writers]int
	for in := bufio.NewScanner(g.peer); in.Scan(); {
		var w, i int
		if _, err := fmt.Sscan(in.Text(), &w, &i); err != nil || i != next[w] {
			t.Fatalf("got line %q, when the next were %v", in.Text(), next)
		}
		next[w]++
	}
	assert.Equal(t, "the lines of each writer", next, [...]int{lines, lines, lines, lines})
}

func TestRemoteEndsAStreamInEachWay(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	heard := make(chan string, 1)
	half := f.admit(stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { heard <- string(in.Next(in.Len())) }})
	f.send(half, "question")
	half.CloseWrite()
	_, err := half.Write([]byte("more"))
	assert.ErrorIs(t, err, net.ErrClosed)
	f.expectLast(half.peer, "question")
	f.send(half.peer, "!")
	assert.Equal(t, "the answer", farmAwait(f, heard), "!")
	half.Close()
	half.peer.Close()
	assert.OK(t, farmAwait(f, half.closed))

	cause := errors.New("cause")
	aborted := f.admit(stream.Handler{})
	aborted.Close()
	aborted.Abort(cause)
	assert.ErrorIs(t, farmAwait(f, aborted.closed), cause)
	assert.OK(t, aborted.Do(func(*stream.Stream) { heard <- "late" }))
	assert.Equal(t, "the function", farmAwait(f, heard), "late")
}

func TestRemoteOutlivesItsLoop(t *testing.T) {
	loop := eddytest.NewLoop(t, eddy.Config{MaxPosts: 1})
	s, _, err := stream.Pair(loop, stream.Config{})
	assert.OK(t, err)
	var closed error
	s.SetHandler(&stream.Handler{Closed: func(_ *stream.Stream, err error) { closed = err }})
	remote, ran := s.Remote(), 0
	count := func(*stream.Stream) { ran++ }
	assert.OK(t, remote.Do(count))
	assert.ErrorIs(t, remote.Do(count), eddy.ErrFull)
	_, err = remote.Write([]byte("bytes need no room"))
	assert.OK(t, err)

	assert.OK(t, loop.Close())
	assert.Equal(t, "the functions that ran", ran, 1)
	assert.Equal(t, "the unsent bytes", streamtest.Unsent(closed), 18)
	_, err = remote.Write([]byte("late"))
	assert.ErrorIs(t, err, net.ErrClosed)
	assert.ErrorIs(t, remote.Do(count), net.ErrClosed)
	remote.Close()
}

func TestRemoteSharesOnePayloadAcrossLoops(t *testing.T) {
	f := newFarm(t, 3, stream.ServerConfig{})
	guests := make([]*guest, 9)
	for i := range guests {
		guests[i] = f.admit(stream.Handler{})
	}
	memory, released := bytes.Repeat([]byte("a"), 256<<10), make(chan struct{}, len(guests))
	var payload buffer.Buffer
	payload.AppendRef(memory, func() { released <- struct{}{} })
	var sharers sync.WaitGroup
	for _, g := range guests {
		assert.OK(t, g.Do(func(s *stream.Stream) { s.Pause(stream.Writing) }))
		sharers.Go(func() { assert.ErrorIs(t, g.WriteShared(&payload), nil) })
	}
	sharers.Wait()
	payload.Reset()
	f.settle()

	want := strings.Repeat("b", len(memory))
	copy(memory, want) // no program may do this, but a copy would not show it
	for _, g := range guests {
		assert.Equal(t, "releases while a stream needs the payload", len(released), 0)
		g.Close()
		f.expectLast(g.peer, want)
	}
	f.settle()
	assert.Equal(t, "releases", len(released), 1)
}

func TestRemoteWritesReachNoLaterUserOfTheDescriptor(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	var successor *stream.Stream
	old := f.admit(stream.Handler{Closed: func(s *stream.Stream, _ error) {
		// Nothing has been opened since the close, so the new socket has the old one's number.
		successor, _ = stream.Dial(f.ctx, s.Loop(), "tcp", f.Addr().String(), stream.DialConfig{})
		_, err := s.WriteString("from the callback")
		assert.ErrorIs(t, err, net.ErrClosed)
	}})
	heard := make(chan int)
	f.serve(stream.Handler{
		Data: func(*stream.Stream, stream.Input) {},
		EOF:  func(s *stream.Stream) { heard <- s.Input().Len() },
	})
	assert.OK(t, old.Do(func(s *stream.Stream) { s.Abort(nil) }))
	assert.ErrorIs(t, farmAwait(f, old.closed), stream.ErrAborted)
	f.until("the next connection", func() bool { return f.Stats().Accepted == 2 })

	_, err := old.Write([]byte("from a goroutine"))
	assert.ErrorIs(t, err, net.ErrClosed)
	old.Abort(nil)
	assert.OK(t, old.Do(func(*stream.Stream) {
		successor.WriteString("!")
		successor.CloseWrite()
	}))
	assert.Equal(t, "the bytes on the next connection", farmAwait(f, heard), 1)
}

func TestRemoteWritesCutShortByACloseDisturbNobodyElse(t *testing.T) {
	const writes = 10_000
	f := newFastFarm(t, 1, stream.ServerConfig{})
	g := f.admit(stream.Handler{})
	f.serve(stream.Handler{Data: farmEcho})
	f.settle()
	var others sync.WaitGroup
	others.Go(func() {
		for range 20 {
			if got, err := farmVisit(f.Addr(), "hello"); got != "hello" || err != nil {
				t.Errorf("another client got %q and error %v", got, err)
			}
		}
	})
	accepted := 0
	for i := range writes {
		if i == writes/2 {
			assert.OK(t, f.loops[0].Remote().Post(g.s.Close))
		}
		n, err := g.Write([]byte("x"))
		if accepted += n; err != nil {
			assert.ErrorIs(t, err, net.ErrClosed)
		}
		if i%100 == 0 {
			runtime.Gosched()
		}
	}
	f.expectLast(g.peer, strings.Repeat("x", accepted))
	g.peer.Close()
	assert.OK(t, farmAwait(f, g.closed))
	others.Wait()
	assert.Equal(t, "further Closed callbacks", len(g.closed), 0)
}

func TestRemoteWritesRacingAResetAreRefusedOrCounted(t *testing.T) {
	f := newFastFarm(t, 1, stream.ServerConfig{})
	for range 10 {
		before := f.Stats().BytesWritten
		g := f.admit(stream.Handler{Data: farmEcho})
		var accepted atomic.Int64
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				n, err := writeUntilRefused(g, make([]byte, 16))
				assert.ErrorIs(t, err, net.ErrClosed)
				accepted.Add(int64(n))
			})
		}
		f.expect(g.peer, "\x00")
		assert.OK(t, g.peer.SetLinger(0))
		g.peer.Close()
		writers.Wait()
		err := farmAwait(f, g.closed)
		sent := int(f.Stats().BytesWritten - before)
		missedReset := err == nil && !wine.Running // which shows a reset as an end of file
		if unsent, n := streamtest.Unsent(err), int(accepted.Load()); missedReset || sent+unsent < n || unsent > n {
			t.Errorf("%d bytes were accepted and %d sent, and Closed was told %v", n, sent, err)
		}
	}
}

func TestRemoteWritersOfAStalledLoopAreToldAtTheLimit(t *testing.T) {
	const limit, size, writers = 256 << 10, 1000, 4
	for want, config := range map[error]stream.Config{
		stream.ErrOutputLimit: {MaxOutput: limit},
		stream.ErrMemoryLimit: {MaxLoopMemory: limit},
	} {
		f := newFarm(t, 1, stream.ServerConfig{Listen: stream.ListenConfig{Stream: config}})
		g := f.admit(stream.Handler{})
		resume := f.stall(f.loops[0])
		var accepted, told atomic.Int64
		var writing sync.WaitGroup
		for range writers {
			writing.Go(func() {
				n, err := writeUntilRefused(g, make([]byte, size))
				if accepted.Add(int64(n)); errors.Is(err, want) {
					told.Add(1)
				} else {
					assert.ErrorIs(t, err, net.ErrClosed)
				}
			})
		}
		writing.Wait()
		resume()
		n, err := int(accepted.Load()), farmAwait(f, g.closed)
		assert.ErrorIs(t, err, want)
		assert.Equal(t, "the writers told why", told.Load(), 1)
		if sent := int(f.Stats().BytesWritten); n < limit/4 || n > limit+size || sent+streamtest.Unsent(err) < n {
			t.Errorf("%d bytes were accepted and %d sent, and Closed was told %v", n, sent, err)
		}
	}
}

func TestRemoteCountsTheStreamsOwnOutputAgainstTheLimit(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxOutput: 100}}})
	g := f.admit(stream.Handler{})
	for range 3 { // bytes that have been sent do not count
		f.send(g, strings.Repeat("x", 200))
		f.expect(g.peer, strings.Repeat("x", 200))
		f.settle()
	}
	assert.OK(t, g.Do(func(s *stream.Stream) {
		s.Pause(stream.Writing)
		s.Write(make([]byte, 90))
	}))
	f.settle()
	n, err := writeUntilRefused(g, make([]byte, 1))
	assert.ErrorIs(t, err, stream.ErrOutputLimit)
	assert.Equal(t, "the bytes accepted", n, 11)
	assert.Equal(t, "the bytes unsent", streamtest.Unsent(farmAwait(f, g.closed)), 101)
}

func TestRemoteCloseDoesNotWaitForTheRunningCallback(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	var mu sync.Mutex
	inside := make(chan struct{})
	g := f.admit(stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		close(inside)
		mu.Lock()
		defer mu.Unlock()
		farmEcho(s, in)
	}})
	mu.Lock()
	f.send(g.peer, "1")
	farmAwait(f, inside)
	f.send(g, "2")
	g.Close()
	mu.Unlock()
	f.expectLast(g.peer, "12")
}

func TestRemoteIsTheOnlyWayInUnderDebug(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	s := f.admit(stream.Handler{}).s
	for name, call := range map[string]func(){
		"Stream.Write":      func() { s.Write(nil) },
		"Stream.Close":      s.Close,
		"Stream.Abort":      func() { s.Abort(nil) },
		"Stream.Pause":      func() { s.Pause(stream.Reading) },
		"Stream.SetHandler": func() { s.SetHandler(nil) },
		"Stream.Remote":     func() { s.Remote() },
		"Input.Len":         func() { s.Input().Len() },
		"Offload":           func() { stream.Offload[int](s, nil, nil, nil) },
	} {
		assert.Panics(t, name+": called from another goroutine", call)
	}
}

func TestRemoteLeavesNoGapWhenTheLoopClosesTheStreamFirst(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	g := f.admit(stream.Handler{})
	resume := f.stall(f.loops[0])
	assert.OK(t, f.loops[0].Remote().Post(g.s.Close))
	f.send(g, "first ")
	assert.OK(t, g.Do(func(s *stream.Stream) { s.WriteString("second ") }))
	f.send(g, "third")
	resume()
	f.expectLast(g.peer, "first ")
	g.peer.Close()
	assert.Equal(t, "the unsent bytes", streamtest.Unsent(farmAwait(f, g.closed)), len("third"))
}
