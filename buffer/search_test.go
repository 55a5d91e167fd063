package buffer_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func TestIndexRespectsItsBoundsAcrossChunks(t *testing.T) {
	for b := range cuts("aabaabaac") {
		for _, c := range []struct {
			sep            string
			from, to, want int
		}{
			{"aab", 0, 9, 0},
			{"aab", 1, 9, 3},
			{"aab", 1, 6, 3},
			{"aab", 1, 5, -1},
			{"aabaac", 0, 100, 3},
			{"c", 9, 9, -1},
			{"", 9, 9, 9},
			{"", 10, 100, -1},
			{"", 5, 4, -1},
		} {
			if got := b.Index([]byte(c.sep), c.from, c.to); got != c.want {
				t.Fatalf("Index(%q, %d, %d) in %q = %d, want %d", c.sep, c.from, c.to, views(b), got, c.want)
			}
		}
	}
}

func TestIndexFindsALongRepetitiveSeparatorInTinyChunks(t *testing.T) {
	const n = 200_000
	b := chunked(strings.Split(strings.Repeat("a", n)+"b", "")...)
	sep := append(bytes.Repeat([]byte("a"), n/2), 'b')
	assert.MustEqual(t, "Index", b.Index(sep, 0, b.Len()), n/2)
}

func TestIndexAgreesWithPackageBytesForSeparatorsOfAnyLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := make([]byte, 400)
		for i := range text {
			text[i] = "aaaaaaaaaaab"[random.IntN(12)] // so that long prefixes recur
		}
		var pieces []string
		for rest := string(text); rest != ""; {
			n := 1 + random.IntN(min(len(rest), 120))
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		sep, from, to := text[random.IntN(300):][:1+random.IntN(70)], random.IntN(100), 200+random.IntN(201)
		want := bytes.Index(text[from:to], sep)
		if want >= 0 {
			want += from
		}
		if got := chunked(pieces...).Index(sep, from, to); got != want {
			t.Fatalf("Index(%q, %d, %d) in %q = %d, want %d", sep, from, to, pieces, got, want)
		}
	}
}

func TestLineEndStyles(t *testing.T) {
	const text = "a\r\n\nb\rc\x00\r\r\nd\r"
	for end, want := range map[buffer.LineEnd]string{
		buffer.LFOrCRLF: "a||b\rc\x00\r|",
		buffer.LF:       "a\r||b\rc\x00\r\r|",
		buffer.CRLF:     "a|\nb\rc\x00\r|",
		buffer.NUL:      "a\r\n\nb\rc|",
	} {
		var got []byte
		readLines := func(b *buffer.Buffer) {
			for ok := true; ok; {
				if got, ok = b.ReadLine(got, end); ok {
					got = append(got, '|')
				}
			}
		}
		for b := range cuts(text) {
			got = nil
			readLines(b)
			assert.MustEqual(t, "lines", string(got), want)
		}
		got = nil
		var b buffer.Buffer
		for i := range len(text) {
			b.WriteByte(text[i])
			readLines(&b)
		}
		assert.MustEqual(t, "lines that trickled in", string(got), want)
	}
}

func TestAnEmptyLineDiffersFromNoLine(t *testing.T) {
	b := chunked("\r\npartial\r")
	line, ok := b.ReadLine(nil, buffer.LFOrCRLF)
	assert.MustEqual(t, "empty line found", ok && len(line) == 0, true)
	_, ok = b.ReadLine(nil, buffer.LFOrCRLF)
	assert.MustEqual(t, "partial line found", ok, false)
	holds(t, b, "partial\r")
}

func TestFindLineDoesNotSearchTwice(t *testing.T) {
	// Planting a terminator in bytes already searched breaks the contract of
	// AppendRef, and is the one way to see a second search without a clock.
	var b buffer.Buffer
	for range 100 {
		p := bytes.Repeat([]byte("x"), 100)
		b.AppendRef(p, nil)
		_, _, ok := b.FindLine(buffer.LF)
		assert.MustEqual(t, "found", ok, false)
		p[50] = '\n'
		b.Discard(10)
		b.Contiguous(b.Len() / 2)
	}
	b.WriteByte('\n')
	length, _, _ := b.FindLine(buffer.LF)
	assert.MustEqual(t, "length", length, 9000)
}

func TestFindLineSeesPrependedBytesAndOtherStyles(t *testing.T) {
	b := chunked("a\nb")
	b.FindLine(buffer.NUL)
	_, next, _ := b.FindLine(buffer.LF)
	assert.MustEqual(t, "after a change of style", next, 2)
	b.Prepend([]byte("\n"))
	_, next, _ = b.FindLine(buffer.LF)
	assert.MustEqual(t, "after Prepend", next, 1)
}

func TestDiscardedCRIsNoPartOfALaterLineEnd(t *testing.T) {
	var b buffer.Buffer
	b.WriteString("a\r")
	_, ok := b.ReadLine(nil, buffer.CRLF)
	assert.MustEqual(t, "a line before its end has come", ok, false)
	b.WriteString("\nb\r\n")
	appendFile(t, &b, tempFile(t, []byte("c")), 0, 1) // keeps the search's state from being dropped
	b.Discard(2)
	line, _ := b.ReadLine(nil, buffer.CRLF)
	assert.MustEqual(t, "the line", string(line), "\nb")
}

func TestSuccessivePositionsPassEachChunkOnce(t *testing.T) {
	const chunks, text = 500, "one,two,"
	for name, step := range map[string]func(b *buffer.Buffer, pos int) (next int){
		"Index":  func(b *buffer.Buffer, pos int) int { return b.Index([]byte(","), pos, b.Len()) + 1 },
		"CopyTo": func(b *buffer.Buffer, pos int) int { return pos + b.CopyTo(make([]byte, 5), pos) },
		"both, and a look at the front": func(b *buffer.Buffer, pos int) int {
			end := b.Index([]byte(",o"), pos, b.Len()) + 2
			b.CopyTo(make([]byte, 2), pos)
			b.CopyTo(make([]byte, 2), 0)
			return max(end, pos+1)
		},
		"while consuming": func(b *buffer.Buffer, pos int) int {
			return pos + b.CopyTo(make([]byte, 5), pos) - b.Discard(1)
		},
	} {
		b, passed := new(buffer.Buffer), 0
		for range chunks {
			chunked(text).ShareTo(b)
		}
		for pos := 0; pos < b.Len(); pos = step(b, pos) {
			passed += b.ChunksPassed(pos)
		}
		assert.OK(t, b.Check())
		atMost(t, name, passed, 2*chunks)
	}
}
