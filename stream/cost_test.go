package stream_test

import (
	"math/bits"
	"path"
	"reflect"
	"runtime"
	"testing"
	"weak"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestStreamStaysSmall(t *testing.T) {
	if bits.UintSize != 64 {
		t.Skip("the size is that of 64-bit systems")
	}
	assert.Equal(t, "the size of a Stream", reflect.TypeFor[stream.Stream]().Size(), 128)
}

func TestQuietStreamsGiveTheirBuffersBack(t *testing.T) {
	const size = 64 << 10
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r, connections, missing := newFastRig(t, eddy.Config{}), 50, 0
		if path.Base(t.Name()) == "pair" {
			connections = 2000 // these need no descriptors
		}
		client := &stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { missing -= in.Discard(in.Len()) }}
		for range connections {
			a, b := kind.Connect(t, r.Loop, stream.Config{ReadLow: size})
			a.SetHandler(client)
			r.Watch(b).Echo()
			var payload buffer.Buffer
			payload.AppendRef(streamtest.Noise(size), nil)
			a.WriteBuffer(&payload)
			missing += size
		}
		r.Until("the echoes", func() bool { return missing == 0 })
		r.Settle()
		holders, memory := stream.BufferUse(r.Loop)
		assert.Equal(t, "the streams with buffers", holders, 0)
		assert.Equal(t, "their memory", memory, 0)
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
		if _, memory := stream.BufferUse(r.Loop); memory > 1024 {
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
