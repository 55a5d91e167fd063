//go:build !race

package stream_test

import (
	"bytes"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// The race detector makes sync.Pool drop chunks.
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
							assert.OK(t, r.RunNoWait())
						}
					})
					assert.Equal(t, "the allocations for a round trip", allocations, 0)
				}
			})
		}
	}
}

func TestStreamsThatCloseWithTheirLoopShareScratchMemory(t *testing.T) {
	const streams = 100
	r := newFastRig(t, eddy.Config{})
	for range streams / 2 {
		streamKinds["tcp"].Connect(t, r.Loop, stream.Config{})
	}
	if each := assert.Allocated(func() { assert.OK(t, r.Close()) }) / streams; each > 4<<10 {
		t.Errorf("closing allocated %d bytes for each stream", each)
	}
}
