package frame_test

import (
	"errors"
	"slices"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

// A format is a framer beside a plain statement of what it should do.
type format struct {
	name  string
	new   func(frame.Config) *frame.Framer
	model model
}

var formats = []format{
	lines("LFOrCRLF", buffer.LFOrCRLF, "\n", "\r\n"),
	lines("LF", buffer.LF, "\n"),
	lines("CRLF", buffer.CRLF, "\r\n"),
	lines("NUL", buffer.NUL, "\x00"),
	delimited(";"),
	delimited("aab"),
	delimited("abab"),
	bigEndian(1),
	bigEndian(3),
	bigEndian(8),
	littleEndian(2),
	littleEndian(8),
	{"Varint", frame.Varint, varintModel},
}

func named(name string) format {
	return formats[slices.IndexFunc(formats, func(f format) bool { return f.name == name })]
}

func forEachFormat(t *testing.T, test func(*testing.T, format)) {
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) { test(t, f) })
	}
}

func newRig(t *testing.T) *streamtest.Rig {
	return streamtest.NewRig(t, eddytest.NewLoop(t, eddy.Config{}))
}

// plainRig has no debug checks, which cost time and allocate.
func plainRig(t *testing.T) *streamtest.Rig {
	eddytest.CheckLeaks(t)
	loop, err := eddy.New(eddy.Config{})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, loop.Close()) })
	return streamtest.NewRig(t, loop)
}

// A wire is a stream that reads frames, and its peer.
type wire struct {
	*streamtest.Rig
	peer, reader *streamtest.End
	framer       *frame.Framer
	frames       []string
	onFrame      func(s *stream.Stream, p []byte)
}

func connect(rig *streamtest.Rig, kind streamtest.Kind, config stream.Config, framer *frame.Framer) *wire {
	a, b := kind.Connect(rig.T, rig.Loop, config)
	w := &wire{Rig: rig, peer: rig.Watch(a), reader: rig.Watch(b), framer: framer}
	w.reader.Change(func(h *stream.Handler) {
		h.EOF = nil
		h.Data = framer.Data(func(s *stream.Stream, p []byte) {
			if w.frames = append(w.frames, string(p)); w.onFrame != nil {
				w.onFrame(s, p)
			}
		})
	})
	w.peer.OnEOF = w.peer.Close
	return w
}

func pair(t *testing.T, framer *frame.Framer) *wire {
	return connect(newRig(t), streamtest.Pair, stream.Config{}, framer)
}

func (w *wire) send(frames ...string) {
	w.T.Helper()
	for _, p := range frames {
		assert.OK(w.T, w.framer.Write(w.peer.Stream, []byte(p)))
	}
}

// holds checks the frames that have come once nothing more happens.
func (w *wire) holds(want ...string) {
	w.T.Helper()
	w.Until("frames", func() bool { return len(w.frames) >= len(want) || w.reader.Count("closed") > 0 })
	if w.Settle(); !slices.Equal(w.frames, want) {
		w.T.Fatalf("the frames are %.40q, want %.40q (error: %v)", w.frames, want, w.reader.Err)
	}
}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("the error is %v, want %v", err, want)
	}
}
