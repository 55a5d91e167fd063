package streamtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// These are about a stream that has yet to reply to its peer.
var deferredTests = []func(*testing.T, fixture){
	pacedReplyOutlivesEndOfFile,
	bareWriteAfterTheDefaultCloseSaysWhy,
	deferredReplyOutlivesEndOfFile,
	laterWritesWaitBehindADeferredReply,
	closeWaitsForADeferredReply,
	deferredRepliesHoldUpReading,
	abortedReplyResetsAfterWhatCameBefore,
	forgottenReplyEndsAtTheStallLimit,
	copyIntoARemoteWaitsForRoom,
	copyIntoAReplyIgnoresWhatWaitsBehindIt,
	quietCopyEndsAtTheStallLimit,
	failedCopyResetsAPeerThatHasFinishedAsking,
	remoteWritesOnTheLoopKeepTheirOrder,
	writeToAReplyLetsNoOtherGoroutineIn,
	closingTheLoopResetsAPeerOwedAReply,
}

// ask has a send a request and end of file to b, which has no EOF callback and answers with fn.
func (x fixture) ask(config stream.Config, fn func(b *End)) (a, b *End) {
	a, b = x.connect(config)
	b.Change(func(h *stream.Handler) { h.EOF = nil })
	b.OnData = func(in stream.Input) {
		if _, ok := in.Line(buffer.LF); ok {
			fn(b)
		}
	}
	a.WriteString("GET\n")
	a.CloseWrite()
	return a, b
}

// postpone is ask with a deferred reply. It returns once b has met end of file.
func (x fixture) postpone() (a, b *End, reply *stream.Reply) {
	a, b = x.ask(stream.Config{}, func(b *End) { reply = b.Defer() })
	x.Until("the request", func() bool { return reply != nil })
	x.Settle()
	return a, b, reply
}

func pacedReplyOutlivesEndOfFile(_ *testing.T, x fixture) {
	a, b := x.ask(stream.Config{}, func(b *End) { b.Produce(Noise(4<<20), nil) })
	a.AwaitBytes(Noise(4 << 20))
	a.AwaitClosed(nil)
	b.AwaitClosed(nil)
}

func bareWriteAfterTheDefaultCloseSaysWhy(t *testing.T, x fixture) {
	var early *stream.Remote
	_, b := x.ask(stream.Config{}, func(b *End) { early = b.Remote() })
	b.AwaitClosed(nil)
	for _, w := range []io.Writer{b, early, b.Defer()} {
		_, err := w.Write([]byte("late"))
		if !errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), "end of file") || !strings.Contains(err.Error(), "Defer") {
			t.Errorf("a write to a %T failed with %v", w, err)
		}
	}
}

func deferredReplyOutlivesEndOfFile(t *testing.T, x fixture) {
	for _, later := range []func(func()){
		func(fn func()) { x.After(0, fn) },
		x.spawn,
	} {
		a, b, reply := x.postpone()
		assert.MustEqual(t, "the asker's events", strings.TrimSuffix(a.Events(), "drained"), "")
		later(func() {
			_, _ = reply.WriteString("late")
			_ = reply.Close()
		})
		a.AwaitClosed(nil)
		a.AwaitText("late")
		b.AwaitClosed(nil)
		_, err := reply.WriteString("more")
		assert.MustEqual(t, "whether a finished reply is closed", errors.Is(err, net.ErrClosed), true)
	}
}

func laterWritesWaitBehindADeferredReply(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	var first, second *stream.Reply
	b.OnData = func(in stream.Input) {
		in.Forward(b.Stream, 1)
		first = b.Defer()
		in.Forward(b.Stream, 1)
		second = b.Defer()
		_, _ = b.Remote().Write([]byte("6"))
	}
	a.WriteString("14")
	a.AwaitText("1")
	_, _ = second.WriteString("5")
	assert.OK(t, second.Close())
	_, _ = first.WriteString("2")
	a.AwaitText("12")
	x.Settle()
	assert.MustEqual(t, "what waits", b.Buffered(), 3)
	_, _ = first.WriteString("3")
	assert.OK(t, first.Close())
	b.WriteString("7")
	a.AwaitText("1234567")
}

func closeWaitsForADeferredReply(t *testing.T, x fixture) {
	for _, end := range waysToClose[:2] {
		a, b := x.connect(stream.Config{})
		a.OnEOF = a.Close
		reply := b.Defer()
		b.WriteString("bye")
		end(b)
		x.Settle()
		assert.MustEqual(t, "the peer's events", a.Events(), "")
		_, err := reply.WriteString("answer ")
		assert.OK(t, errors.Join(err, reply.Close()))
		a.AwaitClosed(nil)
		a.AwaitText("answer bye")
		b.AwaitClosed(nil)
	}
}

func deferredRepliesHoldUpReading(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{MaxJobs: 3, WriteHigh: 1000})
	var replies []*stream.Reply
	b.OnData = func(in stream.Input) {
		for !b.Paused() && in.Discard(1) == 1 {
			replies = append(replies, b.Defer())
		}
	}
	a.WriteString("12345")
	x.Until("the requests", b.Paused)
	x.Settle()
	assert.MustEqual(t, "the replies outstanding", len(replies), 3)

	_, _ = replies[2].Write(Noise(2000))
	assert.OK(t, replies[0].Close())
	x.Settle()
	assert.MustEqual(t, "the replies begun while one holds too much", len(replies), 3)
	assert.OK(t, replies[1].Close())
	a.AwaitBytes(Noise(2000))
	x.Until("the other requests", func() bool { return len(replies) == 5 })
}

func abortedReplyResetsAfterWhatCameBefore(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{Linger: 50 * time.Millisecond})
	a.OnEOF = a.Close
	first, second, third := b.Defer(), b.Defer(), b.Defer()
	_, _ = third.WriteString("never")
	_, _ = second.WriteString("half")
	second.Abort(errTest)
	x.Settle()
	_, _ = first.WriteString("whole ")
	assert.OK(t, first.Close())
	b.AwaitClosed(errTest)
	between(t, "the unsent bytes", b.Unsent(), len("never"), 100)
	a.Await("closed")
	a.AwaitText("whole half")
	x.wantReset(a)
	assert.MustEqual(t, "the cause", context.Cause(third.Context()), errTest)
}

func forgottenReplyEndsAtTheStallLimit(_ *testing.T, x fixture) {
	a, b := x.ask(stream.Config{StallTimeout: 20 * time.Millisecond}, func(b *End) { b.Defer() })
	b.AwaitClosed(stream.ErrStalled)
	a.Await("closed")
	x.wantReset(a)
}

// A countingReader hides its source's WriteTo.
type countingReader struct {
	src  io.Reader
	read chan int
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	r.read <- n
	return n, err
}

// copyInBackground copies p to w on another goroutine, then calls then. It returns once the copy has begun.
func (x fixture) copyInBackground(w io.Writer, p []byte, then func()) {
	src := countingReader{bytes.NewReader(p), make(chan int, len(p)/100)}
	done := make(chan struct{})
	x.spawn(func() {
		defer close(done)
		if _, err := io.Copy(w, src); err == nil {
			then()
		}
	})
	x.T.Cleanup(func() {
		_ = x.Close()
		x.awaitClose(done)
	})
	env.Of(x.Loop).Await(func() bool { return len(src.read) > 0 })
	<-src.read
}

// spawn starts a goroutine, and awaitClose waits for one, in ways that a simulation can follow.
func (x fixture) spawn(work func()) { env.Of(x.Loop).Go(work) }

func (x fixture) awaitClose(c <-chan struct{}) {
	env.Of(x.Loop).Await(func() bool { return env.IsClosed(c) })
	<-c
}

// writeElsewhere writes text on another goroutine, and waits for that.
func (x fixture) writeElsewhere(remote *stream.Remote, text string) {
	written := make(chan struct{})
	x.spawn(func() {
		defer close(written)
		_, _ = remote.Write([]byte(text))
	})
	x.awaitClose(written)
}

// A gate is a reader that ends once its channel is closed.
type gate struct {
	fixture
	opened chan struct{}
}

func (g gate) Read([]byte) (int, error) {
	g.awaitClose(g.opened)
	return 0, io.EOF
}

func copyIntoARemoteWaitsForRoom(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{MaxOutput: 1 << 20})
	b.Change(func(h *stream.Handler) { h.EOF, h.Drained = nil, nil })
	a.Pause(stream.Reading)
	x.copyInBackground(b.Remote(), Noise(8<<20), func() {})
	a.CloseWrite()
	x.Until("the output to fill", func() bool { return b.Full() || b.Count("closed") > 0 })
	x.Settle()
	between(t, "the output", b.Buffered(), 0, 2<<20)
	a.Resume(stream.Reading)
	a.AwaitBytes(Noise(8 << 20))
	b.AwaitClosed(nil)
}

func copyIntoAReplyIgnoresWhatWaitsBehindIt(_ *testing.T, x fixture) {
	a, b, reply := x.postpone()
	b.Write(Noise(2 << 20)[1<<20:])
	x.copyInBackground(reply, Noise(1<<20), func() { _ = reply.Close() })
	a.AwaitBytes(Noise(2 << 20))
	b.AwaitClosed(nil)
}

// copyPastEndOfFile has b copy "part" and then the rest to its peer, which sends end of file. The rest
// is read once release is called.
func (x fixture) copyPastEndOfFile(config stream.Config, rest io.Reader) (a, b *End, release func()) {
	gate := gate{x, make(chan struct{})}
	release = sync.OnceFunc(func() { close(gate.opened) })
	x.T.Cleanup(release)
	a, b = x.connect(config)
	b.Change(func(h *stream.Handler) { h.EOF = nil })
	remote := b.Remote()
	x.spawn(func() { _, _ = remote.ReadFrom(io.MultiReader(strings.NewReader("part"), gate, rest)) })
	a.AwaitText("part")
	a.CloseWrite()
	x.Settle()
	return a, b, release
}

func quietCopyEndsAtTheStallLimit(_ *testing.T, x fixture) {
	a, b, _ := x.copyPastEndOfFile(stream.Config{StallTimeout: 100 * time.Millisecond}, strings.NewReader(""))
	b.AwaitClosed(stream.ErrStalled)
	a.Await("closed")
	x.wantReset(a)
}

func failedCopyResetsAPeerThatHasFinishedAsking(_ *testing.T, x fixture) {
	a, b, release := x.copyPastEndOfFile(stream.Config{Linger: 50 * time.Millisecond}, iotest.ErrReader(errTest))
	release()
	b.AwaitClosed(errTest)
	a.Await("closed")
	x.wantReset(a)
}

func writeToAReplyLetsNoOtherGoroutineIn(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	remote, reply := b.Remote(), b.Defer()
	b.WriteString("[")
	_, _ = reply.WriteString("reply")
	_ = reply.Close()
	x.writeElsewhere(remote, "other")
	b.WriteString("]")
	a.AwaitText("reply[]other")
}

func remoteWritesOnTheLoopKeepTheirOrder(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	remote := b.Remote()
	write := func() {
		_, _ = remote.Write([]byte("1"))
		b.WriteString("2")
		_, _ = remote.Write([]byte("3"))
	}
	write()
	a.AwaitText("123")
	x.After(0, write)
	a.AwaitText("123123")

	x.After(0, func() {
		b.WriteString("[")
		x.writeElsewhere(remote, "another goroutine's")
		b.WriteString("]")
	})
	a.AwaitText("123123[]another goroutine's")
}

func closingTheLoopResetsAPeerOwedAReply(t *testing.T, x fixture) {
	_, b, reply := x.postpone()
	b.WriteString("behind")
	assert.OK(t, x.Close())
	b.AwaitClosed(eddy.ErrClosed)
	between(t, "the unsent bytes", b.Unsent(), len("behind"), 100)
	assert.MustEqual(t, "the cause", context.Cause(reply.Context()), eddy.ErrClosed)
}
