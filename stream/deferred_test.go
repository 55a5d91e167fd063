package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// offloader returns a handler that gives each line to work, and answers with a line.
func offloader(t *testing.T, config eddy.PoolConfig, work func(ctx context.Context, line string) string) stream.Handler {
	pool, err := eddy.NewPool(config)
	assert.OK(t, err)
	return stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		for !s.Paused() {
			borrowed, ok := in.Line(buffer.LF)
			if !ok {
				return
			}
			line := string(borrowed)
			stream.Offload(s, pool,
				func(ctx context.Context) (string, error) { return work(ctx, line), nil },
				func(answer string, err error) {
					if err != nil {
						answer = err.Error()
					}
					fmt.Fprintln(s, answer)
				})
		}
	}}
}

func TestOffloadAnswersInOrderAndBeforeTheClose(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	lastDone := make(chan struct{})
	g := f.admit(offloader(t, eddy.PoolConfig{Workers: 2}, func(_ context.Context, line string) string {
		switch line {
		case "slow":
			<-lastDone
		case "bad":
			panic("boom")
		case "last":
			close(lastDone)
		}
		return line
	}))
	f.send(g.peer, "slow\nquick\nbad\nlast\n")
	assert.OK(t, g.peer.CloseWrite())
	f.expectLast(g.peer, "slow\nquick\npanic: boom\nlast\n")
	assert.OK(t, farmAwait(f, g.closed))
}

func TestOffloadAnswersARefusalInItsTurn(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	gate := make(chan struct{})
	g := f.admit(offloader(t, eddy.PoolConfig{Workers: 1, MaxQueue: 1}, func(_ context.Context, line string) string {
		<-gate
		return line
	}))
	f.send(g.peer, "1\n2\n3\n")
	f.until("the requests", func() bool { return f.Stats().BytesRead == 6 })
	f.settle()
	close(gate)
	f.expect(g.peer, "1\n2\n"+eddy.ErrPoolFull.Error()+"\n")
}

// floodLines sends copies of line until the server has stopped taking them.
func (f *farm) floodLines(g *guest, line string) {
	f.t.Helper()
	block := []byte(strings.Repeat(line, 1+1<<20/len(line)))
	for range 256 {
		assert.OK(f.t, g.peer.SetWriteDeadline(time.Now().Add(30*time.Millisecond)))
		if _, err := g.peer.Write(block); errors.Is(err, os.ErrDeadlineExceeded) && f.Stats().BytesRead > 0 {
			f.settle()
			return
		}
	}
	f.t.Fatal("the sender was never held up")
}

func TestOffloadToASlowWorkerHoldsUpThePeer(t *testing.T) {
	f := newFastFarm(t, 1, stream.ServerConfig{})
	var begun atomic.Int64
	gate := make(chan struct{})
	g := f.admit(offloader(t, eddy.PoolConfig{Workers: 100}, func(ctx context.Context, _ string) string {
		begun.Add(1)
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return "."
	}))
	f.floodLines(g, strings.Repeat("x", 999)+"\n")
	f.until("the jobs", func() bool { return begun.Load() >= 16 })
	assert.Equal(t, "the jobs that have begun", begun.Load(), 16)
	if n := f.Stats().BytesRead; n > 16*1000+64<<10 {
		t.Errorf("the stream took in %d bytes", n)
	}
	close(gate)
	f.expect(g.peer, strings.Repeat(".\n", 100))
}

func TestOffloadTakesNoMoreJobsForAPeerThatDoesNotRead(t *testing.T) {
	const size = 100 << 10
	f := newFastFarm(t, 1, stream.ServerConfig{})
	var begun atomic.Int64
	answer := strings.Repeat("x", size-1)
	g := f.admit(offloader(t, eddy.PoolConfig{}, func(context.Context, string) string {
		begun.Add(1)
		return answer
	}))
	assert.OK(t, g.Do(func(s *stream.Stream) { s.Pause(stream.Writing) }))
	f.send(g.peer, strings.Repeat("\n", 40))
	buffered := 0
	f.until("the write high mark", func() bool {
		assert.OK(t, f.loops[0].Remote().Call(f.ctx, func() { buffered = g.s.Buffered() }))
		return buffered > 256<<10
	})
	f.settle()
	assert.OK(t, f.loops[0].Remote().Call(f.ctx, func() { buffered = g.s.Buffered() }))
	assert.Equal(t, "the output", buffered, 3*size)
	if n := begun.Load(); n > 3+16 {
		t.Errorf("%d jobs have begun", n)
	}
	assert.OK(t, g.Do(func(s *stream.Stream) { s.Resume(stream.Writing) }))
	_, err := io.CopyN(io.Discard, g.peer, 40*size)
	assert.OK(t, err)
}

func TestOffloadedJobsAreCancelledWithTheirStream(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	pool, err := eddy.NewPool(eddy.PoolConfig{Workers: 1})
	assert.OK(t, err)
	for _, end := range []func(*stream.Stream){(*stream.Stream).Close, func(s *stream.Stream) { s.Abort(nil) }} {
		g := f.admit(stream.Handler{})
		events := make(chan string, 10)
		offload := func(s *stream.Stream) {
			stream.Offload(s, pool, func(ctx context.Context) (int, error) {
				events <- "begun"
				<-ctx.Done()
				events <- "cancelled"
				return 0, nil
			}, func(int, error) { t.Error("a job was answered after its stream had closed") })
		}
		assert.OK(t, g.Do(offload))
		assert.Equal(t, "the job", farmAwait(f, events), "begun")
		assert.OK(t, g.Do(end))
		assert.OK(t, g.Do(offload))
		assert.Equal(t, "the job", farmAwait(f, events), "cancelled")
		g.peer.Close()
		_ = farmAwait(f, g.closed)
		f.settle()
		assert.Equal(t, "further events", len(events), 0)
	}
}

func TestOffloadLetsOtherWritesGoFirst(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	gate := make(chan struct{})
	h := offloader(t, eddy.PoolConfig{}, func(context.Context, string) string {
		<-gate
		return "answer"
	})
	g := f.admit(stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		h.Data(s, in)
		s.WriteString("working ")
	}})
	f.send(g.peer, "\n")
	f.expect(g.peer, "working ")
	close(gate)
	f.expect(g.peer, "answer\n")
}

func TestJobFinishesAReplyThatOutputAndACloseWaitFor(t *testing.T) {
	f := newFarm(t, 1, stream.ServerConfig{})
	pool, err := eddy.NewPool(eddy.PoolConfig{})
	assert.OK(t, err)
	behind := strings.Repeat("x", 1<<20)
	g := f.admit(stream.Handler{Data: func(s *stream.Stream, _ stream.Input) {
		reply := s.Defer()
		stream.Offload(s, pool, func(context.Context) (string, error) { return "first", nil }, func(text string, _ error) {
			_, _ = reply.WriteString(text)
			_ = reply.Close()
		})
		s.WriteString(behind)
		s.Close()
	}})
	f.send(g.peer, "?")
	f.expectLast(g.peer, "first"+behind)
}

func TestReplyIsPacedOnTheLoopByFullAndDrained(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		a, b := r.Connect(kind, stream.Config{MaxOutput: 2 << 20})
		empty, reply := b.Defer(), b.Defer()
		want := streamtest.Noise(5 << 20)
		rest := want[:4<<20]
		b.Write(want[len(rest):])
		b.OnDrained = func() {
			for ; len(rest) > 0 && !reply.Full(); rest = rest[1<<15:] {
				_, _ = reply.Write(rest[:1<<15])
			}
			if len(rest) == 0 {
				_ = reply.Close()
			}
		}
		b.OnDrained()
		assert.Equal(t, "what is left while the reply is not the first", len(rest), 4<<20)
		assert.OK(t, empty.Close())
		a.AwaitBytes(want)
	})
}

func TestFlushAppliesToOutputBehindAReply(t *testing.T) {
	r := newRig(t)
	near, far := streamtest.Pair.Connect(t, r.Loop, stream.Config{})
	var held buffer.Buffer // as in a compressor
	s := assert.Must(stream.Stack(near, stream.Filter{Out: func(dst, src *buffer.Buffer, _ int, mode stream.Mode) error {
		src.MoveTo(&held, src.Len())
		if mode != stream.Normal {
			held.MoveTo(dst, held.Len())
		}
		return nil
	}}))
	peer, reply := r.Watch(far), s.Defer()
	s.WriteString(" end")
	s.Flush()
	r.Settle()
	_, _ = reply.WriteString("body")
	assert.OK(t, reply.Close())
	r.Settle()
	assert.Equal(t, "what has arrived", string(peer.Got), "body end")
}

func TestResetEndsAStreamAtItsReadHighMarkAtOnceIfNothingMoreCame(t *testing.T) {
	if streamtest.TCP.NoReset {
		t.Skip("this system has no reset")
	}
	a, b := newRig(t).Connect(streamtest.TCP, stream.Config{ReadHigh: 4})
	b.Hoard()
	a.WriteString("abcd")
	b.AwaitInput(4)
	a.Abort(nil)
	b.AwaitClosed(syscall.ECONNRESET)
}
