package buffer_test

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

var marker = bytes.Repeat([]byte{0xDD}, 256<<10)

// poisonPool overwrites the most recently recycled blocks of every size, so
// that whoever still uses one sees the marker.
func poisonPool() {
	for size := 64; size <= 64<<10; size *= 2 {
		var takers [2]buffer.Buffer
		for i := range takers {
			copy(takers[i].Reserve(size), marker)
		}
		for i := range takers {
			_ = takers[i].Commit(0) // committing nothing cannot fail
		}
	}
}

func atMost(t testing.TB, what string, got, limit int) {
	if got > limit {
		t.Helper()
		t.Fatalf("%s: got %d, want at most %d", what, got, limit)
	}
}

func sameBytes(t testing.TB, what string, got, want []byte) {
	if !bytes.Equal(got, want) {
		t.Helper()
		t.Fatalf("%s: got %d bytes %.40q, want %d bytes %.40q", what, len(got), got, len(want), want)
	}
}

// holds checks the content of b and its bookkeeping.
func holds(t testing.TB, b *buffer.Buffer, want string) {
	t.Helper()
	assert.OK(t, b.Check())
	p := make([]byte, b.Len())
	sameBytes(t, "content", p[:b.CopyTo(p, 0)], []byte(want))
	assert.MustEqual(t, "Len", b.Len(), len(want))
}

// chunked returns a buffer with one chunk for each part. A reference with a
// release callback is never merged into its neighbour.
func chunked(parts ...string) *buffer.Buffer {
	b := new(buffer.Buffer)
	for _, part := range parts {
		b.AppendRef([]byte(part), func() {})
	}
	return b
}

// cuts yields text cut into three chunks in every way, empty ones included.
func cuts(text string) iter.Seq[*buffer.Buffer] {
	return func(yield func(*buffer.Buffer) bool) {
		for i := range len(text) + 1 {
			for j := i; j <= len(text); j++ {
				if !yield(chunked(text[:i], text[i:j], text[j:])) {
					return
				}
			}
		}
	}
}

func views(b *buffer.Buffer) [][]byte { return b.Views(make([][]byte, 0, 64), b.Len()) }

func tempFile(t testing.TB, content []byte) *os.File {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "content"))
	assert.OK(t, err)
	t.Cleanup(func() { f.Close() })
	_, err = f.Write(content)
	assert.OK(t, err)
	return f
}

var errFull = errors.New("writer is full")

// A limitedWriter takes room bytes and then fails.
type limitedWriter struct {
	room int
	got  []byte
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.room-len(w.got))
	w.got = append(w.got, p[:n]...)
	if n < len(p) {
		return n, errFull
	}
	return n, nil
}
