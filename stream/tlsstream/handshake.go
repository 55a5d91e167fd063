package tlsstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/guard"
	"example.com/eddy/stream"
)

// maxInbox is how much input is copied for the handshake at a time.
const maxInbox = 32 << 10

var (
	errHandshakeEOF = fmt.Errorf("tlsstream: the connection ended during the handshake: %w", io.ErrUnexpectedEOF)
	errGoexit       = errors.New("tlsstream: a tls.Config callback called runtime.Goexit")
)

// A handshake runs [tls.Conn.Handshake], which cannot be resumed after an error and so needs a
// goroutine to wait on.
//
// The loop and the goroutine take turns, and whichever has the turn owns the buffers and s.transport.
// The lower stream does not read during the goroutine's turn. That bounds its input, and keeps an end
// of file or a reset from overtaking the bytes before it.
type handshake struct {
	s       *Stream
	config  *tls.Config
	done    func(error) // nil once called
	timeout eddy.Timer
	unwatch func() bool // stops listening to the caller's context, if that can end

	*turns // nil until the goroutine starts, so that a silent client costs little
}

// turns is what the loop and a handshake's goroutine share.
type turns struct {
	// Only the loop cancels ctx, and it takes no turn afterwards.
	ctx    context.Context
	cancel context.CancelFunc

	turn          chan struct{} // to the goroutine
	inbox, outbox buffer.Buffer

	// copied is how much input was copied to the inbox. It is consumed only once it has been used,
	// so that what follows the handshake stays in the lower stream.
	copied int
}

var handshakeHandler = stream.Handler{
	Data:   func(lower *stream.Stream, in stream.Input) { stream.Value[handshake](lower).data(in) },
	EOF:    func(lower *stream.Stream) { stream.Value[handshake](lower).end(errHandshakeEOF) },
	Closed: func(lower *stream.Stream, err error) { stream.Value[handshake](lower).end(cmp.Or(err, net.ErrClosed)) },
}

func (s *Stream) startHandshake(ctx context.Context, config *tls.Config, timeout time.Duration, client bool, done func(error)) {
	h := &handshake{s: s, config: config, done: done}
	if ctx.Done() != nil {
		h.unwatch = env.Of(s.Loop()).AfterDone(ctx, func() { h.deliver(func() { h.abort(ctx.Err()) }) })
	}
	h.timeout.Init(s.Loop(), func() { h.abort(ErrHandshakeTimeout) })
	h.timeout.SetKeepLoopAlive(false) // that is up to the stream
	h.timeout.Start(timeout)
	stream.SetValue(s.lower, h)
	s.lower.SetHandler(&handshakeHandler)
	if client {
		h.prepare(ctx, tls.Client)
		h.giveTurn(true)
	}
}

func (h *handshake) prepare(ctx context.Context, newConn func(net.Conn, *tls.Config) *tls.Conn) {
	h.turns = &turns{turn: make(chan struct{}, 1)}
	h.ctx, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s := h.s
	s.transport = &bufferConn{src: &h.inbox, dst: &h.outbox, wait: h.wait, local: s.lower.LocalAddr(), remote: s.lower.RemoteAddr()}
	s.conn = newConn(s.transport, h.config)
}

func (h *handshake) data(in stream.Input) {
	first := h.turns == nil
	if h.done == nil || first && helloIncomplete(in) || !first && !h.s.transport.enough(in.Len()) {
		return
	}
	if first {
		h.prepare(context.Background(), tls.Server)
	}
	h.copied, _ = h.inbox.Write(in.Peek(min(in.Len(), maxInbox)))
	h.giveTurn(first)
}

// helloIncomplete reports whether the input is less than a header, or less than all of a handshake record.
// Anything else is for crypto/tls to judge, which refuses most other protocols by their first bytes.
func helloIncomplete(in stream.Input) bool {
	if in.Len() < headerLen {
		return true
	}
	header := in.Peek(headerLen)
	body := bodyLen(header)
	return header[0] == typeHandshake && body <= maxPlaintext && in.Len() < headerLen+body
}

func (h *handshake) giveTurn(first bool) {
	h.s.lower.Pause(stream.Reading)
	if first {
		env.Of(h.s.lower.Loop()).Go(h.run)
	} else {
		h.turn <- struct{}{}
	}
}

// takeTurn consumes the input that the goroutine used, sends its output, and resumes reading. It runs
// on the loop, and reports false if the handshake has already ended.
func (h *handshake) takeTurn() bool {
	if h.done == nil {
		return false
	}
	lower := h.s.lower
	lower.Input().Discard(h.copied - h.inbox.Len())
	h.inbox.Reset()
	lower.Resume(stream.Reading)
	lower.WriteBuffer(&h.outbox)
	return true
}

// run is the goroutine.
func (h *handshake) run() {
	err := errGoexit
	defer h.deliver(func() { h.finish(err) })
	guard.Run(func() { err = h.s.conn.HandshakeContext(h.ctx) }, func(p *guard.Panic) {
		if !p.IsGoexit() {
			err = (*eddy.PanicError)(p)
		}
	})
}

// wait hands the turn to the loop, and returns when that has more input.
func (h *handshake) wait() error {
	h.deliver(func() { h.takeTurn() })
	env.Of(h.s.Loop()).Await(func() bool { return len(h.turn) > 0 || h.ctx.Err() != nil })
	select {
	case <-h.turn:
		return nil
	case <-h.ctx.Done():
		return h.ctx.Err()
	}
}

// deliver runs fn on the loop. That fails only if the loop is closing, which ends the handshake.
func (h *handshake) deliver(fn func()) { _ = h.s.Loop().Remote().Deliver(fn) }

// finish takes the goroutine's result.
func (h *handshake) finish(err error) {
	active := h.takeTurn()
	if active && err == nil {
		h.s.established = true
		h.s.lower.SetHandler(nil) // the filter sets its own, but not if the stream has just ended
		stream.SetValue[handshake](h.s.lower, nil)
		h.s.transport.src, h.s.transport.dst, h.s.transport.wait = nil, nil, nil
	}
	h.end(err)
}

// abort gives up on a peer without waiting for it to close.
func (h *handshake) abort(err error) {
	if h.done != nil {
		h.s.lower.Abort(err)
		h.end(err)
	}
}

// end reports the first outcome, and stops the goroutine if it is still running.
func (h *handshake) end(err error) {
	if done := h.done; done != nil {
		h.done = nil
		h.timeout.Stop()
		if h.unwatch != nil {
			h.unwatch()
		}
		if h.turns != nil {
			h.cancel()
		}
		done(err)
	}
}
