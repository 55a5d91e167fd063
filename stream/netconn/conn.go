package netconn

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/stream"
)

// readAhead is how much unread input makes the stream pause. It resumes at half that.
const readAhead = 64 << 10

// errShut is what package net reports for a write after CloseWrite.
var errShut = os.NewSyscallError("write", syscall.EPIPE)

// A Conn is a stream as a [net.Conn]. It reads ahead by 64 KiB and one read of the stream's, and
// holds at most [stream.Config.WriteHigh] of output.
//
// Its errors are [io.EOF] or a [*net.OpError], which wraps [os.ErrDeadlineExceeded],
// [net.ErrClosed], or whatever ended the stream. The stream's Shutdown callback is not used.
type Conn struct {
	s     *stream.Stream // only for the loop
	piece int            // how much a Write hands over at a time

	flush, resume func() // bound once, so that posting them allocates nothing

	writer sync.Mutex // keeps the pieces of one Write together

	mu            sync.Mutex
	in, out       half
	paused        bool // until Read has made room
	sending       bool // the stream has taken a piece, and not yet sent it all
	closed        bool
	local, remote net.Addr
}

// A half is one direction of a Conn.
type half struct {
	bytes    buffer.Buffer // on their way between the loop and the caller
	err      error         // why this direction has ended
	changed  sync.Cond
	deadline time.Time
	timer    *time.Timer
}

const blockingCode = "netconn: blocking code"

// New returns s as a Conn, beginning with any input that it holds. It belongs to the stream's loop.
// The Conn takes the place of the stream's handler, watermarks and pauses.
//
// The stream may still be connecting. New fails if it can no longer be written to, and in a simulation.
func New(s *stream.Stream) (*Conn, error) {
	s.Loop().AssertOwner("netconn.New")
	_, err := s.Write(nil)
	if err := cmp.Or(err, env.Of(s.Loop()).RequireReal(blockingCode)); err != nil {
		return nil, err
	}
	config := s.Config()
	c := &Conn{s: s, piece: min(config.WriteHigh, config.MaxOutput)}
	c.in.changed.L, c.out.changed.L = &c.mu, &c.mu
	c.flush, c.resume = c.sendPiece, func() { s.Resume(stream.Reading) }
	c.saveAddrs(s)
	if config.ReadLow > 1 || config.WriteLow > 0 {
		s.SetReadMarks(0, config.ReadHigh)
		s.SetWriteMarks(0, config.WriteHigh)
	}
	s.Resume(stream.Reading | stream.Writing)
	s.SetHandler(&stream.Handler{Connected: c.saveAddrs, Data: c.onData, Drained: c.onDrained, EOF: c.onEOF, Closed: c.onClosed})
	return c, nil
}

// Read waits for input. What arrived before the stream ended can still be read afterwards.
func (c *Conn) Read(p []byte) (int, error) {
	c.s.Loop().AssertNotOwner("netconn.Conn.Read")
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, c.fail("read", net.ErrClosed)
		case len(p) == 0:
			return 0, nil
		case c.in.expired():
			return 0, c.fail("read", os.ErrDeadlineExceeded)
		case c.in.bytes.Len() > 0:
			return c.take(p), nil
		case c.in.err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
			return 0, io.EOF
		case c.in.err != nil:
			return 0, c.fail("read", c.in.err)
		}
		c.in.changed.Wait()
	}
}

func (c *Conn) take(p []byte) int {
	n := c.in.bytes.Discard(c.in.bytes.CopyTo(p, 0))
	c.in.bytes.Compact()
	if c.paused && c.in.bytes.Len() <= readAhead/2 {
		c.paused = false
		c.post(c.resume)
	}
	return n
}

// Write returns once the transport has all of p, as in package net, so a program may close the
// connection and exit straight afterwards. The stream's filters are flushed, and must then hold
// nothing back.
//
// After a timeout or either close, the count includes bytes that the stream will still send.
func (c *Conn) Write(p []byte) (n int, err error) {
	c.s.Loop().AssertNotOwner("netconn.Conn.Write")
	c.writer.Lock()
	defer c.writer.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for taken := 0; ; {
		idle := c.out.bytes.Len() == 0 && !c.sending
		if idle {
			n = taken
		}
		switch {
		case n > 0 && n == len(p):
			return n, nil
		case c.closed:
			return taken, c.fail("write", net.ErrClosed)
		case c.out.expired():
			return taken, c.fail("write", os.ErrDeadlineExceeded)
		case c.out.err == errShut: //nolint:errorlint // the stream's own EPIPE has dropped the piece
			return taken, c.fail("write", errShut)
		case c.out.err != nil:
			return n, c.fail("write", c.out.err)
		case len(p) == 0:
			return 0, nil
		case idle:
			taken += min(len(p)-n, c.piece)
			c.out.bytes.Write(p[n:taken])
			c.post(c.flush)
		}
		c.out.changed.Wait()
	}
}

// CloseWrite sends end of file after what was written. Reading goes on.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.fail("close", net.ErrClosed)
	}
	if c.out.err == nil {
		c.out.end(errShut)
		c.post(c.s.CloseWrite)
	}
	return nil
}

// Close ends the calls that are waiting, and closes the stream in order: see
// [stream.Stream.Close]. It does not wait for the loop.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.fail("close", net.ErrClosed)
	}
	c.closed = true
	c.in.bytes.Reset()
	c.in.setDeadline(time.Time{})
	c.out.setDeadline(time.Time{})
	c.post(c.s.Close)
	return nil
}

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error { return c.setDeadline(t, &c.in, &c.out) }

// SetReadDeadline makes Read fail from t on, also one that is waiting. The zero time means never.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(t, &c.in) }

// SetWriteDeadline is SetReadDeadline for Write.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(t, &c.out) }

func (c *Conn) setDeadline(t time.Time, halves ...*half) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.fail("set", net.ErrClosed)
	}
	for _, h := range halves {
		h.setDeadline(t)
	}
	return nil
}

// LocalAddr returns the stream's own address. If it has none, as a pair or a stream that is still
// connecting, both the network and the address are "stream".
func (c *Conn) LocalAddr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.local
}

// RemoteAddr is like LocalAddr, for the peer.
func (c *Conn) RemoteAddr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remote
}

type noAddr struct{}

func (noAddr) Network() string { return "stream" }
func (noAddr) String() string  { return "stream" }

func (c *Conn) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: c.local.Network(), Source: c.local, Addr: c.remote, Err: err}
}

// post bypasses the limit of the loop's queue, since a Conn has only a few posts pending. It fails only
// if the loop is closing, which ends the stream.
func (c *Conn) post(fn func()) { _ = c.s.Loop().Remote().Deliver(fn) }

func (h *half) end(err error) {
	h.err = cmp.Or(h.err, err)
	h.changed.Broadcast()
}

func (h *half) expired() bool { return !h.deadline.IsZero() && time.Until(h.deadline) <= 0 }

// setDeadline also wakes the calls that are waiting.
func (h *half) setDeadline(t time.Time) {
	defer h.changed.Broadcast()
	if h.timer != nil {
		h.timer.Stop()
	}
	h.deadline = t
	if t.IsZero() {
		return
	}
	now := time.Now()
	wait := max(t.Sub(now), 0)
	h.deadline = now.Add(wait) // on the monotonic clock, as the timer is
	switch {
	case wait == 0:
	case h.timer == nil:
		h.timer = time.AfterFunc(wait, h.wake)
	default:
		h.timer.Reset(wait)
	}
}

func (h *half) wake() {
	h.changed.L.Lock()
	defer h.changed.L.Unlock()
	h.changed.Broadcast()
}

// The remaining methods run on the loop.

func (c *Conn) saveAddrs(s *stream.Stream) {
	local, remote := s.LocalAddr(), s.RemoteAddr()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.local, c.remote = cmp.Or[net.Addr](local, noAddr{}), cmp.Or[net.Addr](remote, noAddr{})
}

func (c *Conn) sendPiece() {
	c.mu.Lock()
	c.sending = true
	if err := c.s.WriteBuffer(&c.out.bytes); err != nil {
		c.out.end(err)
	}
	c.mu.Unlock()
	c.s.Flush()
}

func (c *Conn) onDrained(s *stream.Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := s.Write(nil); err != nil && !errors.Is(err, net.ErrClosed) {
		c.out.end(err) // the piece was dropped, not sent
		return
	}
	c.sending = false
	c.out.changed.Broadcast()
}

func (c *Conn) onData(s *stream.Stream, in stream.Input) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		in.Discard(in.Len())
		return
	}
	in.MoveTo(&c.in.bytes, in.Len())
	c.in.changed.Broadcast()
	if c.in.bytes.Len() >= readAhead {
		c.paused = true
		s.Pause(stream.Reading)
	}
}

func (c *Conn) onEOF(*stream.Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.in.end(io.EOF)
}

func (c *Conn) onClosed(_ *stream.Stream, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = cmp.Or(err, net.ErrClosed)
	c.in.end(err)
	c.out.end(err)
}
