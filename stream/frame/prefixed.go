package frame

import (
	"encoding/binary"
	"fmt"
	"math"

	"example.com/eddy/stream"
)

// BigEndian returns a framer for frames that follow their length, an unsigned number of width
// bytes with the most significant first. The width is from 1 to 8, and is not part of the length.
func BigEndian(width int, config Config) *Framer {
	return newFixed("BigEndian", &fixed{Field{Width: width}, width}, config)
}

// LittleEndian is like [BigEndian], with the least significant byte first.
func LittleEndian(width int, config Config) *Framer {
	return newFixed("LittleEndian", &fixed{Field{Width: width, LittleEndian: true}, width}, config)
}

// A Field says where a frame's header holds its length, as an unsigned number.
//
//	MySQL packet                Field{Width: 3, LittleEndian: true, Adjust: 1}
//	PostgreSQL startup message  Field{Width: 4, Adjust: -4}
//	PostgreSQL message          Field{Offset: 1, Width: 4, Adjust: -4}
//	TLS record                  Field{Offset: 3, Width: 2}
type Field struct {
	Offset       int  // how many bytes come before the field, up to 65,535
	Width        int  // from 1 to 8 bytes
	LittleEndian bool // the least significant byte comes first

	// Adjust is added to the field's value to give how many bytes follow the field. It is negative if
	// the value counts some of the header, and positive if it leaves out bytes that follow. It is
	// within 65,535 of zero.
	Adjust int
}

// LengthField returns a framer for frames whose header holds their length. Since the rest of a header
// matters too, a frame includes all of it, whether it is read or written. [Framer.Write] sends the
// right length in place of whatever the field holds.
//
// [Config.MaxSize] does not count the bytes that every frame has: Offset, Width and a positive Adjust.
// A frame that would be shorter than those is [ErrMalformed].
func LengthField(field Field, config Config) *Framer {
	f := newFixed("LengthField", &fixed{Field: field}, config)
	f.headerSize = field.shortest()
	return f
}

// end returns the position that follows the field.
func (f *Field) end() int { return f.Offset + f.Width }

// shortest returns the length of the shortest frame, header included, and least the field's value in it.
func (f *Field) shortest() int { return f.end() + max(f.Adjust, 0) }
func (f *Field) least() uint64 { return uint64(max(-f.Adjust, 0)) }

// decode returns the value of the field at the start of p, with zeros for the bytes that p lacks.
func (f *Field) decode(p []byte) uint64 {
	var padded [8]byte
	if len(p) < len(padded) {
		copy(padded[:], p)
		p = padded[:]
	}
	spare := uint(64-8*f.Width) % 64
	if f.LittleEndian {
		return binary.LittleEndian.Uint64(p) << spare >> spare
	}
	return binary.BigEndian.Uint64(p) >> spare
}

// encode returns the field with the given value, in its first Width bytes.
func (f *Field) encode(value uint64) (field [8]byte) {
	if f.LittleEndian {
		binary.LittleEndian.PutUint64(field[:], value)
	} else {
		binary.BigEndian.PutUint64(field[:], value<<(64-8*f.Width))
	}
	return field
}

type fixed struct {
	Field
	hidden int // how many bytes of the header are no part of the frame: all or none
}

func newFixed(call string, prefix *fixed, config Config) *Framer {
	switch {
	case prefix.Width < 1 || prefix.Width > 8:
		misuse(call, "the width must be from 1 to 8")
	case prefix.Offset < 0 || prefix.Offset > math.MaxUint16:
		misuse(call, "the offset must be from 0 to 65535")
	case prefix.Adjust < -math.MaxUint16 || prefix.Adjust > math.MaxUint16:
		misuse(call, "the adjustment must be from -65535 to 65535")
	}
	greatest := uint64(1)<<(8*prefix.Width) - 1
	if greatest < prefix.least() {
		misuse(call, "the field is too narrow for its adjustment")
	}
	f := newFramer(call, prefix, config)
	f.maxSize = int(min(uint64(f.maxSize), greatest-prefix.least()))
	return f
}

var errShort = fmt.Errorf("%w: it is shorter than its header", ErrMalformed)

// measure returns where the frame that begins p starts and ends. Until p holds the whole field, the
// end is the least that it can be.
func (f *fixed) measure(p []byte, maxSize int) (start, end int, err error) {
	value := f.decode(p[min(f.Offset, len(p)):]) // bytes of the field that are yet to come can only raise it
	if value < f.least() && len(p) >= f.end() {
		return 0, 0, errShort
	}
	end, err = endOf(f.shortest(), value-min(value, f.least()), maxSize)
	return f.hidden, end, err
}

func (f *fixed) find(p []byte, maxSize int) ([]byte, int) {
	start, end, _ := f.measure(p, maxSize)
	return findMeasured(p, start, end)
}

func (f *fixed) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	start, end, err := f.measure(in.Peek(min(f.end(), in.Len())), maxSize)
	return cutMeasured(in, start, end, err)
}

func (f *fixed) write(s *stream.Stream, frame []byte) error {
	if f.hidden+len(frame) < f.shortest() {
		return errShort
	}
	after := frame[f.end()-f.hidden:]
	field := f.encode(uint64(len(after) - f.Adjust))
	if f.Offset > 0 {
		s.Write(frame[:f.Offset]) // a write that fails makes the later ones fail too
	}
	return writeAll(s, field[:f.Width], after)
}

// Varint returns a framer for frames that follow their length as [binary.AppendUvarint] writes it.
// That is how Protocol Buffers are delimited.
func Varint(config Config) *Framer { return newFramer("Varint", varint{}, config) }

var errVarint = fmt.Errorf("%w: its length takes over %d bytes", ErrMalformed, binary.MaxVarintLen64)

type varint struct{}

// measure is like that of fixed.
func (varint) measure(p []byte, maxSize int) (start, end int, err error) {
	prefix := p[:min(binary.MaxVarintLen64, len(p))]
	var size uint64
	for i, c := range prefix {
		digit := uint64(c & 0x7f)
		if digit > uint64(maxSize)>>(7*i) { // before the shift can lose its bits
			return 0, 0, tooLong(maxSize)
		}
		size |= digit << (7 * i)
		if c < 0x80 {
			end, err = endOf(i+1, size, maxSize)
			return i + 1, end, err
		}
	}
	if len(prefix) == binary.MaxVarintLen64 && size <= uint64(maxSize) {
		return 0, 0, errVarint
	}
	end, err = endOf(len(prefix)+1, size, maxSize)
	return 0, end, err
}

func (v varint) find(p []byte, maxSize int) ([]byte, int) {
	start, end, _ := v.measure(p, maxSize)
	return findMeasured(p, start, end)
}

func (v varint) cut(in stream.Input, maxSize int) ([]byte, int, error) {
	start, end, err := v.measure(in.Peek(min(binary.MaxVarintLen64, in.Len())), maxSize)
	return cutMeasured(in, start, end, err)
}

func (varint) write(s *stream.Stream, frame []byte) error {
	var prefix [binary.MaxVarintLen64]byte
	return writeAll(s, binary.AppendUvarint(prefix[:0], uint64(len(frame))), frame)
}

// endOf returns the end of a frame that has size bytes after its header, or zero and an error.
func endOf(header int, size uint64, maxSize int) (int, error) {
	if size > uint64(maxSize) {
		return 0, tooLong(maxSize)
	}
	return header + int(size), nil
}

// findMeasured and cutMeasured turn the results of measure into those of find and cut.

func findMeasured(p []byte, start, end int) ([]byte, int) {
	if end == 0 || end > len(p) {
		return nil, 0
	}
	return p[start:end:end], end
}

func cutMeasured(in stream.Input, start, end int, err error) ([]byte, int, error) {
	if err != nil || end > in.Len() {
		return nil, end, err
	}
	in.Discard(start)
	return in.Next(end - start), 0, nil
}
