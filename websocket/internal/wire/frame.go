// Package wire is the format of WebSocket, as in RFC 6455 and RFC 7692, for servers and clients alike. It does no I/O.
package wire

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// An Opcode says what a frame holds.
type Opcode uint8

// The opcodes. All others are reserved.
const (
	Continuation Opcode = 0
	Text         Opcode = 1
	Binary       Opcode = 2
	Close        Opcode = 8
	Ping         Opcode = 9
	Pong         Opcode = 10
)

func (op Opcode) isControl() bool  { return op >= Close }
func (op Opcode) isReserved() bool { return op > Pong || op > Binary && op < Close }

// Sizes in bytes.
const (
	MaxHeader       = 14
	MaxControlFrame = 6 + maxControl

	maxControl = 125
)

// The bits of a header's first byte, and of its second.
const (
	finalBit      = 0x80
	compressedBit = 0x40
	reservedBits  = 0x30
	opcodeBits    = 0x0f

	maskedBit  = 0x80
	lengthBits = 0x7f
	length16   = 126 // the length follows, in so many bits
	length64   = 127
)

// A Header is the start of a frame.
type Header struct {
	Length int64  // of the payload
	Key    uint32 // if Masked, with its first byte lowest

	Op                        Opcode
	Final, Compressed, Masked bool
}

// Parse reads a header from the start of p, and returns its size, or zero if p ends first. It finds the faults that
// need no knowledge of the connection.
func (h *Header) Parse(p []byte) (size int, err *Error) {
	if len(p) < 2 {
		return 0, nil
	}
	h.Op, h.Length = Opcode(p[0]&opcodeBits), int64(p[1]&lengthBits)
	h.Final, h.Compressed, h.Masked = p[0]&finalBit != 0, p[0]&compressedBit != 0, p[1]&maskedBit != 0
	size, shortest := 2, int64(0)
	switch {
	case p[0]&reservedBits != 0:
		return 0, errReservedBit
	case h.Op.isReserved():
		return 0, errReservedOpcode
	case h.Op.isControl() && (!h.Final || h.Length > maxControl):
		return 0, errControlFrame
	case h.Length < length16:
	case h.Length == length16 && len(p) >= 4:
		h.Length, size, shortest = int64(binary.BigEndian.Uint16(p[2:])), 4, length16
	case h.Length == length64 && len(p) >= 10:
		h.Length, size, shortest = int64(binary.BigEndian.Uint64(p[2:])), 10, math.MaxUint16+1
	default:
		return 0, nil
	}
	switch {
	case h.Length < shortest: // as with the top bit set
		return 0, errLength
	case !h.Masked:
		return size, nil
	case len(p) < size+4:
		return 0, nil
	}
	h.Key = binary.LittleEndian.Uint32(p[size:])
	return size + 4, nil
}

// Append appends the header to dst.
func (h *Header) Append(dst []byte) []byte {
	first, second := byte(h.Op)|bitIf(h.Final, finalBit)|bitIf(h.Compressed, compressedBit), bitIf(h.Masked, maskedBit)
	switch {
	case h.Length < length16:
		dst = append(dst, first, second|byte(h.Length))
	case h.Length <= math.MaxUint16:
		dst = binary.BigEndian.AppendUint16(append(dst, first, second|length16), uint16(h.Length))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, first, second|length64), uint64(h.Length))
	}
	if h.Masked {
		dst = binary.LittleEndian.AppendUint32(dst, h.Key)
	}
	return dst
}

func bitIf(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// AppendPayload appends a piece of the frame's payload to dst, which must have room for it. If the frame is masked, that
// masks or unmasks the piece, and turns the key on to the next one.
func (h *Header) AppendPayload(dst, piece []byte) []byte {
	all := dst[:len(dst)+len(piece)]
	if h.Masked {
		mask(all[len(dst):], piece, h.Key)
		h.Key = bits.RotateLeft32(h.Key, -8*(len(piece)%4))
	} else {
		copy(all[len(dst):], piece)
	}
	return all
}

func mask(dst, src []byte, key uint32) {
	le, word := binary.LittleEndian, uint64(key)<<32|uint64(key)
	dst = dst[:len(src)]
	i := 0
	for ; i <= len(src)-64; i += 64 {
		to, from := (*[64]byte)(dst[i:]), (*[64]byte)(src[i:])
		le.PutUint64(to[0:], le.Uint64(from[0:])^word)
		le.PutUint64(to[8:], le.Uint64(from[8:])^word)
		le.PutUint64(to[16:], le.Uint64(from[16:])^word)
		le.PutUint64(to[24:], le.Uint64(from[24:])^word)
		le.PutUint64(to[32:], le.Uint64(from[32:])^word)
		le.PutUint64(to[40:], le.Uint64(from[40:])^word)
		le.PutUint64(to[48:], le.Uint64(from[48:])^word)
		le.PutUint64(to[56:], le.Uint64(from[56:])^word)
	}
	for ; i <= len(src)-8; i += 8 {
		le.PutUint64(dst[i:], le.Uint64(src[i:])^word)
	}
	for ; i < len(src); i++ {
		dst[i] = src[i] ^ byte(word)
		word >>= 8
	}
}
