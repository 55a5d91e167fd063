package stream_test

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestZeroConfigTakesTheDefaults(t *testing.T) {
	a, _ := newRig(t).Connect(streamtest.Pair, stream.Config{})
	assert.Equal(t, "the configuration", a.Config(), stream.Config{
		ReadLow: 1, WriteHigh: 256 << 10, MaxInput: 32 << 20, MaxOutput: 64 << 20, MaxLoopMemory: 1 << 30,
		MaxRead: 64 << 10, MaxWrite: 1 << 20, MaxJobs: 16,
		StallTimeout: 10 * time.Minute, Linger: 2 * time.Second, KeepAlive: 15 * time.Second,
	})
}

func TestNegativeSettingsAreRefused(t *testing.T) {
	r := newRig(t)
	for _, config := range []stream.Config{
		{ReadLow: -1}, {ReadHigh: -1}, {WriteLow: -1}, {WriteHigh: -1}, {MaxInput: -1}, {MaxOutput: -1},
		{MaxLoopMemory: -1}, {MaxRead: -1}, {MaxWrite: -1}, {MaxJobs: -1}, {CloseTimeout: -1}, {Linger: -1},
	} {
		if _, _, err := stream.Pair(r.Loop, config); !strings.Contains(fmt.Sprint(err), "negative") {
			t.Errorf("%+v: got error %v", config, err)
		}
	}
	a, _ := r.Connect(streamtest.Pair, stream.Config{KeepAlive: -1})
	assert.Panics(t, "SetReadMarks", func() { a.SetReadMarks(-1, 0) })
	assert.Panics(t, "SetWriteMarks", func() { a.SetWriteMarks(0, -1) })
}

func TestLargestSettingsWork(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		const most, ever = math.MaxInt, math.MaxInt64
		a, b := newFastRig(t, eddy.Config{}).Connect(kind, stream.Config{
			ReadHigh: most, WriteHigh: most, MaxInput: most, MaxOutput: most, MaxLoopMemory: most,
			MaxRead: most, MaxWrite: most, MaxJobs: most, CloseTimeout: ever, Linger: ever, KeepAlive: ever,
		})
		b.OnEOF = b.Close
		a.Write(streamtest.Noise(1 << 20))
		a.Close()
		a.AwaitClosed(nil)
		b.AwaitBytes(streamtest.Noise(1 << 20))
	})
}

func TestCallFromAnotherGoroutinePanicsUnderDebug(t *testing.T) {
	r := newRig(t)
	a, _ := r.Connect(streamtest.Pair, stream.Config{})
	done := make(chan struct{})
	r.After(0, func() {
		go func() {
			defer close(done)
			assert.Panics(t, "Stream.Write", func() { a.Write(nil) })
			assert.Panics(t, "Stream.Close", a.Close)
			assert.Panics(t, "Stream.CloseWithError", func() { a.CloseWithError(nil) })
			assert.Panics(t, "Stream.Full", func() { a.Full() })
			assert.Panics(t, "Stream.Paused", func() { a.Paused() })
			assert.Panics(t, "Stream.Handler", func() { a.Handler() })
			assert.Panics(t, "Stream.Config", func() { a.Config() })
			assert.Panics(t, "Input.Len", func() { a.Input().Len() })
		}()
		<-done
	})
	r.Settle()
	<-done
}

func TestDataAtTheHighMarkRepeatsOnlyAfterProgress(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	b.Hoard()
	a.WriteString("0123456789")
	b.AwaitInput(10)
	b.OnData = func(stream.Input) {
		if b.SetReadMarks(0, 4); len(b.Got) < 5 {
			b.Take(1)
		}
	}
	b.Forget()
	a.WriteString("a")
	r.Settle()
	b.AwaitText("01234")
	assert.Equal(t, "the calls of Data", b.Count("data"), 6)
}

func TestMessageOverTheDefaultInputLimitFails(t *testing.T) {
	a, b := newFastRig(t, eddy.Config{}).Connect(streamtest.TCP, stream.Config{})
	b.Hoard()
	var payload buffer.Buffer
	payload.AppendRef(streamtest.Noise(11<<20), nil)
	for range 3 {
		a.WriteShared(&payload)
	}
	b.AwaitClosed(stream.ErrInputLimit)
}

func TestPausedHandlerAndHighMarkEscapeTheInputLimit(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{MaxInput: 10})
	b.OnData = func(stream.Input) { b.Pause(stream.Reading) }
	a.Write(streamtest.Noise(100))
	a.SetReadMarks(0, 100)
	a.Hoard()
	b.Write(streamtest.Noise(100))
	r.Settle()
	assert.Equal(t, "the input of both", a.Input().Len()+b.Input().Len(), 200)
}

func TestOutputLimitCountsOnlyWhatEarlierCallbacksLeft(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{MaxOutput: 100})
	b.Pause(stream.Reading)
	var errs []error
	for _, sizes := range [][]int{{100}, {1000, 1}, {1, 1}} {
		r.After(0, func() {
			for _, size := range sizes {
				_, err := a.Write(make([]byte, size))
				errs = append(errs, err)
			}
		})
	}
	a.AwaitClosed(stream.ErrOutputLimit)
	for i, want := range []error{nil, nil, nil, stream.ErrOutputLimit, net.ErrClosed} {
		assert.ErrorIs(t, errs[i], want)
	}
	assert.Equal(t, "the unsent bytes", a.Unsent(), 1101)
}

func TestEchoToAPeerThatNeverReadsStaysSmall(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		a, b := r.Connect(kind, stream.Config{})
		b.Echo()
		a.Pause(stream.Reading)
		var flood buffer.Buffer
		for range 3 {
			flood.AppendRef(streamtest.Noise(streamtest.Flood), nil)
		}
		a.WriteBuffer(&flood)
		r.Until("the echo to pause", b.Paused)
		r.Settle()
		if _, memory := stream.BufferUse(r.Loop); memory > 2<<20 || b.Buffered() > 1<<20 || a.Buffered() == 0 {
			t.Errorf("the loop holds %d bytes; the echo has %d to send, its peer %d", memory, b.Buffered(), a.Buffered())
		}
	})
}

func TestForwardedAndWrittenRepliesAddUp(t *testing.T) {
	inBothForms(t, "sixteen bytes in", func(t *testing.T, e *streamtest.End, in stream.Input) {
		e.SetWriteMarks(0, 20)
		assert.OK(t, in.Forward(e.Stream, in.Len()))
		assert.Equal(t, "Paused below the mark", e.Paused(), false)
		e.WriteString("and more")
		assert.Equal(t, "Paused above it", e.Paused(), true)
	})
}

func TestRaisingTheWriteHighMarkLetsReadingGoOn(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{WriteHigh: 10, MaxRead: 20})
	b.Echo()
	a.Pause(stream.Reading)
	a.Write(streamtest.Noise(100))
	r.Settle()
	assert.Equal(t, "the replies", b.Buffered(), 20)
	b.SetWriteMarks(0, 1000)
	r.Settle()
	assert.Equal(t, "the replies afterwards", b.Buffered(), 100)
}

func TestLargestHolderEndsAtTheLoopsMemoryLimit(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r, config := newFastRig(t, eddy.Config{}), stream.Config{MaxLoopMemory: 4 << 20}
		hog, hogsPeer := r.Connect(kind, config)
		a, b := r.Connect(kind, config)
		hog.Hoard()
		hogsPeer.Produce(streamtest.Noise(5<<19), nil) // with room for what blocks waste and the sender holds
		hog.AwaitInput(5 << 19)
		a.Pause(stream.Writing)
		_, err := a.Write(streamtest.Noise(2 << 20))
		assert.OK(t, err)
		hog.AwaitClosed(stream.ErrMemoryLimit)
		a.Resume(stream.Writing)
		b.AwaitBytes(streamtest.Noise(2 << 20))

		_, err = a.Write(streamtest.Noise(5 << 20))
		assert.ErrorIs(t, err, stream.ErrMemoryLimit)
		a.AwaitClosed(stream.ErrMemoryLimit)
	})
}

func TestOneReadForEachStreamInAnIteration(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{MaxRead: 100})
	a.Write(streamtest.Noise(10_000))
	for len(b.Got) < 10_000 {
		before := len(b.Got)
		if assert.OK(t, r.RunOnce(t.Context())); len(b.Got) > before+100 {
			t.Fatalf("%d bytes came in one iteration", len(b.Got)-before)
		}
	}
}

func TestOneTurnOfWritingForEachStreamInAnIteration(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{MaxWrite: 100})
	var chunks buffer.Buffer
	for piece := range slices.Chunk(streamtest.Noise(6000), 1030) {
		chunks.AppendRef(piece, nil)
	}
	a.WriteBuffer(&chunks)
	assert.OK(t, r.RunNoWait())
	assert.Equal(t, "the output after one iteration", a.Buffered(), 5900)
	b.AwaitBytes(streamtest.Noise(6000))
}

func TestEndlessTrafficStarvesNothing(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		producer, sink := r.Connect(kind, stream.Config{})
		a, b := r.Connect(streamtest.TCP, stream.Config{})
		sink.OnData = func(in stream.Input) { in.Discard(in.Len()) }
		producer.OnDrained = func() { producer.WriteString("more") }
		producer.OnDrained()
		var again, repost func()
		again = func() { r.After(0, again) }
		repost = func() { _ = r.Remote().Post(repost) }
		again()
		repost()
		b.Echo()
		a.WriteString("answer")
		a.AwaitText("answer")
		r.After(0, r.Stop)
		assert.ErrorIs(t, r.Run(t.Context()), eddy.ErrStopped)
	})
}

func TestHigherPriorityIsServedFirst(t *testing.T) {
	r, _ := newVirtualRig(t)
	var order []byte
	var senders []*streamtest.End
	for _, priority := range []eddy.Priority{-1, 0, 1} {
		a, b := r.Connect(streamKinds["filter on pair"], stream.Config{})
		a.SetPriority(priority)
		b.SetPriority(priority)
		b.OnData = func(in stream.Input) { order = append(order, in.Next(1)...) }
		senders = append(senders, a)
	}
	r.Settle()
	for i, a := range senders {
		a.WriteString("abc"[i : i+1])
	}
	r.Settle()
	assert.Equal(t, "the order", string(order), "cba")
}

func TestReferencesAreReleasedOnceSentOrDropped(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		a, b := newFastRig(t, eddy.Config{}).Connect(kind, stream.Config{})
		released := 0
		write := func() {
			var held buffer.Buffer
			for piece := range slices.Chunk(streamtest.Noise(200*5000), 5000) { // more than one call gathers
				held.AppendRef(piece, func() { released++ })
			}
			assert.OK(t, a.WriteBuffer(&held))
		}
		write()
		b.AwaitBytes(streamtest.Noise(200 * 5000))
		assert.Equal(t, "the releases after sending", released, 200)
		write()
		a.Abort(nil)
		assert.Equal(t, "the releases after an abort", released, 400)
	})
}

func TestChangedMarksBelongToOneStream(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	c, untouched := r.Connect(streamtest.Pair, stream.Config{})
	for _, e := range []*streamtest.End{a, b, c} {
		e.SetReadMarks(0, 100)
	}
	b.SetReadMarks(0, 200)
	c.SetWriteMarks(0, 300)
	for e, want := range map[*streamtest.End][2]int{a: {100, 256 << 10}, b: {200, 256 << 10}, c: {100, 300}, untouched: {0, 256 << 10}} {
		assert.Equal(t, "the high marks", [2]int{e.Config().ReadHigh, e.Config().WriteHigh}, want)
	}
}
