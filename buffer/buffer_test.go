package buffer_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

var _ interface {
	io.ReadWriter
	io.ReaderFrom
	io.WriterTo
	io.ByteReader
	io.ByteWriter
	io.StringWriter
} = (*buffer.Buffer)(nil)

func TestChunkingNeverShows(t *testing.T) {
	for b := range cuts("one\r\ntwo") {
		b.Prepend([]byte("<"))
		b.WriteString(">")
		holds(t, b, "<one\r\ntwo>")
		assert.MustEqual(t, "Index", b.Index([]byte("e\r\nt"), 0, b.Len()), 3)
		line, _ := b.ReadLine(nil, buffer.CRLF)
		assert.MustEqual(t, "line", string(line), "<one")
		assert.MustEqual(t, "Discard", b.Discard(1), 1)
		holds(t, b, "wo>")
	}
}

func TestCountsBeyondTheContentHandleWhatIsThere(t *testing.T) {
	p := make([]byte, 10)
	b := chunked("ab", "cd")
	assert.MustEqual(t, "CopyTo", string(p[:b.CopyTo(p, 0)]), "abcd")
	assert.MustEqual(t, "CopyTo from a position", string(p[:b.CopyTo(p, 1)]), "bcd")
	assert.MustEqual(t, "CopyTo from the end", b.CopyTo(p, 4), 0)
	assert.MustEqual(t, "CopyTo from past the end", b.CopyTo(p, 5), 0)
	holds(t, b, "abcd")

	var other buffer.Buffer
	assert.MustEqual(t, "MoveTo", b.MoveTo(&other, 10), 4)
	assert.MustEqual(t, "MoveToFront", other.MoveToFront(b, 10), 4)
	n, err := b.Read(p)
	assert.OK(t, err)
	assert.MustEqual(t, "Read", string(p[:n]), "abcd")
	assert.MustEqual(t, "Discard", chunked("ab", "cd").Discard(10), 4)
}

func TestZeroBufferIsEmptyAndSmall(t *testing.T) {
	var b buffer.Buffer
	_, err := b.ReadByte()
	assert.MustEqual(t, "ReadByte", err, io.EOF)
	assert.MustEqual(t, "Front is nil", b.Front() == nil, true)
	assert.MustEqual(t, "Footprint", b.Footprint(), 0)
	atMost(t, "size of a Buffer", int(reflect.TypeFor[buffer.Buffer]().Size()), 48)

	b.Write(corpus)
	assert.OK(t, iotest.TestReader(&b, corpus))
	assert.MustEqual(t, "Footprint once drained", b.Footprint(), 0)
}

func TestZeroCountMeansNone(t *testing.T) {
	b, other := chunked("abc"), new(buffer.Buffer)
	assert.MustEqual(t, "Discard", b.Discard(0), 0)
	assert.MustEqual(t, "MoveTo", b.MoveTo(other, 0), 0)
	assert.MustEqual(t, "MoveToFront", b.MoveToFront(other, 0), 0)
	assert.MustEqual(t, "Views", len(b.Views(make([][]byte, 0, 1), 0)), 0)
	assert.MustEqual(t, "Reserve", len(b.Reserve(0)), 0)
	view, ok := b.Contiguous(0)
	assert.MustEqual(t, "Contiguous", ok && len(view) == 0, true)
	holds(t, b, "abc")
	holds(t, other, "")
}

func TestReadFromKeepsWhatCameBeforeAnError(t *testing.T) {
	var b buffer.Buffer
	broken := errors.New("broken")
	n, err := b.ReadFrom(iotest.DataErrReader(io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(broken))))
	assert.MustEqual(t, "count", n, 3)
	assert.MustEqual(t, "error", err, broken)
	holds(t, &b, "abc")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestWriteToKeepsWhatAShortWriteLeft(t *testing.T) {
	b := chunked("abc", "def")
	n, err := b.WriteTo(writerFunc(func([]byte) (int, error) { return 2, nil }))
	assert.MustEqual(t, "count", n, 2)
	assert.MustEqual(t, "error", err, io.ErrShortWrite)
	holds(t, b, "cdef")
}

func TestContiguousCopiesOnlyWhenItMust(t *testing.T) {
	b := chunked("abc", "def", "ghi")
	front := b.Front()
	view, _ := b.Contiguous(3)
	assert.MustEqual(t, "address of bytes that were contiguous", &view[0], &front[0])
	_, ok := b.Contiguous(10)
	assert.MustEqual(t, "asking for too much", ok, false)
	view, _ = b.Contiguous(7)
	assert.MustEqual(t, "view", string(view[:cap(view)]), "abcdefg")
	holds(t, b, "abcdefghi")
}

func TestContiguousIsLinearAsBytesTrickleIn(t *testing.T) {
	// A view that starts at a new address was copied there.
	for _, window := range []int{4096, 64 << 10, len(corpus)} {
		var b buffer.Buffer
		var before []byte
		copied := 0
		for p := corpus; len(p) > 0; p = p[64:] {
			if b.Len() == window {
				before = before[b.Discard(64):]
			}
			b.AppendRef(p[:64], nil)
			view, _ := b.Contiguous(b.Len())
			if len(before) > 0 && &view[0] != &before[0] {
				copied += len(view)
			}
			before = view
			b.Compact()
			assert.MustEqual(t, "address after Compact", &b.Front()[0], &view[0])
		}
		holds(t, &b, string(corpus[len(corpus)-window:]))
		atMost(t, "bytes copied", copied, 4*len(corpus))
	}
}

func TestViewsAreClippedAndUncopied(t *testing.T) {
	var b buffer.Buffer
	b.WriteString("head")
	b.AppendRef(corpus[:1000], nil)
	got := views(&b)
	assert.MustEqual(t, "views", len(got), 2)
	assert.MustEqual(t, "address of the first", &got[0][0], &b.Front()[0])
	assert.MustEqual(t, "address of the second", &got[1][0], &corpus[0])
	assert.MustEqual(t, "capacities", [3]int{cap(b.Front()), cap(got[0]), cap(got[1])}, [3]int{4, 4, 1000})
}

func TestViewsServeAGatheringWrite(t *testing.T) {
	b := chunked("abc", "def", "ghi")
	gather := func(slots, limit int) string {
		return string(bytes.Join(b.Views(make([][]byte, 0, slots), limit), []byte("|")))
	}
	assert.MustEqual(t, "under a byte limit", gather(8, 5), "abc|de")
	assert.MustEqual(t, "with two slots", gather(2, 100), "abc|def")
	b.Discard(4)
	assert.MustEqual(t, "after a short write", gather(8, 100), "ef|ghi")
}

func TestReservedSpaceIsContentOnlyOnceCommitted(t *testing.T) {
	for _, size := range []int{4, 100_000} { // within the tail's room, and beyond it
		var b buffer.Buffer
		b.WriteString("ab")
		copy(b.Reserve(size), "cdef")
		holds(t, &b, "ab")
		assert.MustEqual(t, "too large a Commit", b.Commit(size+1), buffer.ErrNotReserved)
		assert.OK(t, b.Commit(3))
		assert.MustEqual(t, "a second Commit", b.Commit(1), buffer.ErrNotReserved)
		holds(t, &b, "abcde")
	}
}

func TestAnyChangeEndsAReservation(t *testing.T) {
	for want, change := range map[string]func(*buffer.Buffer){
		"abcx": func(b *buffer.Buffer) { b.WriteString("x") },
		"xabc": func(b *buffer.Buffer) { b.Prepend([]byte("x")) },
		"abcy": func(b *buffer.Buffer) { chunked("y").ShareTo(b) },
		"abcz": func(b *buffer.Buffer) { chunked("z").MoveTo(b, 1) },
		"abc":  func(b *buffer.Buffer) { b.Contiguous(3) },
		"bc":   func(b *buffer.Buffer) { b.Discard(1) },
		"c":    func(b *buffer.Buffer) { b.MoveTo(new(buffer.Buffer), 2) },
		"":     (*buffer.Buffer).Reset,
	} {
		b := chunked("a", "bc")
		space := b.Reserve(10)
		change(b)
		copy(space, marker)
		assert.MustEqual(t, "Commit", b.Commit(1), buffer.ErrNotReserved)
		holds(t, b, want)
	}
}

func TestMistakesPanicNamingTheCall(t *testing.T) {
	b := chunked("abc")
	released := buffer.NewFileRange(tempFile(t, nil), 0, 1, nil)
	released.Release()
	for op, mistake := range map[string]func(){
		"Discard":      func() { b.Discard(-1) },
		"CopyTo":       func() { b.CopyTo(nil, -1) },
		"MoveTo":       func() { b.MoveTo(b, -1) },
		"MoveToFront":  func() { b.MoveToFront(b, -1) },
		"Contiguous":   func() { b.Contiguous(-1) },
		"Views":        func() { b.Views(nil, -1) },
		"Reserve":      func() { b.Reserve(-1) },
		"Commit":       func() { _ = b.Commit(-1) },
		"Index":        func() { b.Index(nil, 0, -1) },
		"FindLine":     func() { b.FindLine(buffer.NUL + 1) },
		"ShareTo":      func() { b.ShareTo(b) },
		"ReadFrom":     func() { _, _ = b.ReadFrom(b) },
		"WriteTo":      func() { _, _ = b.WriteTo(b) },
		"NewFileRange": func() { buffer.NewFileRange(nil, 0, 0, nil) },
		"AppendFile":   func() { _ = b.AppendFile(released) },
	} {
		panics(t, op, mistake)
		holds(t, b, "abc")
	}
}

func panics(t *testing.T, op string, mistake func()) {
	t.Helper()
	defer func() {
		if message := fmt.Sprint(recover()); !strings.HasPrefix(message, "buffer: "+op+": ") {
			t.Errorf("%s: panic is %s", op, message)
		}
	}()
	mistake()
}
