package frame_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

func splitting(split bufio.SplitFunc, config frame.Config) func(func(*stream.Stream, []byte)) dataFunc {
	return func(handle func(*stream.Stream, []byte)) dataFunc { return frame.Split(split, config, handle) }
}

func splitPair(rig *streamtest.Rig, split bufio.SplitFunc, config frame.Config) *wire {
	return connectWith(rig, streamtest.Pair, stream.Config{}, splitting(split, config))
}

var scanFuncs = map[string]bufio.SplitFunc{
	"ScanLines": bufio.ScanLines, "ScanWords": bufio.ScanWords, "ScanRunes": bufio.ScanRunes, "ScanBytes": bufio.ScanBytes,
}

func agreesWithScanner(rig *streamtest.Rig, limit int, pieces []string) {
	for name, split := range scanFuncs {
		scanner := bufio.NewScanner(strings.NewReader(strings.Join(pieces, "")))
		scanner.Split(split)
		scanner.Buffer(make([]byte, limit), limit)
		var want []string
		for scanner.Scan() {
			want = append(want, scanner.Text())
		}
		var wantErr error
		if scanner.Err() != nil {
			fails(rig.T, scanner.Err(), bufio.ErrTooLong)
			wantErr = frame.ErrTooLong
		}
		w := splitPair(rig, split, frame.Config{MaxSize: limit, AllowUnterminated: true})
		if err := w.readToEnd(pieces...); !errors.Is(err, wantErr) || !slices.Equal(w.frames, want) {
			rig.T.Fatalf("%s: %q gave %q and %v, want %q and %v", name, pieces, w.frames, err, want, wantErr)
		}
	}
}

func TestSplitAgreesWithAScannerHoweverTheInputIsSplit(t *testing.T) {
	rig := plainRig(t)
	for pieces := range everySplit(" a\r\n\n世\u2003é\xff \r\xe4\xb8") {
		agreesWithScanner(rig, 100, pieces)
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range append(seeds, "abc\n", "abcd", "abc", "   \t    word  ", "\xf0\x9f\x98") {
		for _, piece := range []uint8{0, 255} {
			f.Add(seed, piece, uint8(3))
			f.Add(seed, piece, uint8(200))
		}
	}
	f.Fuzz(func(t *testing.T, input string, pieceLess1, limitLess1 uint8) {
		agreesWithScanner(plainRig(t), int(limitLess1)+1, piecesOf(input, int(pieceLess1)+1))
	})
}

func TestSplitIsToldOfEOFOnlyWhereALastTokenIsAllowed(t *testing.T) {
	w := splitPair(newRig(t), bufio.ScanWords, frame.Config{})
	fails(t, w.readToEnd("one two"), io.ErrUnexpectedEOF)
	w.holds("one")

	w = splitPair(newRig(t), bufio.ScanWords, frame.Config{AllowUnterminated: true})
	w.feed("one two")
	w.peer.Abort(nil)
	w.reader.Await("closed")
	w.holds("one")

	w = &wire{Rig: newRig(t)}
	w.reader = w.Watch(assert.Must(stream.Adopt(w.Loop, holding(t, "file", "one two"), stream.Config{})))
	w.reader.Change(func(h *stream.Handler) { h.EOF, h.Data = nil, frame.Split(bufio.ScanWords, frame.Config{}, w.record) })
	w.reader.AwaitClosed(nil)
	w.holds("one", "two")
}

// wordsAtEOF finds nothing until end of file. It never takes "#", and "." is its final token.
func wordsAtEOF(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF || data[0] == '#' {
		return 0, nil, nil
	}
	if data[0] == '.' {
		return 1, data[:1], bufio.ErrFinalToken
	}
	return bufio.ScanWords(data, atEOF)
}

func TestSeveralTokensAtEOF(t *testing.T) {
	for _, c := range []struct {
		onFrame func(*stream.Stream)
		input   string
		want    []string
		err     error
	}{
		{func(*stream.Stream) {}, "a b #", []string{"a", "b"}, io.ErrUnexpectedEOF},
		{func(*stream.Stream) {}, "a . c", []string{"a", "."}, nil},
		{(*stream.Stream).Close, "a b c", []string{"a"}, nil},
		{func(s *stream.Stream) {
			assert.Equal(t, "getting a token while paused", s.Paused(), false)
			s.Pause(stream.Reading)
			s.Loop().After(0, func() { s.Resume(stream.Reading) })
		}, "a b c", []string{"a", "b", "c"}, nil},
	} {
		w := splitPair(newRig(t), wordsAtEOF, frame.Config{AllowUnterminated: true})
		w.onFrame = func(s *stream.Stream, _ []byte) { c.onFrame(s) }
		fails(t, w.readToEnd(c.input), c.err)
		w.holds(c.want...)
	}
}

func TestSplitPausesBetweenTokens(t *testing.T) {
	w := connectWith(newRig(t), streamtest.TCP, stream.Config{}, splitting(bufio.ScanWords, frame.Config{AllowUnterminated: true}))
	w.onFrame = func(s *stream.Stream, p []byte) {
		assert.Equal(t, "the room to append over what follows", cap(p), len(p))
		s.Pause(stream.Reading)
	}
	w.peer.WriteString("one two three")
	w.peer.Close()
	words := []string{"one", "two", "three"}
	for i := range words {
		w.holds(words[:i+1]...)
		w.reader.Resume(stream.Reading)
	}
	w.reader.AwaitClosed(nil)
}

// scanScript is ScanLines with comments, a last line "END", and a line "STOP" that is no token.
func scanScript(data []byte, atEOF bool) (int, []byte, error) {
	switch advance, line, _ := bufio.ScanLines(data, atEOF); {
	case bytes.HasPrefix(line, []byte("#")):
		return advance, nil, nil
	case string(line) == "END":
		return advance, line, bufio.ErrFinalToken
	case string(line) == "STOP":
		return -1, nil, bufio.ErrFinalToken
	default:
		return advance, line, nil
	}
}

func TestANilTokenIsSkippedWithoutWaitingForMoreInput(t *testing.T) {
	w := splitPair(newRig(t), scanScript, frame.Config{})
	w.peer.WriteString(strings.Repeat("# comment\n", 200) + "\none\n")
	w.holds("", "one")
}

func TestAFinalTokenClosesTheStreamAfterItsReply(t *testing.T) {
	for input, want := range map[string]string{"a\nEND\nlate\n": "aEND", "a\nSTOP\nlate\n": "a"} {
		w := splitPair(newRig(t), scanScript, frame.Config{})
		w.onFrame = func(s *stream.Stream, p []byte) { s.Write(p) }
		w.peer.WriteString(input)
		w.reader.AwaitClosed(nil)
		w.peer.AwaitText(want)
	}
}

func TestAFinalTokenLeavesTheRestToANewHandler(t *testing.T) {
	w := splitPair(newRig(t), scanScript, frame.Config{})
	w.onFrame = func(_ *stream.Stream, p []byte) {
		if string(p) == "END" {
			w.reader.Change(func(h *stream.Handler) { h.Data = frame.Varint(frame.Config{}).Data(w.record) })
		}
	}
	w.peer.WriteString("a\nEND\n\x03b\nc")
	w.holds("a", "END", "b\nc")
	assert.OK(t, w.reader.Stream.Err())
}

func TestABadSplitFunctionClosesTheStream(t *testing.T) {
	errSyntax, token := errors.New("syntax"), []byte("token")
	for _, c := range []struct {
		advance   int
		token     []byte
		err, want error
		tokens    int
	}{
		{1, token, errSyntax, errSyntax, 0},
		{-1, token, nil, bufio.ErrNegativeAdvance, 0},
		{11, token, nil, bufio.ErrAdvanceTooFar, 0},
		{0, nil, nil, frame.ErrTooLong, 0},
		{0, token, nil, io.ErrNoProgress, 100},
	} {
		var told error
		w := splitPair(newRig(t), func([]byte, bool) (int, []byte, error) { return c.advance, c.token, c.err },
			frame.Config{MaxSize: 10, OnError: func(_ *stream.Stream, err error) { told = err }})
		w.peer.WriteString("more than ten bytes")
		w.reader.AwaitClosed(c.want)
		fails(t, told, c.want)
		assert.Equal(t, "tokens", len(w.frames), c.tokens)
	}
}

func TestSplitHasTheDefaultLimitOfAScanner(t *testing.T) {
	fits := strings.Repeat("x", bufio.MaxScanTokenSize-1)
	w := splitPair(newRig(t), bufio.ScanLines, frame.Config{})
	w.peer.WriteString(fits + "\n" + fits + "x\n")
	w.reader.AwaitClosed(frame.ErrTooLong)
	w.holds(fits)
}

func TestATokenThatTheStreamCannotHoldFailsInsteadOfStalling(t *testing.T) {
	w := connectWith(newRig(t), streamtest.Pair, stream.Config{ReadHigh: 4}, splitting(bufio.ScanLines, frame.Config{}))
	w.peer.WriteString("one\nfour\n")
	w.reader.AwaitClosed(frame.ErrTooLong)
	w.holds("one")
}

func TestSplitIsShownABacklogInLinearTime(t *testing.T) {
	const lines, length = 4, 300_000
	var examined int
	w := connectWith(plainRig(t), streamtest.Pair, stream.Config{}, splitting(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, token, err := bufio.ScanLines(data, atEOF)
		if examined += advance; advance == 0 {
			examined += len(data)
		}
		return advance, token, err
	}, frame.Config{MaxSize: 2 * length}))
	line := strings.Repeat("x", length-1)
	w.reader.SetReadMarks(lines*length, 0) // it all arrives, in many pieces, before the first call
	w.peer.WriteString(strings.Repeat(line+"\n", lines))
	w.holds(slices.Repeat([]string{line}, lines)...)
	if examined > 4*lines*length {
		t.Errorf("%d bytes were examined", examined)
	}
}
