package websocket

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/websocket/internal/wire"
)

// A Remote is the part of a connection that any goroutine may use. The calls that one goroutine makes on it take effect
// in order, and a message that it accepts goes before any close. Its messages may overtake, or be overtaken
// by, those of a [Topic].
type Remote struct {
	c       *Conn
	stream  *stream.Remote
	hasSent atomic.Bool

	mu     sync.Mutex
	closed bool // no message may follow
}

// framers are for goroutines other than a loop's.
var framers = sync.Pool{New: func() any { return new(framer) }}

// frame adds a message to dst.
func frame(dst *buffer.Buffer, kind Kind, data []byte, masked, deflate bool) {
	f := framers.Get().(*framer)
	_ = f.writeMessage(dst, kind, data, masked, deflate) // a buffer takes all
	framers.Put(f)
}

// Remote returns the connection's handle for other goroutines.
func (c *Conn) Remote() *Remote {
	c.Loop().AssertOwner("Conn.Remote")
	if c.needExtension().remote == nil {
		c.ext.remote = &Remote{c: c, stream: c.s.Remote(), closed: c.phase != open}
	}
	return c.ext.remote
}

// Send is like [Conn.Send]. Messages that are on their way to the loop count towards the backlog.
func (r *Remote) Send(kind Kind, data []byte) error {
	var b buffer.Buffer
	defer b.Reset()
	if err := r.frame(&b, kind, data); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.write(&b)
}

// SendContext is like Send, but first waits while the connection is [Conn.Full], so it must not be called on the loop. If
// ctx ends first it sends nothing, and returns the error of ctx.
func (r *Remote) SendContext(ctx context.Context, kind Kind, data []byte) error {
	var b buffer.Buffer
	defer b.Reset()
	if err := r.frame(&b, kind, data); err != nil {
		return err
	}
	for {
		if _, err := r.stream.WriteContext(ctx, nil); err != nil {
			return err
		}
		if err := r.writeIfRoom(&b); !errors.Is(err, stream.ErrOutputFull) { // or else another sender took the room
			return err
		}
	}
}

func (r *Remote) frame(dst *buffer.Buffer, kind Kind, data []byte) error {
	err := checkMessage(kind, data)
	if err == nil {
		frame(dst, kind, data, r.c.isClient(), r.c.deflates())
	}
	return err
}

func (r *Remote) writeIfRoom(b *buffer.Buffer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.stream.TryWrite(nil); err != nil {
		return err
	}
	return r.write(b)
}

// write is called with the lock.
func (r *Remote) write(b *buffer.Buffer) error {
	switch set := r.c.settings.Value(); {
	case r.closed:
		return errClosed
	case r.stream.Buffered() <= set.maxBacklog:
		r.hasSent.Store(true)
		return r.stream.WriteShared(b)
	case !set.skip:
		r.closed = true
		r.stream.Abort(ErrBacklog)
	}
	return ErrBacklog
}

// Close is like [Conn.Close]. It also fails as Do does.
func (r *Remote) Close(code Code, reason string) error {
	if err := checkClose(code, reason); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.Do(func(c *Conn) { _ = c.Close(code, reason) })
	r.closed = r.closed || err == nil
	return err
}

// Do runs fn on the connection's loop. It fails with [eddy.ErrFull] or [net.ErrClosed], or else fn runs exactly once,
// even if the connection has closed by then. A panic in it is treated as one in the handler.
func (r *Remote) Do(fn func(*Conn)) error {
	if fn == nil {
		misuse("Remote.Do", "the function must not be nil")
	}
	return r.stream.Do(func(s *stream.Stream) { step(s, func(c *Conn) { c.call(fn) }) })
}

// sendClose is called on the loop. It goes the way of the messages, so that it follows them.
func (r *Remote) sendClose(payload []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	_ = r.c.loopState().framer.writeFrame(r.stream, wire.Header{Op: wire.Close, Masked: r.c.isClient()}, payload) // a failure reaches Closed
}
