package frame

import (
	"bytes"
	"fmt"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// Lines returns a framer for lines that end as end says. An empty line is an empty frame.
// [buffer.LFOrCRLF] suits text that people type, and is written as "\r\n".
func Lines(end buffer.LineEnd, config Config) *Framer {
	terminator, ok := terminators[end]
	if !ok {
		misuse("Lines", "unknown LineEnd")
	}
	return newFramer("Lines", lines{end, delimiter(terminator)}, config)
}

var terminators = map[buffer.LineEnd]string{
	buffer.LFOrCRLF: "\r\n",
	buffer.LF:       "\n",
	buffer.CRLF:     "\r\n",
	buffer.NUL:      "\x00",
}

// A terminated format marks the end of a frame, and so the last one can do without.
type terminated interface {
	// trim returns the frame in the input that end of file has left.
	trim(rest []byte) []byte
}

type lines struct {
	end        buffer.LineEnd
	terminator delimiter // the longest
}

func (l lines) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	line, ok := in.Line(l.end)
	switch {
	case !ok:
		return l.terminator.wait(in, maxSize)
	case len(line) > maxSize:
		return nil, 0, tooLong(maxSize)
	}
	return line, 0, nil
}

func (l lines) trim(rest []byte) []byte {
	if l.end == buffer.LFOrCRLF {
		return bytes.TrimSuffix(rest, []byte("\r"))
	}
	return rest
}

func (l lines) write(s *stream.Stream, line []byte) error {
	if _, _, ok := l.end.Find(line); ok {
		return errTerminator
	}
	return writeBoth(s, line, l.terminator)
}

// Delimited returns a framer for frames that each end at the first sep, which must not be empty.
func Delimited(sep string, config Config) *Framer {
	if sep == "" {
		misuse("Delimited", "the delimiter must not be empty")
	}
	return newFramer("Delimited", delimiter(sep), config)
}

var errTerminator = fmt.Errorf("%w: it would end early, at a terminator of its own", ErrMalformed)

type delimiter []byte

func (d delimiter) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	switch size := in.Index(d, 0); {
	case size < 0:
		// The pieces must be joined in the end. Doing it now spares each search a walk past them all.
		in.Peek(in.Len())
		return d.wait(in, maxSize)
	case size > maxSize:
		return nil, 0, tooLong(maxSize)
	default:
		return in.Next(size + len(d))[:size:size], 0, nil
	}
}

func (delimiter) trim(rest []byte) []byte { return rest }

// wait judges input that holds no whole delimiter. It may pass the limit only by the start of one.
func (d delimiter) wait(in stream.Input, maxSize int) ([]byte, int, error) {
	n := in.Len()
	if n <= maxSize {
		return nil, n + 1, nil
	}
	for size := max(n-len(d)+1, 0); size <= maxSize; size++ {
		if bytes.HasPrefix(d, in.Peek(n)[size:]) {
			return nil, n + 1, nil
		}
	}
	return nil, 0, tooLong(maxSize)
}

func (d delimiter) write(s *stream.Stream, frame []byte) error {
	if bytes.Contains(frame, d) {
		return errTerminator
	}
	// The frame's last n bytes may also make a delimiter with the start of the real one.
	for n := 1; n < len(d); n++ {
		if bytes.HasSuffix(frame, d[:n]) && bytes.HasPrefix(d, d[n:]) {
			return errTerminator
		}
	}
	return writeBoth(s, frame, d)
}
