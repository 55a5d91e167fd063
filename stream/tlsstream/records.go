package tlsstream

import (
	"cmp"
	"encoding/binary"
	"net"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// smallRecord is the size below which a record's overhead outweighs a copy.
const smallRecord = 1 << 10

// decrypt is the filter's In function.
func (s *Stream) decrypt(dst, src *buffer.Buffer, _ int, mode stream.Mode) error {
	for hasRecord(src) {
		if err := s.decryptRecord(dst, src); err != nil || mode != stream.Finish {
			return err
		}
	}
	// crypto/tls is never given end of file, because between records it would accept that as a clean close.
	if mode == stream.Finish && (!s.allowTruncation || src.Len() > 0) {
		return ErrTruncated
	}
	return stream.ErrNeedMore
}

// hasRecord reports whether src begins with a whole record, or with a header that crypto/tls will
// refuse for its length. A part of a record stays where the stream's limits count it.
func hasRecord(src *buffer.Buffer) bool {
	header, ok := src.Contiguous(headerLen)
	return ok && (src.Len() >= headerLen+bodyLen(header) || bodyLen(header) > maxCiphertext)
}

func (s *Stream) decryptRecord(dst, src *buffer.Buffer) error {
	c := s.transport
	c.src = src
	body := c.nextRecord()
	// There is space for the whole plaintext, so none stays behind. With none at all, Read would
	// not look at the record.
	n, err := s.conn.Read(dst.Reserve(min(max(body, 1), maxPlaintext)))
	_ = dst.Commit(n)
	replies := c.replies
	c.src, c.replies = nil, nil
	if err != nil && err != errNoInput { //nolint:errorlint // crypto/tls wraps it only to make it permanent
		return err // the reset that follows would drop an alert, and report it as lost output
	}
	if replies != nil {
		s.lower.Write(replies) // refused after CloseWrite, when the peer expects no more
	}
	return nil
}

// encrypt is the filter's Out function. Each call takes up to one record's worth.
func (s *Stream) encrypt(dst, src *buffer.Buffer, room int, mode stream.Mode) (err error) {
	s.transport.dst = dst
	if src.Len() > 0 {
		err = s.encryptFront(src, min(max(room, smallRecord), maxPlaintext))
	}
	if err == nil && mode == stream.Finish && src.Len() == 0 {
		err = s.conn.CloseWrite()
	}
	s.transport.dst = nil
	return err
}

func (s *Stream) encryptFront(src *buffer.Buffer, limit int) error {
	p := src.Front()
	if len(p) < min(smallRecord, src.Len()) {
		p, _ = src.Contiguous(min(limit, src.Len()))
	}
	if p == nil {
		return src.Err() // a file range cannot be read
	}
	n, err := s.conn.Write(p[:min(len(p), limit)])
	src.Discard(n)
	return err
}

// The shape of a record.
const (
	headerLen     = 5 // a type, a version and the body's length
	typeHandshake = 22
	maxPlaintext  = 16 << 10
	maxCiphertext = maxPlaintext + 2<<10
)

func bodyLen(header []byte) int { return int(binary.BigEndian.Uint16(header[3:])) }

// A bufferConn is the [net.Conn] beneath a [tls.Conn]: it reads from one buffer and writes to another.
//
// A read stops at the end of a record. So the tls.Conn never hides one that could be decrypted,
// where neither the loop nor the limits would see it, and its own buffer stays small.
type bufferConn struct {
	src, dst *buffer.Buffer
	replies  []byte // what was written without a dst: alerts and key updates that a read triggers
	left     int    // how much of the current record is still to be read

	// wait, during the handshake, returns when src has enough. Afterwards a read never waits, and
	// leaves it to its caller to move on to the next record.
	wait func() error

	local, remote net.Addr
}

// enough reports whether n bytes of input let a read make progress.
func (c *bufferConn) enough(n int) bool { return n >= headerLen || n > 0 && c.left > 0 }

// nextRecord moves on to the record at the front of src, and returns the length of its body.
func (c *bufferConn) nextRecord() int {
	header, _ := c.src.Contiguous(headerLen)
	c.left = headerLen + bodyLen(header)
	return bodyLen(header)
}

func (c *bufferConn) Read(p []byte) (int, error) {
	if c.wait != nil {
		if !c.enough(c.src.Len()) {
			if err := c.wait(); err != nil {
				return 0, err
			}
		}
		if c.left == 0 {
			c.nextRecord()
		}
	}
	n, _ := c.src.Read(p[:min(len(p), c.left)])
	c.left -= n
	if n == 0 {
		return 0, errNoInput
	}
	return n, nil
}

// Write never fails, for crypto/tls would not recover. Backpressure comes before encryption.
func (c *bufferConn) Write(p []byte) (int, error) {
	if c.dst == nil {
		c.replies = append(c.replies, p...)
		return len(p), nil
	}
	return c.dst.Write(p)
}

func (c *bufferConn) LocalAddr() net.Addr  { return cmp.Or(c.local, noAddr) }
func (c *bufferConn) RemoteAddr() net.Addr { return cmp.Or(c.remote, noAddr) }

// Closing and timeouts are handled by the stream.
func (*bufferConn) Close() error                     { return nil }
func (*bufferConn) SetDeadline(time.Time) error      { return nil }
func (*bufferConn) SetReadDeadline(time.Time) error  { return nil }
func (*bufferConn) SetWriteDeadline(time.Time) error { return nil }

// noAddr is the address of a pair or a pipe, since crypto/tls needs one.
var noAddr net.Addr = &net.UnixAddr{Net: "stream"}

// errNoInput stops a read that has run out of input. A [tls.Conn] can read on after an error only if
// that is a [net.Error], unwrapped and temporary.
var errNoInput net.Error = noInputError{}

type noInputError struct{}

func (noInputError) Error() string   { return "tlsstream: out of input" }
func (noInputError) Timeout() bool   { return false }
func (noInputError) Temporary() bool { return true }
