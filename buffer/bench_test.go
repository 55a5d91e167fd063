package buffer_test

import (
	"bytes"
	"testing"

	"example.com/eddy/buffer"
)

// A cycle is a pattern of use that can repeat for ever without allocating.
type cycle struct {
	name string
	run  func()
}

func cycles() []cycle {
	var b, other buffer.Buffer
	var pins buffer.Pins
	var account buffer.Account
	var counted, alsoCounted buffer.Buffer
	counted.SetAccount(&account)
	alsoCounted.SetAccount(&account)
	slots := make([][]byte, 0, 8)
	request := []byte("GET / HTTP/1.1\r\nHost: example.com\r\nAccept: */*\r\n\r\n")
	line := make([]byte, 0, 64)
	return []cycle{
		{"RefFrontDiscard", func() { b.AppendRef(request, nil); b.Discard(len(b.Front())) }},
		{"WriteDiscard64", func() { b.Write(corpus[:64]); b.Discard(64) }},
		{"WriteDiscard256K", func() { b.Write(corpus); b.Discard(len(corpus)) }},
		{"Contiguous256K", func() { b.Write(corpus); b.Contiguous(len(corpus)); b.Reset() }},
		{"Bytes", func() { b.WriteByte('x'); b.WriteString("y"); b.Prepend(request); b.Reset() }},
		{"ReserveCommit", func() { b.Reserve(4096); _ = b.Commit(2000); b.Reset() }},
		{"MoveViews16K", func() {
			b.Write(corpus[:16<<10])
			b.MoveTo(&other, b.Len())
			other.Discard(len(other.Views(slots, other.Len())[0]))
		}},
		{"Share", func() { b.Write(request); b.ShareTo(&other); b.Reset(); other.Reset() }},
		{"CountedWriteDiscard64", func() { counted.Write(corpus[:64]); counted.Discard(64) }},
		{"CountedShare", func() {
			counted.Write(request)
			counted.ShareTo(&alsoCounted)
			counted.Reset()
			alsoCounted.Reset()
		}},
		{"SplitFramePinned", func() {
			b.Write(request)
			b.AppendRef(corpus[:1000], nil)
			b.Contiguous(500)
			pins.Add(&b)
			b.Reset()
			pins.Release()
		}},
		{"Index", func() { b.AppendRef(request, nil); b.Discard(b.Index([]byte("\r\n\r\n"), 0, b.Len()) + 4) }},
		{"SplitLines", func() {
			for _, part := range [...][]byte{request[:20], request[20:]} {
				b.AppendRef(part, nil)
				for ok := true; ok; {
					_, ok = b.ReadLine(line, buffer.LFOrCRLF)
				}
			}
		}},
	}
}

func BenchmarkCycle(b *testing.B) {
	for _, c := range cycles() {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.run()
			}
		})
	}
}

func BenchmarkIndexWorstCase(b *testing.B) {
	var buf buffer.Buffer
	buf.Write(bytes.Repeat([]byte("a"), 1<<20))
	sep := append(bytes.Repeat([]byte("a"), 1000), 'b')
	b.SetBytes(int64(buf.Len()))
	for b.Loop() {
		buf.Index(sep, 0, buf.Len())
	}
}
