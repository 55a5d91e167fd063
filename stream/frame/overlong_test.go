package frame_test

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

var terminatedFormats = formats[:slices.IndexFunc(formats, func(f format) bool { return f.name == "BigEndian1" })]

// lenient returns a wire that notes each error among its frames, as "!".
func lenient(rig *streamtest.Rig, f format, config frame.Config, streamConfig stream.Config) (w *wire) {
	config.OnError = func(_ *stream.Stream, err error) {
		fails(rig.T, err, frame.ErrTooLong)
		w.frames = append(w.frames, "!")
	}
	w = connect(rig, streamtest.Pair, streamConfig, f.new(config))
	return w
}

// checkOverlong compares a framer with its model, which is given no limit.
func checkOverlong(rig *streamtest.Rig, f format, config frame.Config, pieces []string) {
	input := strings.Join(pieces, "")
	want, rest, _ := f.model.all(input, len(input))
	var wantErr error
	switch _, _, err := f.model(rest, config.MaxSize); {
	case rest == "":
	case config.AllowUnterminated && f.name == "LFOrCRLF":
		want = append(want, strings.TrimSuffix(rest, "\r"))
	case config.AllowUnterminated:
		want = append(want, rest)
	case err != nil: // it was known to be too long before it was cut short
		want, wantErr = append(want, rest), io.ErrUnexpectedEOF
	default:
		wantErr = io.ErrUnexpectedEOF
	}
	for i, line := range want {
		if len(line) > config.MaxSize {
			want[i] = map[frame.Overlong]string{frame.Skip: "!", frame.Truncate: line[:config.MaxSize] + "…"}[config.Overlong]
		}
	}
	w := lenient(rig, f, config, stream.Config{})
	if err := w.readToEnd(pieces...); !errors.Is(err, wantErr) || !slices.Equal(w.frames, want) {
		rig.T.Fatalf("%s with %+v: %q gave %q and %v, want %q and %v", f.name, config, pieces, w.frames, err, want, wantErr)
	}
}

func TestOverlongLinesHoweverTheyAreSplit(t *testing.T) {
	for name, input := range map[string]string{
		"LFOrCRLF": "abc\r\nabcd\r\nabc\r\r\nx\n",
		"CRLF":     "abc\rd\ne\r\r\nabc\r\nabcd",
		"aab":      "xxaaabxxaaaabxaab",
		"abab":     "xxxabaababxxxabab",
	} {
		rig := plainRig(t)
		for pieces := range everySplit(input) {
			for _, overlong := range []frame.Overlong{frame.Skip, frame.Truncate} {
				checkOverlong(rig, named(name), frame.Config{MaxSize: 3, Overlong: overlong}, pieces)
			}
		}
	}
}

func FuzzOverlong(f *testing.F) {
	for _, seed := range append(seeds, "abc\r", "abcd\r", "xxxaa", "abcdef\n") {
		f.Add(seed, uint8(0), uint8(2), false)
		f.Add(seed, uint8(0), uint8(2), true)
		f.Add(seed, uint8(255), uint8(0), true)
	}
	f.Fuzz(func(t *testing.T, input string, pieceLess1, limitLess1 uint8, unterminated bool) {
		rig := plainRig(t)
		for _, format := range terminatedFormats {
			for _, overlong := range []frame.Overlong{frame.Skip, frame.Truncate} {
				config := frame.Config{MaxSize: int(limitLess1) + 1, Overlong: overlong, AllowUnterminated: unterminated}
				checkOverlong(rig, format, config, piecesOf(input, int(pieceLess1)+1))
			}
		}
	})
}

func TestAnEndlessLineIsSkippedInBoundedMemory(t *testing.T) {
	const size = 8 << 20
	for name, filler := range map[string]string{"LFOrCRLF": "\r", "aab": "a"} {
		t.Run(name, func(t *testing.T) {
			framer := named(name).new(frame.Config{MaxSize: 1000, Overlong: frame.Skip})
			w := connect(plainRig(t), streamtest.TCP, stream.Config{MaxLoopMemory: size / 8}, framer)
			piece, most := []byte(strings.Repeat(filler, 64<<10)), 0
			before := assert.HeapWithPools()
			for range size / len(piece) {
				w.peer.Write(piece)
				w.Until("the piece to leave", func() bool {
					most = max(most, w.reader.Input().Len())
					return w.peer.Buffered() == 0
				})
				assert.OK(t, w.RunNoWait())
			}
			grown := assert.HeapWithPools() - before
			w.send("", "next")
			w.holds("next")
			if most > 1003 || grown > size/4 {
				t.Errorf("the input held %d bytes, and the heap grew by %d", most, grown)
			}
		})
	}
}

func TestALineThatTheStreamCannotHoldIsOverlongToo(t *testing.T) {
	for _, config := range []stream.Config{{ReadHigh: 6}, {MaxInput: 6, MaxRead: 2}} {
		for overlong, want := range map[frame.Overlong]string{frame.Skip: "!", frame.Truncate: "abcd…"} {
			w := lenient(newRig(t), named("CRLF"), frame.Config{Overlong: overlong}, config)
			w.send("abcd", "abcde", "abcdefghijklmnopq", "end")
			w.holds("abcd", want, want, "end")
		}
	}
}

func TestSkippingFailsIfTheStreamCannotHoldATerminator(t *testing.T) {
	w := lenient(newRig(t), named("aab"), frame.Config{Overlong: frame.Skip}, stream.Config{ReadHigh: 2})
	w.send("text")
	w.reader.AwaitClosed(frame.ErrTooLong)
}

func TestPauseTakesEffectAfterATruncatedLine(t *testing.T) {
	w := pair(t, frame.Lines(buffer.LF, frame.Config{MaxSize: 3, Overlong: frame.Truncate}))
	w.onFrame = func(s *stream.Stream, _ []byte) { s.Pause(stream.Reading) }
	w.peer.WriteString("first\nsecond\nend\n")
	frames := []string{"fir…", "sec…", "end"}
	for i := range frames {
		w.holds(frames[:i+1]...)
		w.reader.Resume(stream.Reading)
	}
}

func TestOnErrorMayCloseInsteadOfSkipping(t *testing.T) {
	w := pair(t, frame.Lines(buffer.LF, frame.Config{MaxSize: 3, Overlong: frame.Skip, OnError: (*stream.Stream).CloseWithError}))
	w.peer.WriteString("one\nsecond\nend\n")
	w.reader.AwaitClosed(frame.ErrTooLong)
	w.holds("one")
}

func TestTheTailOfALineNeverReachesTheNextFormat(t *testing.T) {
	for next, data := range map[string]func(func(*stream.Stream, []byte)) dataFunc{
		"\x04next": frame.Varint(frame.Config{}).Data,
		"next\n":   splitting(bufio.ScanLines, frame.Config{}),
	} {
		w := pair(t, frame.Lines(buffer.LF, frame.Config{MaxSize: 2, Overlong: frame.Truncate}))
		w.onFrame = func(*stream.Stream, []byte) { w.reader.Change(func(h *stream.Handler) { h.Data = data(w.record) }) }
		assert.OK(t, w.readToEnd("go\x03bad ", "\x03bad \n"+next))
		w.holds("go…", "next")
	}
}

func TestEachStreamAndLayerHasItsOwnTail(t *testing.T) {
	rig, framer := newRig(t), frame.Lines(buffer.LF, frame.Config{MaxSize: 3, Overlong: frame.Truncate})
	first, second := connect(rig, streamtest.Pair, stream.Config{}, framer), connect(rig, streamtest.Pair, stream.Config{}, framer)
	first.feed("unfinished")
	second.feed("two\n")
	first.holds("unf…")
	second.holds("two")

	upper := assert.Must(stream.Stack(first.reader.Stream, stream.Filter{}))
	assert.Equal(t, "whether the layer above has a tail", frame.Truncated(upper), false)
}

func TestOnlyTerminatedFormatsCanSkip(t *testing.T) {
	skip := frame.Config{Overlong: frame.Skip}
	assert.Panics(t, "frame: Varint: ", func() { frame.Varint(skip) })
	assert.Panics(t, "frame: LengthField: ", func() { frame.LengthField(mysql, skip) })
	assert.Panics(t, "frame: Split: ", func() { frame.Split(bufio.ScanLines, skip, func(*stream.Stream, []byte) {}) })
	assert.Panics(t, "frame: Lines: ", func() { frame.Lines(buffer.LF, frame.Config{Overlong: 9}) })
}
