package main

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
)

// The first bytes of frames that are not fragmented.
const (
	textFrame     = 0x81
	binaryFrame   = 0x82
	pingFrame     = 0x89
	pongFrame     = 0x8a
	compressedBit = 0x40
)

// serverFrame returns a frame that is not masked.
func serverFrame(first byte, payload []byte) []byte {
	var header []byte
	switch n := len(payload); {
	case n < 126:
		header = []byte{first, byte(n)}
	case n < 1<<16:
		header = binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(n))
	default:
		header = binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(n))
	}
	return append(header, payload...)
}

// clientFrame returns one that is.
func clientFrame(first byte, payload []byte) []byte {
	frame, key := serverFrame(first, payload), binary.BigEndian.AppendUint32(nil, rand.Uint32())
	frame[1] |= 0x80
	frame = append(frame[:len(frame)-len(payload)], key...)
	for i, b := range payload {
		frame = append(frame, b^key[i%4])
	}
	return frame
}

// randomText returns size bytes of words from the list.
func randomText(size int, list string) (text []byte) {
	for words := strings.SplitAfter(list, " "); len(text) <= size; {
		text = append(text, words[rand.N(len(words))]...)
	}
	whole := size
	for !utf8.RuneStart(text[whole]) {
		whole--
	}
	return append(text[:whole], strings.Repeat(".", size-whole)...)
}

func newPayload(content string, size int) (first byte, payload []byte) {
	switch content {
	case "binary":
		return binaryFrame, newPattern(size)[:size]
	case "ascii":
		return textFrame, randomText(size, "the river runs past a mill and turns in slow circles")
	case "unicode": // with characters of every length
		return textFrame, randomText(size, "rivière Mühle водоворот река ποτάμι نهر 渦巻き 河流 소용돌이 नदी 🌀")
	}
	log.Fatalf("no content %q", content)
	return 0, nil
}

// framedMessages returns batches of frames, with their echoes. They are masked beforehand, and few enough to stay in
// the cache, so that the load only copies and compares.
func framedMessages(content string, size, batch int) []message {
	messages := make([]message, 3)
	for i := range messages {
		m := &messages[i]
		for range batch {
			first, payload := newPayload(content, size)
			m.sent, m.want = append(m.sent, clientFrame(first, payload)...), append(m.want, serverFrame(first, payload)...)
		}
	}
	return messages
}

// dialWebSocket returns a connection whose reads wait. The key and its answer are the example in RFC 6455.
func dialWebSocket(port int, path string, deflate bool) *end {
	fields := "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
	if deflate {
		fields += "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n" // as browsers offer it
	}
	e := newEnd(connect(unix.SOCK_STREAM, port))
	turn.Must(e.Write(get(path, fields)))
	reply := turn.Must(http.ReadResponse(bufio.NewReaderSize(e, 512), nil))
	if reply.StatusCode != http.StatusSwitchingProtocols || reply.Header.Get("Sec-WebSocket-Accept") != "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" {
		log.Fatalf("the upgrade was answered with %s and %v", reply.Status, reply.Header)
	}
	return e
}

// roundTrip sends a frame, and returns the payload of the answer, which must begin with first and be under 64 KiB.
func (e *end) roundTrip(frame []byte, first byte) []byte {
	read := func(n int) []byte {
		p := make([]byte, n)
		turn.Must(io.ReadFull(e, p))
		return p
	}
	turn.Must(e.Write(frame))
	header := read(2)
	if header[0] != first || header[1] > 126 {
		log.Fatalf("a frame came back that begins with % x", header)
	}
	if header[1] == 126 {
		return read(int(binary.BigEndian.Uint16(read(2))))
	}
	return read(int(header[1]))
}

// holdWebSocket returns a function that opens a connection, which stays idle after one echo. The message is long enough
// for every server to compress it, if that was agreed.
func holdWebSocket(port int, deflate bool) func() {
	first, text := newPayload("ascii", 512)
	payload, decode := text, func(p []byte) []byte { return p }
	if deflate {
		first, payload, decode = first|compressedBit, compress(text), newInflater()
	}
	frame := clientFrame(first, payload)
	return func() {
		if echo := dialWebSocket(port, "/ws", deflate).roundTrip(frame, first); !bytes.Equal(decode(echo), text) {
			log.Fatal("a wrong message came back")
		}
	}
}

// flushTail is left out of a compressed message.
const flushTail = "\x00\x00\xff\xff"

func compress(text []byte) []byte {
	var out bytes.Buffer
	w := turn.Must(flate.NewWriter(&out, flate.BestSpeed))
	turn.Must(w.Write(text))
	turn.Check(w.Flush())
	return bytes.TrimSuffix(out.Bytes(), []byte(flushTail))
}

func newInflater() func([]byte) []byte {
	const finalBlock = "\x01" + flushTail
	r := flate.NewReader(nil)
	return func(p []byte) []byte {
		turn.Check(r.(flate.Resetter).Reset(strings.NewReader(string(p)+flushTail+finalBlock), nil))
		return turn.Must(io.ReadAll(r))
	}
}
