package stream

import (
	"bytes"
	"io"
	"math"
	"slices"

	"example.com/eddy/buffer"
)

// Input is the bytes that a stream has received and the program has not consumed. Any callback on
// the stream's loop may consume them.
//
// The slices that it returns are borrowed until the current callback returns, even once their
// bytes are consumed, and must not be changed. A count larger than the input means all of it,
// except in Peek and Next. A negative one panics.
type Input struct{ s *Stream }

// Input returns the stream's unconsumed input. Closing the stream discards it.
func (s *Stream) Input() Input { return Input{s} }

// locate returns the input in one of its two forms: the stream's buffer, or else, if that is nil,
// bytes that the read arena has lent it.
func (in Input) locate(call string, count int) ([]byte, *buffer.Buffer) {
	s := in.s
	s.assertOwner(call)
	switch arena := &s.loopState().input; {
	case count < 0:
		misuse(call, "a count or position must not be negative")
	case arena.owner == s:
		return arena.lent, nil
	case s.buffers != nil:
		return nil, &s.buffers.in
	}
	return nil, nil
}

// Len returns how many bytes there are.
func (in Input) Len() int {
	in.s.assertOwner("Input.Len")
	return in.s.unread()
}

// Peek returns the first n bytes without consuming them, or nil if there are fewer.
func (in Input) Peek(n int) []byte {
	lent, b := in.locate("Input.Peek", n)
	switch {
	case n > in.s.unread():
		return nil
	case b == nil:
		return lent[:n:n]
	}
	before := b.Footprint()
	p, _ := b.Contiguous(n)
	in.pin(b)
	if b.Footprint() != before {
		in.s.schedule() // to charge for the memory
	}
	return p
}

// pin keeps what b has shown intact until the callback returns.
func (in Input) pin(b *buffer.Buffer) {
	if l := in.s.loopState(); b.Len() > 0 {
		l.pins.Add(b)
		if l.current == nil {
			l.unpin.Feed()
		}
	}
}

// Front returns the first bytes without consuming them: as many as lie together, so that nothing is
// copied. That is at least one if there are any, and usually all. A parser that finds a message cut off
// there, with more input behind it, asks Peek for more.
func (in Input) Front() []byte {
	lent, b := in.locate("Input.Front", 0)
	if b == nil {
		return slices.Clip(lent)
	}
	p := b.Front()
	in.pin(b)
	return slices.Clip(p)
}

// Next is like Peek, but consumes the bytes.
func (in Input) Next(n int) []byte {
	p := in.Peek(n)
	in.Discard(len(p))
	return p
}

// Line consumes the first line, and returns it without its terminator. It returns false, and
// consumes nothing, until a whole line is there. It takes linear time however the line arrives.
func (in Input) Line(end buffer.LineEnd) (line []byte, ok bool) {
	line, ok, _ = in.LineWithin(end, math.MaxInt)
	return line, ok
}

// LineWithin is like Line, for a line of at most limit bytes without its terminator. As soon as the first
// line is sure to be longer, it returns [ErrLineTooLong], and consumes nothing.
func (in Input) LineWithin(end buffer.LineEnd, limit int) (line []byte, ok bool, err error) {
	var length, next int
	lent, b := in.locate("Input.LineWithin", limit)
	if b == nil {
		length, next, ok = end.Find(lent)
	} else {
		length, next, ok = b.FindLine(end)
	}
	if !ok {
		length = in.s.unread()
		if length-1 == limit && (end == buffer.LFOrCRLF || end == buffer.CRLF) && in.Peek(length)[limit] == '\r' {
			length-- // it may be the start of the terminator
		}
	}
	switch {
	case length > limit:
		return nil, false, ErrLineTooLong
	case !ok:
		return nil, false, nil
	}
	return in.Next(next)[:length:length], true, nil
}

// AtEOF reports whether no more input can come, so that what is left is a last line without an ending, for
// example. If it reports false, Data runs once more at end of file if input is left. It is false for input that a
// failure has cut short.
func (in Input) AtEOF() bool {
	s := in.s
	s.assertOwner("Input.AtEOF")
	if s.atEOF() && !s.failed {
		return true
	}
	s.markDue(dueDataAtEOF)
	return false
}

// Index returns the position of the first sep that begins at or after from, or -1. The last search
// to find nothing is remembered, so asking again for the same sep looks only at the bytes since.
func (in Input) Index(sep []byte, from int) int { return in.IndexWithin(sep, from, math.MaxInt) }

// IndexWithin is like Index, for a sep that lies wholly before position to. It looks no further.
func (in Input) IndexWithin(sep []byte, from, to int) int {
	lent, b := in.locate("Input.Index", min(from, to))
	if to = min(to, in.s.unread()); from > to {
		return -1
	}
	if b != nil {
		return in.s.buffers.searched.index(b, sep, from, to)
	}
	if i := bytes.Index(lent[from:to], sep); i >= 0 {
		return from + i
	}
	return -1
}

// A failedSearch is the last search of a stream's input that found nothing.
type failedSearch struct {
	sep      []byte // a copy
	from, to int    // it begins nowhere between these
}

func (m *failedSearch) index(b *buffer.Buffer, sep []byte, from, to int) int {
	start := from
	if m.from <= from && from <= m.to && bytes.Equal(m.sep, sep) {
		from, start = m.from, m.to
	}
	i := b.Index(sep, start, max(start, to))
	if i < 0 {
		*m = failedSearch{append(m.sep[:0], sep...), from, max(start, to-len(sep)+1)}
	}
	return i
}

// shift follows n bytes that left the front of the input.
func (m *failedSearch) shift(n int) {
	if m.to > 0 {
		m.from, m.to = max(m.from-n, 0), max(m.to-n, 0)
	}
}

// Discard consumes n bytes, and returns how many there were.
func (in Input) Discard(n int) int {
	lent, b := in.locate("Input.Discard", n)
	if b != nil {
		n = b.Discard(n)
		in.s.consumed(n)
		return n
	}
	n = min(n, len(lent))
	if n > 0 {
		in.s.loopState().input.lent = lent[n:]
	}
	return n
}

// Read consumes bytes into p. It returns [io.EOF] if there are none for now, which does not mean
// that the stream has ended.
func (in Input) Read(p []byte) (int, error) {
	lent, b := in.locate("Input.Read", 0)
	n := copy(p, lent)
	if b != nil {
		n = b.CopyTo(p, 0)
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return in.Discard(n), nil
}

// MoveTo consumes n bytes onto the end of dst, where they are the program's to keep, and returns
// how many there were.
func (in Input) MoveTo(dst *buffer.Buffer, n int) int {
	lent, b := in.locate("Input.MoveTo", n)
	if b == nil {
		n = in.Discard(n)
		dst.Write(lent[:n])
		return n
	}
	n = b.MoveTo(dst, n)
	in.s.consumed(n)
	return n
}

// unread returns the length of the input.
func (s *Stream) unread() int {
	switch arena := &s.loopState().input; {
	case arena.owner == s:
		return len(arena.lent)
	case s.buffers == nil:
		return 0
	}
	return s.buffers.in.Len()
}

// consumed follows up on n bytes that were taken from the buffered input.
func (s *Stream) consumed(n int) {
	s.buffers.searched.shift(n)
	s.schedule()
}
