package tlsstream

import (
	"encoding/binary"
	"net"
	"time"

	"example.com/eddy/buffer"
)

// The shape of a record.
const (
	headerLen     = 5 // a type, a version and the body's length
	typeHandshake = 22
	maxPlaintext  = 16 << 10
	maxCiphertext = maxPlaintext + 2<<10
)

func bodyLen(header []byte) int { return int(binary.BigEndian.Uint16(header[3:])) }

// A wire is the [net.Conn] beneath a [tls.Conn]: it reads from one buffer and writes to another.
//
// A read stops at the end of a record. So the tls.Conn never hides one that could be decrypted,
// where neither the loop nor the limits would see it, and its own buffer stays small.
type wire struct {
	src, dst *buffer.Buffer
	replies  []byte // what was written without a dst: alerts and key updates that reading prompts
	left     int    // how much of the current record is still to be read

	// wait, during the handshake, returns when src has enough. Afterwards a read never waits, and
	// leaves it to its caller to move on to the next record.
	wait func() error

	local, remote net.Addr
}

// enough reports whether n bytes of input would let a read get anywhere.
func (w *wire) enough(n int) bool { return n >= headerLen || n > 0 && w.left > 0 }

// nextRecord moves on to the record at the front of src, and returns the length of its body.
func (w *wire) nextRecord() int {
	header, _ := w.src.Contiguous(headerLen)
	w.left = headerLen + bodyLen(header)
	return bodyLen(header)
}

func (w *wire) Read(p []byte) (int, error) {
	if w.wait != nil {
		if !w.enough(w.src.Len()) {
			if err := w.wait(); err != nil {
				return 0, err
			}
		}
		if w.left == 0 {
			w.nextRecord()
		}
	}
	n, _ := w.src.Read(p[:min(len(p), w.left)])
	if w.left -= n; n == 0 {
		return 0, errDry
	}
	return n, nil
}

// Write never fails, for crypto/tls would not recover. Backpressure comes before encryption.
func (w *wire) Write(p []byte) (int, error) {
	if w.dst == nil {
		w.replies = append(w.replies, p...)
		return len(p), nil
	}
	return w.dst.Write(p)
}

func (w *wire) LocalAddr() net.Addr  { return orNoAddr(w.local) }
func (w *wire) RemoteAddr() net.Addr { return orNoAddr(w.remote) }

// Closing and timeouts are the stream's business.
func (*wire) Close() error                     { return nil }
func (*wire) SetDeadline(time.Time) error      { return nil }
func (*wire) SetReadDeadline(time.Time) error  { return nil }
func (*wire) SetWriteDeadline(time.Time) error { return nil }

// orNoAddr gives a pair or a pipe an address, which crypto/tls counts on.
func orNoAddr(addr net.Addr) net.Addr {
	if addr == nil {
		return &net.UnixAddr{Net: "stream"}
	}
	return addr
}

// errDry stops a read that has run out of input. A [tls.Conn] can read on after an error only if
// that is a [net.Error], unwrapped and temporary.
var errDry net.Error = dryError{}

type dryError struct{}

func (dryError) Error() string   { return "tlsstream: out of input" }
func (dryError) Timeout() bool   { return false }
func (dryError) Temporary() bool { return true }
