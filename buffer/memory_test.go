package buffer_test

import (
	"bytes"
	"testing"
	"testing/iotest"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func TestAMillionSingleBytesHoldAboutAMegabyte(t *testing.T) {
	const n = 1_000_000
	one := []byte{'x'}
	var src buffer.Buffer
	for name, add := range map[string]func(*buffer.Buffer){
		"append":  func(b *buffer.Buffer) { b.Write(one) },
		"prepend": func(b *buffer.Buffer) { b.Prepend(one) },
		"move":    func(b *buffer.Buffer) { src.Write(one); src.MoveTo(b, 1) },
		"read": func(b *buffer.Buffer) {
			_, err := b.ReadFrom(iotest.OneByteReader(bytes.NewReader(marker[:n/4])))
			assert.OK(t, err)
		},
	} {
		var b buffer.Buffer
		for b.Len() < n {
			add(&b)
		}
		assert.OK(t, b.Check())
		atMost(t, name, b.Footprint(), n+n/10)
	}
}

func TestNoPatternHoards(t *testing.T) {
	var src buffer.Buffer
	// lastByte leaves src with one byte of a large block.
	lastByte := func() *buffer.Buffer {
		src.Write(corpus[:2048])
		src.Discard(2047)
		return &src
	}
	putBack := func(n int) func(*buffer.Buffer) {
		return func(b *buffer.Buffer) {
			src.Write(corpus[:n])
			src.MoveToFront(b, n)
			b.Discard(n - 1)
		}
	}
	for name, add := range map[string]func(*buffer.Buffer){
		"tiny references":   func(b *buffer.Buffer) { b.AppendRef(corpus[:1], nil) },
		"large reserves":    func(b *buffer.Buffer) { b.Reserve(64 << 10); assert.OK(t, b.Commit(1)) },
		"sparse moves":      func(b *buffer.Buffer) { lastByte().MoveTo(b, 1) },
		"sparse to front":   func(b *buffer.Buffer) { lastByte().MoveToFront(b, 1) },
		"put back, small":   putBack(256),
		"put back, large":   putBack(2048),
		"prepend, consume":  func(b *buffer.Buffer) { b.Prepend(corpus[:2000]); b.Discard(1999) },
		"prepend if shared": func(b *buffer.Buffer) { b.Prepend(corpus[:1]); shareHead(b, &src) },
		"bytes between chunks": func(b *buffer.Buffer) {
			b.WriteByte('x')
			src.Write(corpus[:256])
			src.MoveTo(b, 256)
		},
	} {
		var b buffer.Buffer
		for range 2000 {
			add(&b)
		}
		assert.OK(t, b.Check())
		atMost(t, name, b.Footprint(), 4*b.Len())
		src.Reset()
	}
}

// shareHead makes sure that another buffer can see the front of b.
func shareHead(b, other *buffer.Buffer) {
	other.Reset()
	b.ShareTo(other)
}

func TestCompactShrinksLeftoversAndLeavesTheRestAlone(t *testing.T) {
	var b buffer.Buffer
	b.Write(corpus[:60_000])
	front := b.Front()
	b.Compact()
	assert.MustEqual(t, "address of a dense chunk", &b.Front()[0], &front[0])
	b.Discard(59_990)
	b.Compact()
	atMost(t, "Footprint of ten bytes", b.Footprint(), 128)
	holds(t, &b, string(corpus[59_990:60_000]))

	for range 10_000 {
		chunked("x").ShareTo(&b)
	}
	b.Compact()
	atMost(t, "Footprint of many tiny chunks", b.Footprint(), 2*b.Len())
}
