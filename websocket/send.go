package websocket

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"io"
	"unicode/utf8"

	"example.com/eddy/websocket/internal/wire"
)

// Send queues a copy of a message, and never blocks. It takes all of it, or fails: with [ErrInvalid] for text that is
// not UTF-8, with [ErrBacklog], with [net.ErrClosed] once a close has begun, or with the error that ends the connection.
func (c *Conn) Send(kind Kind, data []byte) error {
	l := c.loopState()
	if kind != Text || !isSameSlice(data, l.validText) { // text that is passed on has been checked already
		if err := checkMessage(kind, data); err != nil {
			return err
		}
	}
	c.catchUp()
	if err := c.admit(c.s.Buffered()); err != nil {
		return err
	}
	return l.framer.writeMessage(c.s, kind, data, c.isClient(), c.deflates())
}

// Full reports whether a producer should stop: the output is above its stream's high mark, and [Handler.Drained] will
// follow, or the connection takes no more.
func (c *Conn) Full() bool {
	full := c.s.Full() || c.phase != open || c.s.Err() != nil
	c.owesDrained = c.owesDrained || full
	return full
}

// Buffered returns how much output waits to be sent.
func (c *Conn) Buffered() int { return c.s.Buffered() }

func isSameSlice(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }

func checkMessage(kind Kind, data []byte) error {
	switch {
	case kind != Text && kind != Binary:
		return errKind
	case kind == Text && !utf8.Valid(data):
		return errText
	}
	return nil
}

// admit decides whether a message may join so much output.
func (c *Conn) admit(backlog int) error {
	switch {
	case c.phase != open:
		return errClosed
	case backlog <= c.settings.Value().maxBacklog:
		c.owesDrained = true
		return nil
	case !c.settings.Value().skip:
		c.abort(ErrBacklog)
	}
	return ErrBacklog
}

func (c *Conn) sendControl(op wire.Opcode, payload []byte) {
	_ = c.loopState().framer.writeFrame(c.s, wire.Header{Op: op, Masked: c.isClient()}, payload) // a failure reaches Closed
}

// maxJoined is the longest payload that is copied behind its header, to make one write.
const maxJoined = 2 << 10

// A framer writes frames to a stream or a buffer, where one write that fails makes the later ones fail too.
type framer struct {
	scratch [wire.MaxHeader + maxJoined]byte
	keys    [256]byte // random
	unused  int       // so many of those bytes
}

func (f *framer) writeMessage(dst io.Writer, kind Kind, data []byte, masked, deflate bool) error {
	h := wire.Header{Op: wire.Opcode(kind), Masked: masked}
	if deflate {
		if deflated := wire.Deflate(data); deflated != nil {
			defer deflated.Release()
			h.Compressed, data = true, deflated.Bytes
		}
	}
	return f.writeFrame(dst, h, data)
}

// writeFrame completes the header.
func (f *framer) writeFrame(dst io.Writer, h wire.Header, payload []byte) error {
	h.Final, h.Length = true, int64(len(payload))
	if h.Masked {
		h.Key = f.newKey()
	}
	header := h.Append(f.scratch[:0])
	if len(payload) <= maxJoined {
		_, err := dst.Write(h.AppendPayload(header, payload))
		return err
	}
	if h.Masked {
		masked := wire.NewBlock(len(payload))
		defer masked.Release()
		payload = h.AppendPayload(masked.Bytes, payload)
	}
	_, headerErr := dst.Write(header)
	_, err := dst.Write(payload)
	return cmp.Or(headerErr, err)
}

func (f *framer) newKey() uint32 {
	if f.unused == 0 {
		f.unused, _ = rand.Read(f.keys[:]) // it never fails
	}
	f.unused -= 4
	return binary.LittleEndian.Uint32(f.keys[f.unused:])
}
