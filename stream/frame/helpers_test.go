package frame_test

import (
	"errors"
	"iter"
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

type dataFunc = func(*stream.Stream, stream.Input)

func connect(rig *streamtest.Rig, kind streamtest.Kind, config stream.Config, framer *frame.Framer) *wire {
	w := connectWith(rig, kind, config, framer.Data)
	w.framer = framer
	return w
}

func connectWith(rig *streamtest.Rig, kind streamtest.Kind, config stream.Config, data func(func(*stream.Stream, []byte)) dataFunc) *wire {
	a, b := kind.Connect(rig.T, rig.Loop, config)
	w := &wire{Rig: rig, peer: rig.Watch(a), reader: rig.Watch(b)}
	w.reader.Change(func(h *stream.Handler) { h.EOF, h.Data = nil, data(w.record) })
	w.peer.OnEOF = w.peer.Close
	return w
}

// record notes a frame, and marks one that was truncated.
func (w *wire) record(s *stream.Stream, p []byte) {
	text := string(p)
	if frame.Truncated(s) {
		text += "…"
	}
	if w.frames = append(w.frames, text); w.onFrame != nil {
		w.onFrame(s, p)
	}
}

// feed sends a piece of input over a pair, and lets the reader handle it.
func (w *wire) feed(piece string) {
	w.peer.WriteString(piece)
	w.Until("the piece to arrive", func() bool { return w.peer.Buffered() == 0 })
	assert.OK(w.T, w.RunNoWait())
}

// everySplit yields text cut in each way into one, two or three pieces, and then into single bytes.
func everySplit(text string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for i := range len(text) {
			for j := i; j < len(text); j++ {
				if !yield([]string{text[:i], text[i:j], text[j:]}) {
					return
				}
			}
		}
		yield(piecesOf(text, 1))
	}
}

func piecesOf(text string, size int) (pieces []string) {
	for piece := range slices.Chunk([]byte(text), size) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// readToEnd feeds the pieces and then end of file, and returns what the reader's Closed is told.
func (w *wire) readToEnd(pieces ...string) error {
	for _, piece := range pieces {
		w.feed(piece)
	}
	w.peer.Close()
	w.reader.Await("closed")
	return w.reader.Err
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
