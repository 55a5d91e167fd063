package frame

import (
	"encoding/binary"
	"fmt"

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
		if size |= digit << (7 * i); c < 0x80 {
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
