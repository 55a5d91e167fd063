package buffer_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/eddy/buffer"
)

var marker = bytes.Repeat([]byte{0xDD}, 256<<10)

// scribbleOnPool overwrites the most recently recycled blocks of every size, so
// that whoever still uses one sees the marker.
func scribbleOnPool() {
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

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s: got %v, want %v", what, got, want)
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

func tempFile(t testing.TB, content []byte) *os.File {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "content"))
	must(t, err)
	t.Cleanup(func() { f.Close() })
	_, err = f.Write(content)
	must(t, err)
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
