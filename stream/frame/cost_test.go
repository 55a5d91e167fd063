package frame_test

import (
	"bytes"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

func TestAContiguousFrameIsNotCopied(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f format) {
		w := connect(newRig(t), streamtest.TCP, stream.Config{}, f.new(frame.Config{}))
		var input []byte
		data := w.reader.Handler().Data
		w.reader.Change(func(h *stream.Handler) {
			h.Data = func(s *stream.Stream, in stream.Input) {
				input = in.Peek(in.Len())
				data(s, in)
			}
		})
		w.onFrame = func(_ *stream.Stream, p []byte) {
			if i := bytes.Index(input, p); i < 0 || &input[i] != &p[0] || cap(p) != len(p) {
				t.Errorf("%q is a copy, or has room to append over what follows", p)
			}
		}
		w.send("one", "two", "three")
		w.holds("one", "two", "three")
	})
}

func TestFramesAllocateNothing(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f format) {
		const frames = 1000
		rig, framer, text, seen := plainRig(t), f.new(frame.Config{}), []byte("text"), 0
		a, b := streamtest.Pair.Connect(t, rig.Loop, stream.Config{})
		b.SetHandler(&stream.Handler{Data: framer.Data(func(*stream.Stream, []byte) { seen++ })})
		allocations := testing.AllocsPerRun(5, func() {
			for range frames {
				assert.OK(t, framer.Write(a, text))
			}
			rig.Until("frames", func() bool { return seen == frames })
			seen = 0
		})
		if allocations > frames/10 { // the race detector makes pools drop some chunks
			t.Errorf("%d frames took %v allocations", frames, allocations)
		}
	})
}

// Every byte is a near miss for the terminator. Searching all of them again for each piece would
// take minutes, which is past the rig's patience, and joining them again would show in the memory.
func TestATrickleTakesLinearTime(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches megabytes, which is slow under emulation")
	}
	const size = 2 << 20
	for name, filler := range map[string]string{"CRLF": "\n", "aab": "a", "BigEndian3": "x", "Varint": "x"} {
		t.Run(name, func(t *testing.T) {
			w := connect(plainRig(t), streamtest.Pair, stream.Config{MaxRead: 64}, named(name).new(frame.Config{}))
			w.peer.Change(func(h *stream.Handler) { h.Drained = nil })
			text := strings.Repeat(filler, size)
			w.send(text)
			if grown := assert.Allocated(func() { w.holds(text) }); grown > 20*size {
				t.Errorf("a frame of %d bytes allocated %d", size, grown)
			}
		})
	}
}
