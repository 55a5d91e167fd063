package stream

import (
	"io"

	"example.com/eddy/buffer"
)

// Input is the bytes that a stream has received and the program has not consumed. Any callback on
// the stream's loop may consume them.
//
// The slices that it returns are borrowed until the current callback returns, even once their
// bytes are consumed, and must not be changed. A count larger than the input means all of it,
// except in Peek and Next.
type Input struct{ s *Stream }

// Input returns the stream's unconsumed input. Closing the stream discards it.
func (s *Stream) Input() Input { return Input{s} }

func (in Input) buffer(call string) *buffer.Buffer {
	in.s.assertOwner(call)
	return in.s.input()
}

// Len returns how many bytes there are.
func (in Input) Len() int { return in.buffer("Input.Len").Len() }

// Peek returns the first n bytes without consuming them, or nil if there are fewer.
func (in Input) Peek(n int) []byte {
	s, b := in.s, in.buffer("Input.Peek")
	before := b.Footprint()
	p, ok := b.Contiguous(n)
	if !ok {
		return nil
	}
	s.hub().pin(b)
	if b.Footprint() != before {
		s.inputChanged()
	}
	return p
}

// Next is like Peek, but consumes the bytes.
func (in Input) Next(n int) []byte {
	p := in.Peek(n)
	in.Discard(len(p))
	return p
}

// Line consumes the first line, and returns it without its terminator. It returns false, and
// consumes nothing, until a whole line is there. No byte is searched again as more arrive.
func (in Input) Line(end buffer.LineEnd) (line []byte, ok bool) {
	length, next, ok := in.buffer("Input.Line").FindLine(end)
	if !ok {
		return nil, false
	}
	return in.Next(next)[:length:length], true
}

// Index returns the position of the first sep that begins at or after from, or -1.
func (in Input) Index(sep []byte, from int) int {
	b := in.buffer("Input.Index")
	return b.Index(sep, from, max(from, b.Len()))
}

// Discard consumes n bytes, and returns how many there were.
func (in Input) Discard(n int) int {
	n = in.buffer("Input.Discard").Discard(n)
	in.s.inputChanged()
	return n
}

// Read consumes bytes into p. It returns [io.EOF] if there are none for now, which does not mean
// that the stream has ended.
func (in Input) Read(p []byte) (int, error) {
	n := in.Discard(in.buffer("Input.Read").CopyTo(p, 0))
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return n, nil
}

// MoveTo consumes n bytes onto the end of dst, where they are the program's to keep, and returns
// how many there were.
func (in Input) MoveTo(dst *buffer.Buffer, n int) int {
	b := in.buffer("Input.MoveTo")
	if in.s.hub().borrower == in.s {
		p := in.Next(min(n, b.Len()))
		dst.Write(p)
		return len(p)
	}
	n = b.MoveTo(dst, n)
	in.s.inputChanged()
	return n
}

// Forward consumes n bytes and writes them to dst, which is this stream or another on its loop. The
// bytes are copied only if they have to wait. If the write fails, nothing is consumed.
func (in Input) Forward(dst *Stream, n int) error {
	s, h := in.s, in.s.hub()
	if dst.hub() != h {
		misuse("Input.Forward", "both streams must be on one loop")
	}
	if err := dst.admit("Input.Forward"); err != nil {
		return err
	}
	if h.borrower == s && h.forwardTo == nil && dst.queued() == 0 && n > 0 && h.loan.Len() > 0 {
		p := h.loan.Front()
		p = p[:h.loan.Discard(n)]
		h.forwardTo, h.forward = dst, p
		if s == dst && len(p) > s.settings.WriteHigh {
			s.set(throttled)
		}
		return nil
	}
	return dst.wrote(in.MoveTo(dst.output(), n))
}

// inputChanged follows up on bytes that were consumed or rearranged.
func (s *Stream) inputChanged() {
	if s.held != nil && s.hub().borrower != s {
		s.account()
		s.touch()
	}
}
