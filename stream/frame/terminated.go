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
	terminator, ok := longestTerminator[end]
	if !ok {
		misuse("Lines", "unknown LineEnd")
	}
	return newFramer("Lines", &lines{end, delimiter(terminator)}, config)
}

var longestTerminator = map[buffer.LineEnd]string{
	buffer.LFOrCRLF: "\r\n",
	buffer.LF:       "\n",
	buffer.CRLF:     "\r\n",
	buffer.NUL:      "\x00",
}

// A terminated format marks the end of a frame, so the last frame may lack its terminator.
type terminated interface {
	// trim returns the frame in the input that end of file has left.
	trim(rest []byte) []byte

	// terminators returns the shortest and the longest, which ends with the shortest.
	terminators() (shortest, longest delimiter)
}

type lines struct {
	end        buffer.LineEnd
	terminator delimiter // the longest
}

func (l *lines) find(p []byte, maxSize int) ([]byte, int) {
	if size, next, ok := l.end.Find(p); ok && size <= maxSize {
		return p[:size:size], next
	}
	return nil, 0
}

func (l *lines) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	switch line, ok, err := in.LineWithin(l.end, maxSize); {
	case err != nil:
		return nil, 0, tooLong(maxSize)
	case !ok:
		return nil, in.Len() + 1, nil
	default:
		return line, 0, nil
	}
}

func (l *lines) terminators() (shortest, longest delimiter) {
	if l.end == buffer.LFOrCRLF {
		return l.terminator[1:], l.terminator
	}
	return l.terminator, l.terminator
}

func (l *lines) trim(rest []byte) []byte {
	if l.end == buffer.LFOrCRLF {
		return bytes.TrimSuffix(rest, []byte("\r"))
	}
	return rest
}

func (l *lines) write(s *stream.Stream, line []byte) error {
	if _, _, ok := l.end.Find(line); ok {
		return errTerminator
	}
	return writeAll(s, line, l.terminator)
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

func (d delimiter) find(p []byte, maxSize int) ([]byte, int) {
	if size := bytes.Index(p, d); 0 <= size && size <= maxSize {
		return p[:size:size], size + len(d)
	}
	return nil, 0
}

func (d delimiter) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	if size := in.IndexWithin(d, 0, maxSize+len(d)); size >= 0 {
		return in.Next(size + len(d))[:size:size], 0, nil
	}
	n := in.Len()
	if n <= maxSize {
		return nil, n + 1, nil
	}
	// The input may exceed the limit only by a partial delimiter.
	for size := max(n-len(d)+1, 0); size <= maxSize; size++ {
		if bytes.HasPrefix(d, in.Peek(n)[size:]) {
			return nil, n + 1, nil
		}
	}
	return nil, 0, tooLong(maxSize)
}

func (delimiter) trim(rest []byte) []byte { return rest }

func (d delimiter) terminators() (shortest, longest delimiter) { return d, d }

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
	return writeAll(s, frame, d)
}
