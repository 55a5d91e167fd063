package frame

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// BigEndian returns a framer for frames that follow their length, an unsigned number of width
// bytes with the most significant first. The width is from 1 to 8, and is not part of the length.
func BigEndian(width int, config Config) *Framer {
	return newFixed("BigEndian", fixed{width, true}, config)
}

// LittleEndian is like [BigEndian], with the least significant byte first.
func LittleEndian(width int, config Config) *Framer {
	return newFixed("LittleEndian", fixed{width, false}, config)
}

func newFixed(call string, prefix fixed, config Config) *Framer {
	if prefix.width < 1 || prefix.width > 8 {
		misuse(call, "the width must be from 1 to 8")
	}
	f := newFramer(call, prefix, config)
	f.maxSize = int(min(uint64(f.maxSize), 1<<(8*prefix.width)-1))
	return f
}

type fixed struct {
	width int
	big   bool
}

// shift returns the place of the prefix's byte i in the length.
func (f fixed) shift(i int) int {
	if f.big {
		return 8 * (f.width - 1 - i)
	}
	return 8 * i
}

func (f fixed) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	var size uint64 // bytes of the prefix that are yet to come can only raise it
	for i, c := range in.Peek(min(f.width, in.Len())) {
		size |= uint64(c) << f.shift(i)
	}
	return cutAfter(in, f.width, size, maxSize)
}

func (f fixed) write(s *stream.Stream, frame []byte) error {
	var prefix [8]byte
	for i := range f.width {
		prefix[i] = byte(uint64(len(frame)) >> f.shift(i))
	}
	return writeBoth(s, prefix[:f.width], frame)
}

// Varint returns a framer for frames that follow their length as [binary.AppendUvarint] writes it.
// That is how Protocol Buffers are delimited.
func Varint(config Config) *Framer { return newFramer("Varint", varint{}, config) }

var errVarint = fmt.Errorf("%w: its length takes over %d bytes", ErrMalformed, binary.MaxVarintLen64)

type varint struct{}

func (varint) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	prefix := in.Peek(min(binary.MaxVarintLen64, in.Len()))
	var size uint64
	for i, c := range prefix {
		digit := uint64(c & 0x7f)
		if digit > uint64(maxSize)>>(7*i) { // before the shift can lose its bits
			return nil, 0, tooLong(maxSize)
		}
		size |= digit << (7 * i)
		if c < 0x80 {
			return cutAfter(in, i+1, size, maxSize)
		}
	}
	if len(prefix) == binary.MaxVarintLen64 && size <= uint64(maxSize) {
		return nil, 0, errVarint
	}
	return cutAfter(in, len(prefix)+1, size, maxSize)
}

func (varint) write(s *stream.Stream, frame []byte) error {
	var prefix [binary.MaxVarintLen64]byte
	return writeBoth(s, binary.AppendUvarint(prefix[:0], uint64(len(frame))), frame)
}

// cutAfter cuts a frame of size bytes that follows a prefix of the given width.
func cutAfter(in stream.Input, width int, size uint64, maxSize int) ([]byte, int, error) {
	if size > uint64(maxSize) {
		return nil, 0, tooLong(maxSize)
	}
	total := width + int(size)
	if total > in.Len() {
		return nil, total, nil
	}
	in.Discard(width)
	return in.Next(int(size)), 0, nil
}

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

// A terminated format marks the end of a frame, so the last frame may lack its terminator.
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
		return l.terminator.needMore(in, maxSize)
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
		return d.needMore(in, maxSize)
	case size > maxSize:
		return nil, 0, tooLong(maxSize)
	default:
		return in.Next(size + len(d))[:size:size], 0, nil
	}
}

func (delimiter) trim(rest []byte) []byte { return rest }

// needMore is the result of cut for input without a whole delimiter. Such input may exceed the limit
// only by a partial delimiter.
func (d delimiter) needMore(in stream.Input, maxSize int) ([]byte, int, error) {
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
