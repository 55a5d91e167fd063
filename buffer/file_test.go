package buffer_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func appendFile(t *testing.T, b *buffer.Buffer, f *os.File, offset, length int) {
	t.Helper()
	r := buffer.NewFileRange(f, int64(offset), int64(length), nil)
	defer r.Release()
	assert.OK(t, b.AppendFile(r))
}

func TestFileRangeIsReleasedAfterItsOwnerAndLastUser(t *testing.T) {
	file := tempFile(t, []byte("0123456789"))
	for last := range 3 {
		releases := 0
		r := buffer.NewFileRange(file, 2, 5, func() { releases++ })
		var a, b buffer.Buffer
		assert.OK(t, errors.Join(a.AppendFile(r), b.AppendFile(r)))
		holds(t, &a, "23456")
		holders := []func(){r.Release, a.Reset, b.Reset}
		for i := range holders {
			assert.MustEqual(t, "releases while held", releases, 0)
			letGo := holders[(last+1+i)%3]
			letGo()
			letGo()
		}
		assert.MustEqual(t, "releases", releases, 1)
	}
}

func TestFileRangesTravelUnread(t *testing.T) {
	file := tempFile(t, nil) // any read would fail
	var a, b, c buffer.Buffer
	a.WriteString("head")
	appendFile(t, &a, file, 100, 1000)
	a.WriteString("tail")
	assert.MustEqual(t, "views before the range", len(views(&a)), 1)
	a.Discard(14)
	a.MoveTo(&b, 500)
	b.MoveToFront(&c, 200)
	b.ShareTo(&c)
	c.Compact()
	assert.OK(t, errors.Join(a.Err(), b.Err(), c.Err()))
	assert.MustEqual(t, "FileLen", [3]int{a.FileLen(), b.FileLen(), c.FileLen()}, [3]int{490, 300, 500})
	f, offset, n, ok := c.FrontFile()
	if f != file || offset != 110 || n != 200 || !ok {
		t.Fatalf("FrontFile = %v, %d, %d, %t", f, offset, n, ok)
	}
}

func TestFileRangesLoadABoundedPieceAtATime(t *testing.T) {
	var b buffer.Buffer
	appendFile(t, &b, tempFile(t, corpus), 0, len(corpus))
	sep := corpus[200_000:200_100]
	assert.MustEqual(t, "Index", b.Index(sep, 0, b.Len()), bytes.Index(corpus, sep))
	var got []byte
	_, err := b.WriteTo(writerFunc(func(p []byte) (int, error) {
		atMost(t, "Footprint", b.Footprint(), 65<<10)
		got = append(got, p...)
		return len(p), nil
	}))
	assert.OK(t, err)
	sameBytes(t, "content", got, corpus)
}

func TestAShrunkenFileIsAStickyError(t *testing.T) {
	for name, read := range map[string]func(*buffer.Buffer) (failed bool){
		"Read":       func(b *buffer.Buffer) bool { p, err := io.ReadAll(b); return string(p) == "<012" && err != nil },
		"WriteTo":    func(b *buffer.Buffer) bool { n, err := b.WriteTo(io.Discard); return n == 4 && err != nil },
		"CopyTo":     func(b *buffer.Buffer) bool { return b.CopyTo(make([]byte, 20), 0) == 4 },
		"Contiguous": func(b *buffer.Buffer) bool { _, ok := b.Contiguous(5); return !ok },
		"Index":      func(b *buffer.Buffer) bool { return b.Index([]byte("\n"), 0, 20) < 0 },
		"ReadLine":   func(b *buffer.Buffer) bool { _, ok := b.ReadLine(nil, buffer.LF); return !ok },
		"Front":      func(b *buffer.Buffer) bool { b.Discard(4); return b.Front() == nil },
	} {
		file := tempFile(t, []byte("0123456789"))
		b := chunked("<")
		appendFile(t, b, file, 0, 10)
		b.WriteString(">\n")
		assert.OK(t, file.Truncate(3))
		assert.MustEqual(t, name+" stopped at the gap", read(b), true)
		assert.MustEqual(t, name+" left the reason", errors.Is(b.Err(), io.ErrUnexpectedEOF), true)
		assert.OK(t, b.Check())

		assert.OK(t, file.Truncate(10))
		rest, err := io.ReadAll(b)
		assert.MustEqual(t, "error once the file has grown again", err, b.Err())
		assert.MustEqual(t, "bytes from past the gap were read", bytes.ContainsAny(rest, "\x00>"), false)
		b.Reset()
		assert.OK(t, errors.Join(b.Err(), b.Check()))
	}
}

func TestAFailingFileReportsItsError(t *testing.T) {
	file := tempFile(t, []byte("abc"))
	var b buffer.Buffer
	appendFile(t, &b, file, 0, 3)
	assert.OK(t, file.Close())
	if _, err := b.ReadByte(); !errors.Is(err, os.ErrClosed) {
		t.Fatalf("ReadByte: %v", err)
	}
}

func TestLengthNeverOverflows(t *testing.T) {
	file := tempFile(t, nil)
	b := chunked("x")
	releases := 0
	r := buffer.NewFileRange(file, 0, math.MaxInt, func() { releases++ })
	assert.MustEqual(t, "AppendFile", b.AppendFile(r), buffer.ErrTooLarge)
	assert.MustEqual(t, "releases after the refusal", releases, 0)
	b.Reset()
	assert.OK(t, b.AppendFile(r))
	panics(t, "WriteByte", func() { b.WriteByte('x') })
	panics(t, "AppendRef", func() { b.AppendRef([]byte("x"), func() { releases++ }) })
	assert.MustEqual(t, "Len", b.Len(), math.MaxInt)
	b.Reset()
	r.Release()
	assert.MustEqual(t, "releases", releases, 1)
}
