package buffer_test

import (
	"bytes"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func TestMovesHandOverWholeChunks(t *testing.T) {
	const n = 150_000 // two whole chunks and part of a third
	var src, back, front buffer.Buffer
	src.Write(corpus)
	before := views(&src)

	back.WriteString("<")
	src.MoveTo(&back, n)
	holds(t, &src, string(corpus[n:]))
	holds(t, &back, "<"+string(corpus[:n]))
	back.Discard(1)

	front.WriteString(">")
	back.MoveToFront(&front, n)
	holds(t, &front, string(corpus[:n])+">")
	for i, view := range views(&front)[:2] {
		assert.MustEqual(t, "address of a whole chunk", &view[0], &before[i][0])
	}
}

func TestMovingIntoItselfChangesNothing(t *testing.T) {
	b := chunked("ab", "cd")
	assert.MustEqual(t, "MoveTo", b.MoveTo(b, 3), 0)
	assert.MustEqual(t, "MoveToFront", b.MoveToFront(b, 3), 0)
	holds(t, b, "abcd")
}

func TestReferencedMemoryIsNeverWrittenAndReleasedOnce(t *testing.T) {
	memory := bytes.Clone(corpus[:1000])
	releases := 0
	var a, b buffer.Buffer
	a.AppendRef(memory[100:900], func() { releases++ })
	a.Discard(100)
	a.Prepend([]byte("<"))
	a.WriteString(">")
	a.ShareTo(&b)
	a.Contiguous(a.Len())
	b.Discard(700)
	assert.MustEqual(t, "releases while a byte is held", releases, 0)
	b.Discard(1)
	assert.MustEqual(t, "releases", releases, 1)
	a.Reset()
	b.Reset()
	assert.MustEqual(t, "releases in the end", releases, 1)
	sameBytes(t, "memory", memory, corpus[:1000])

	a.AppendRef(nil, func() { releases++ })
	assert.MustEqual(t, "releases after an empty reference", releases, 2)
}

func TestSharersChangeAndDieIndependently(t *testing.T) {
	var a, b, c buffer.Buffer
	a.WriteString("shared")
	a.ShareTo(&b)
	b.ShareTo(&c)
	assert.MustEqual(t, "address", &c.Front()[0], &a.Front()[0])
	a.Discard(3)
	a.Prepend([]byte("AAA"))
	a.WriteString("A")
	b.WriteString("B")
	holds(t, &a, "AAAredA")
	holds(t, &b, "sharedB")
	a.Reset()
	b.Reset()
	poisonPool()
	holds(t, &c, "shared")
}

func TestGoroutinesShareOneSource(t *testing.T) {
	file := tempFile(t, corpus)
	for range 50 {
		var releases atomic.Int32
		release := func() { releases.Add(1) }
		var src buffer.Buffer
		src.Write(corpus[:1000])
		src.AppendRef(corpus[1000:2000], release)
		r := buffer.NewFileRange(file, 2000, 1000, release)
		assert.OK(t, src.AppendFile(r))
		r.Release()

		var shared, done sync.WaitGroup
		shared.Add(4)
		for range 4 {
			done.Go(func() {
				var b buffer.Buffer
				src.ShareTo(&b)
				shared.Done()
				poisonPool()
				if view, _ := b.Contiguous(3000); !bytes.Equal(view, corpus[:3000]) {
					t.Error("a sharer saw other bytes")
				}
				b.Reset()
			})
		}
		shared.Wait()
		src.Reset()
		done.Wait()
		assert.MustEqual(t, "releases", releases.Load(), 2)
	}
}

func TestResettingTwiceDoesNotRecycleTwice(t *testing.T) {
	var old, a, b buffer.Buffer
	old.WriteString("old")
	old.Reset()
	old.Reset()
	a.WriteString("aaa")
	b.WriteString("bbb")
	holds(t, &a, "aaa")
	holds(t, &b, "bbb")
}

func TestPinnedViewsOutliveEveryChange(t *testing.T) {
	for name, change := range map[string]func(*buffer.Buffer){
		"discard":        (*buffer.Buffer).Reset,
		"put back":       func(b *buffer.Buffer) { b.Discard(500); b.Prepend(marker[:500]) },
		"move":           func(b *buffer.Buffer) { dst := chunked("x"); b.MoveTo(dst, 1000); dst.Reset() },
		"pull up":        func(b *buffer.Buffer) { b.Write(marker[:5000]); b.Contiguous(6000) },
		"compact":        func(b *buffer.Buffer) { b.Discard(999); b.Compact() },
		"discard, write": func(b *buffer.Buffer) { b.Discard(1000); b.Write(marker[:1000]) },
	} {
		var b buffer.Buffer
		var pins buffer.Pins
		b.Write(corpus[:1000])
		view := b.Front()
		pins.Add(&b)
		change(&b)
		poisonPool()
		sameBytes(t, name, view, corpus[:1000])
		pins.Release()
	}
}

func TestPinsDelayARelease(t *testing.T) {
	var b buffer.Buffer
	var pins buffer.Pins
	releases := 0
	b.AppendRef([]byte("abc"), func() { releases++ })
	pins.Add(&b)
	pins.Add(&b)
	b.Reset()
	assert.MustEqual(t, "releases while pinned", releases, 0)
	pins.Release()
	pins.Release()
	assert.MustEqual(t, "releases", releases, 1)
}
