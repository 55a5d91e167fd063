package wire

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/eddy/internal/testing/assert"
)

// readAll returns a line for each message in the input, which arrives in pieces of the size that next gives, and the
// code that it fails with.
func readAll(t *testing.T, input []byte, rules Rules, next func() int) (lines []string, code uint16) {
	var r Reader
	var scratch Scratch
	defer scratch.Release()
	defer r.Reset()
	for used, arrived := 0, 0; ; {
		n, m, err := r.Next(input[used:arrived:arrived], rules, &scratch)
		used += n
		switch {
		case err != nil:
			return lines, err.Code
		case r.Memory() > max(2*used, smallestBlock):
			t.Fatalf("%d bytes are held for %d of input", r.Memory(), used)
		case m.Op != Continuation:
			lines = append(lines, fmt.Sprintf("%d %q", m.Op, m.Data))
		case n == 0 && arrived == len(input):
			return lines, 0
		case n == 0:
			arrived = min(arrived+next(), len(input))
		}
	}
}

// readPlainly is like readAll without deflate, and is written straight from RFC 6455. Where the input ends inside a frame
// it stops, and says so.
func readPlainly(input []byte, rules Rules) (lines []string, code uint16, cut bool) {
	var message []byte
	var messageOp byte
	for len(input) > 0 {
		head := append(slices.Clone(input[:min(len(input), MaxHeader)]), make([]byte, MaxHeader)...)
		final, op, masked, length, size := head[0] >= 0x80, head[0]&0x7f, head[1] >= 0x80, uint64(head[1]&0x7f), 2
		shortest := true
		switch length {
		case 126:
			length, size = uint64(binary.BigEndian.Uint16(head[2:])), 4
			shortest = length > 125
		case 127:
			length, size = binary.BigEndian.Uint64(head[2:]), 10
			shortest = length > 0xffff && length < 1<<63
		}
		key := make([]byte, 4)
		if masked {
			size += copy(key, head[size:])
		}
		control := op == 8 || op == 9 || op == 10
		switch {
		case len(input) < size:
			return lines, 0, true
		case !shortest || masked != rules.Masked, control && (!final || length > 125), !control && (op > 2 || (op == 0) == (messageOp == 0)):
			return lines, 1002, false
		case !control && length+uint64(len(message)) > uint64(rules.MaxMessage):
			return lines, 1009, false
		case uint64(len(input)-size) < length:
			return lines, 0, true
		}
		payload := slices.Clone(input[size:][:length])
		input = input[size:][length:]
		for i := range payload {
			payload[i] ^= key[i%4]
		}
		if control {
			lines = append(lines, fmt.Sprintf("%d %q", op, payload))
			continue
		}
		message, messageOp = append(message, payload...), max(messageOp, op)
		if messageOp == 1 && !utf8.Valid(message) && (final || !canBeCompleted(message)) {
			return lines, 1007, false
		}
		if final {
			lines, message, messageOp = append(lines, fmt.Sprintf("%d %q", messageOp, message)), nil, 0
		}
	}
	return lines, 0, false
}

func canBeCompleted(text []byte) bool {
	return slices.ContainsFunc([]string{"\x80", "\x80\x80", "\xa0\x80", "\x80\x80\x80", "\x90\x80\x80"}, func(end string) bool {
		return utf8.ValidString(string(text) + end)
	})
}

func appendFrame(dst []byte, h Header, payload string) []byte {
	h.Length = int64(len(payload))
	return h.AppendPayload(slices.Grow(h.Append(dst), len(payload)), []byte(payload))
}

func FuzzReader(f *testing.F) {
	for _, masked := range []bool{false, true} {
		var input []byte
		add := func(op Opcode, final, compressed bool, payload string) {
			input = appendFrame(input, Header{Op: op, Final: final, Compressed: compressed, Masked: masked, Key: 0x9d3c5a71}, payload)
			f.Add(input, masked, compressed, uint64(0x9e3779b97f4a7c15))
		}
		add(Text, false, false, "a\xf0\x9f")
		add(Ping, true, false, "ping")
		add(Continuation, true, false, "\x98\x80")
		add(Binary, true, false, strings.Repeat("long\xff", 40))
		add(Close, true, false, "\x03\xe8bye")
		add(Text, true, true, "\xf2\x48\xcd\xc9\xc9\x07\x00")
	}
	f.Fuzz(func(t *testing.T, input []byte, masked, deflate bool, splits uint64) {
		rules, before := Rules{MaxMessage: 1000, Masked: masked, Deflate: deflate}, string(input)
		lines, code := readAll(t, input, rules, func() int { return len(input) })
		for _, next := range []func() int{
			func() int { return 1 },
			func() int {
				splits = splits>>7 | splits<<57
				return int(splits%128) + 1
			},
		} {
			if splitLines, splitCode := readAll(t, input, rules, next); !slices.Equal(splitLines, lines) || splitCode != code {
				t.Fatalf("whole, it gives %q and %d; split, %q and %d", lines, code, splitLines, splitCode)
			}
		}
		assert.Equal(t, "the input", string(input), before)
		if want, wantCode, cut := readPlainly(input, rules); !deflate && (!slices.Equal(lines, want) || code != wantCode && !cut) {
			t.Fatalf("got %q and %d, want %q and %d", lines, code, want, wantCode)
		}
	})
}

func FuzzInflate(f *testing.F) {
	f.Add([]byte("\xf2\x48\xcd\xc9\xc9\x07\x00"), uint16(5))
	f.Add([]byte("\x00\x05\x00\xfa\xffHello\x00"), uint16(4))
	f.Add([]byte("\xf3\x48\xcd\xc9\xc9\x07\x00\xf2\x00\x11\x00\x00"), uint16(100))
	f.Add(Deflate([]byte(strings.Repeat("some words, ", 5000))).Bytes, uint16(60_000))
	f.Fuzz(func(t *testing.T, payload []byte, limit uint16) {
		out, err := inflate(payload, int(limit))
		defer out.Release()
		if err == nil && len(out.Bytes) > int(limit) || cap(out.Bytes) > max(2*int(limit), smallestBlock) {
			t.Fatalf("%d bytes in %d of memory pass the limit of %d", len(out.Bytes), cap(out.Bytes), limit)
		}

		// Package flate by itself stops at the first final block.
		source := bytes.NewReader(append(slices.Clone(payload), inflateTail...))
		want, wantErr := io.ReadAll(io.LimitReader(flate.NewReader(source), int64(limit)+1))
		switch valid := wantErr == nil && len(want) <= int(limit); {
		case len(payload) == 0:
		case valid && source.Len() == 0 && (err != nil || !bytes.Equal(out.Bytes, want)):
			t.Fatalf("got %q and %v, want %q", out.Bytes, err, want)
		case err == nil && (!valid || !bytes.HasPrefix(out.Bytes, want)):
			t.Fatalf("got %q, want %q and %v", out.Bytes, want, wantErr)
		}

		message := bytes.Repeat(payload, minDeflated/max(len(payload), 1)+1)
		if deflated := Deflate(message); deflated != nil {
			defer deflated.Release()
			back, err := inflate(deflated.Bytes, len(message))
			defer back.Release()
			if err != nil || !bytes.Equal(back.Bytes, message) {
				t.Fatalf("%q came back as %q and %v", message, back.Bytes, err)
			}
		}
	})
}

func TestMaskingInPiecesIsMaskingByBytes(t *testing.T) {
	key, payload := []byte{0x11, 0x22, 0x44, 0x88}, []byte(strings.Repeat("0123456", 30))
	want := slices.Clone(payload)
	for i := range want {
		want[i] ^= key[i%4]
	}
	for at := range payload {
		h := Header{Masked: true, Key: binary.LittleEndian.Uint32(key)}
		got := h.AppendPayload(h.AppendPayload(make([]byte, 0, len(payload)), payload[:at]), payload[at:])
		assert.MustEqual(t, "the masked bytes", string(got), string(want))
	}
}
