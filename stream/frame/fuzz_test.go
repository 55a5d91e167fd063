package frame_test

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

// A model returns the first frame of in and the bytes that it takes up, which are none if it is
// incomplete. It fails if no bytes to come could complete it within the limit.
type model func(in string, limit int) (p string, n int, err error)

func lines(name string, end buffer.LineEnd, terminators ...string) format {
	return format{name, func(c frame.Config) *frame.Framer { return frame.Lines(end, c) }, endedBy(terminators...)}
}

func delimited(sep string) format {
	return format{sep, func(c frame.Config) *frame.Framer { return frame.Delimited(sep, c) }, endedBy(sep)}
}

func endedBy(terminators ...string) model {
	return func(in string, limit int) (string, int, error) {
		err := frame.ErrTooLong
		for i := range min(len(in), limit) + 1 {
			for _, end := range terminators {
				if strings.HasPrefix(in[i:], end) {
					return in[:i], i + len(end), nil
				}
				if strings.HasPrefix(end, in[i:]) {
					err = nil
				}
			}
		}
		return "", 0, err
	}
}

func bigEndian(width int) format {
	return format{fmt.Sprint("BigEndian", width), func(c frame.Config) *frame.Framer { return frame.BigEndian(width, c) },
		fixedModel(width, func([]byte) {})}
}

func littleEndian(width int) format {
	return format{fmt.Sprint("LittleEndian", width), func(c frame.Config) *frame.Framer { return frame.LittleEndian(width, c) },
		fixedModel(width, slices.Reverse)}
}

func fixedModel(width int, toBigEndian func([]byte)) model {
	return func(in string, limit int) (string, int, error) {
		prefix := make([]byte, width)
		copy(prefix, in)
		toBigEndian(prefix)
		return after(in, width, new(big.Int).SetBytes(prefix), limit)
	}
}

func varintModel(in string, limit int) (string, int, error) {
	size, width := new(big.Int), 1
	for ; width <= min(len(in), 10); width++ {
		c := in[width-1]
		if size.Add(size, new(big.Int).Lsh(big.NewInt(int64(c%128)), uint(7*(width-1)))); c < 128 {
			break
		}
	}
	p, n, err := after(in, width, size, limit)
	if err == nil && width > 10 {
		return "", 0, frame.ErrMalformed
	}
	return p, n, err
}

func after(in string, width int, size *big.Int, limit int) (string, int, error) {
	if size.Cmp(big.NewInt(int64(limit))) > 0 {
		return "", 0, frame.ErrTooLong
	}
	if n := width + int(size.Int64()); n <= len(in) {
		return in[width:n], n, nil
	}
	return "", 0, nil
}

func (m model) all(in string, limit int) (frames []string, rest string, err error) {
	for {
		p, n, err := m(in, limit)
		if n == 0 {
			return frames, in, err
		}
		frames, in = append(frames, p), in[n:]
	}
}

var seeds = []string{
	"",
	"one\r\n\ntwo\n\r\nthree\r\r\nfour\x00;;last",
	"abcd\r\nabcd\nabcde\r\n",
	"abcd\rx",
	"aaabaabxxxaaabxxxxaac",
	"xabaababababxxxxabaa",
	"\x00\x03abc\x04abcd\x05",
	"\x00\x00\x02hi\x00\x00\x00\x00\x01",
	"\x02\x00hi\x00\x00\x02\x01",
	"\x00\x00\x00\x00\x00\x00\x00\x01a\x80",
	"\x01\x00\x00\x00\x00\x00\x00\x00a\x00\x00\x00\x00\x01",
	"\x82\x00hi\x80\x80\x80\x80\x80\x80\x80\x80\x80\x02",
	"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00",
	"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
}

// After each piece of input a framer must have done exactly what its model has: nothing sooner, and
// nothing later.
func FuzzReading(f *testing.F) {
	for _, seed := range seeds {
		for _, piece := range []uint8{0, 2, 255} {
			f.Add(seed, piece, uint8(3))
		}
		f.Add(seed, uint8(0), uint8(200))
	}
	f.Fuzz(func(t *testing.T, input string, pieceLess1, limitLess1 uint8) {
		rig := plainRig(t)
		for _, format := range formats {
			followsModel(rig, format, input, int(pieceLess1)+1, int(limitLess1)+1)
		}
	})
}

func followsModel(rig *streamtest.Rig, format format, input string, pieceSize, limit int) {
	w := connect(rig, streamtest.Pair, stream.Config{}, format.new(frame.Config{MaxSize: limit}))
	var sent, rest string
	var err error
	for _, piece := range piecesOf(input, pieceSize) {
		w.feed(piece)
		sent += piece
		var want []string
		want, rest, err = format.model.all(sent, limit)
		if closing := w.reader.Paused(); !slices.Equal(w.frames, want) || closing != (err != nil) {
			rig.T.Fatalf("%s after %q: frames %q and closing %v, want %q and error %v", format.name, sent, w.frames, closing, want, err)
		}
		if err != nil {
			break
		}
	}
	if err == nil && rest != "" {
		err = io.ErrUnexpectedEOF
	}
	w.peer.Close()
	w.reader.AwaitClosed(err)
}

// Write must refuse exactly the frames that would not be read back whole.
func FuzzWriting(f *testing.F) {
	for _, seed := range append(seeds, "a", "aa", "xab", "xaba", "x\r", "x\n", strings.Repeat("x", 200), strings.Repeat("x", 201)) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 200
		rig := plainRig(t)
		for _, format := range formats {
			w := connect(rig, streamtest.Pair, stream.Config{}, format.new(frame.Config{MaxSize: limit}))
			assert.OK(t, w.framer.Write(w.reader.Stream, nil))
			err := w.framer.Write(w.reader.Stream, []byte(text))
			w.reader.Close()
			w.peer.AwaitClosed(nil)

			want := []string{""}
			switch {
			case len(text) > limit:
				fails(t, err, frame.ErrTooLong)
			case errors.Is(err, frame.ErrMalformed):
				terminator := string(w.peer.Got) // all that the empty frame came to
				if p, _, _ := format.model(text+terminator, limit); p == text {
					t.Errorf("%s refused %q", format.name, text)
				}
			default:
				assert.OK(t, err)
				want = append(want, text)
			}
			if got, rest, _ := format.model.all(string(w.peer.Got), limit); !slices.Equal(got, want) || rest != "" {
				t.Errorf("%s wrote %q for %q", format.name, w.peer.Got, want)
			}
		}
	})
}
