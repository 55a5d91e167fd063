package stream_test

import (
	"bytes"
	"math/bits"
	"reflect"
	"runtime"
	"testing"
	"weak"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/streamtest"
	"example.com/eddy/stream"
)

func TestStreamStaysSmall(t *testing.T) {
	if bits.UintSize != 64 {
		t.Skip("the size is that of 64-bit systems")
	}
	equal(t, "the size of a Stream", reflect.TypeFor[stream.Stream]().Size(), 128)
}

func TestEchoAllocatesNothing(t *testing.T) {
	for name, echo := range map[string]func(*stream.Stream, stream.Input){
		"Forward": func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) },
		"Write":   func(s *stream.Stream, in stream.Input) { s.Write(in.Next(in.Len())) },
		"Line": func(s *stream.Stream, in stream.Input) {
			if line, ok := in.Line(buffer.NUL); ok {
				s.Write(line)
				s.WriteString("\x00")
			}
		},
	} {
		for _, kind := range []string{"tcp", "pair", "filter on pair"} {
			t.Run(name+" on "+kind, func(t *testing.T) {
				r := newFastRig(t, eddy.Config{})
				a, b := r.Connect(streamKinds[kind], stream.Config{})
				missing := 0
				a.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { missing -= in.Discard(in.Len()) }})
				b.SetHandler(&stream.Handler{Data: echo})
				for _, size := range []int{64, 16 << 10} {
					message := append(bytes.Repeat([]byte("x"), size-1), 0)
					allocations := testing.AllocsPerRun(200, func() {
						for missing, _ = a.Write(message); missing > 0; {
							must(t, r.RunNoWait())
						}
					})
					equal(t, "the allocations for a round trip", allocations, 0)
				}
			})
		}
	}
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
		r := newRig(t)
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
