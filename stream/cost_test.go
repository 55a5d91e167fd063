package stream_test

import (
	"math/bits"
	"reflect"
	"runtime"
	"testing"
	"weak"

	"example.com/eddy"
	"example.com/eddy/internal/streamtest"
	"example.com/eddy/stream"
)

func TestStreamStaysSmall(t *testing.T) {
	if bits.UintSize != 64 {
		t.Skip("the size is that of 64-bit systems")
	}
	equal(t, "the size of a Stream", reflect.TypeFor[stream.Stream]().Size(), 128)
}

func TestQuietStreamsGiveTheirBuffersBack(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		var clients []*streamtest.End
		for range 50 {
			near, far := kind.Connect(t, r.Loop, stream.Config{})
			a, b := r.Watch(near), r.Watch(far)
			b.SetReadMarks(64<<10, 0)
			b.Echo()
			a.Write(streamtest.Noise(64 << 10))
			clients = append(clients, a)
		}
		for _, a := range clients {
			a.AwaitBytes(streamtest.Noise(64 << 10))
		}
		r.Settle()
		holders, memory := stream.Holdings(r.Loop)
		equal(t, "the streams with buffers", holders, 0)
		equal(t, "their memory", memory, 0)
	})
}

func TestSmallLeftoverKeepsNoLargeBuffer(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		a, b := r.Connect(kind, stream.Config{})
		b.Hoard()
		a.Write(streamtest.Noise(1 << 20))
		b.AwaitInput(1 << 20)
		b.Take(1<<20 - 1)
		r.Settle()
		if _, memory := stream.Holdings(r.Loop); memory > 1024 {
			t.Errorf("one byte keeps %d", memory)
		}
	})
}

func TestLoopForgetsClosedStreams(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newRig(t)
		var streams []weak.Pointer[stream.Stream]
		for _, end := range []func(*stream.Stream){(*stream.Stream).Close, func(s *stream.Stream) { s.Abort(nil) }} {
			a, b := r.Connect(kind, stream.Config{})
			b.CloseWrite()
			a.Await("eof")
			a.WriteString("x")
			end(a.Stream)
			a.Await("closed")
			b.Await("closed")
			streams = append(streams, weak.Make(a.Stream), weak.Make(b.Stream))
		}
		r.Settle()
		runtime.GC()
		for i, s := range streams {
			if s.Value() != nil {
				t.Errorf("stream %d is still reachable", i)
			}
		}
	})
}
