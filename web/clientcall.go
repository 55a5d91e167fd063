package web

import (
	"context"
	"crypto/tls"
	"net/url"

	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// A Call is a handle on a request that a client is making. It is a small value, to be copied and kept as needed,
// and belongs to the client's loop. Once the request has ended its methods do nothing, or fail with [ErrEnded], so
// it never reaches another request.
//
// Nothing happens to a request before the callback that made it has returned, so functions that are given to its
// Call straight away miss nothing. Each replaces an earlier one. If one panics, the request fails with
// [eddy.ErrPanicked], and the loop deals with the panic as for any callback.
type Call struct {
	x      *call
	serial uint64
}

// Ended reports whether the response is whole, or the request has failed.
func (c Call) Ended() bool { return c.x == nil || c.x.serial != c.serial || c.x.stage == callEnded }

// Cancel ends the request with cause, or with [context.Canceled] if that is nil. A connection that it was using is
// closed. From another goroutine, cancel the request's context instead.
func (c Call) Cancel(cause error) {
	if cause == nil {
		cause = context.Canceled
	}
	if !c.Ended() {
		c.x.fail(cause)
	}
}

// OnInterim has fn called with each response from 100 to 199 but 101, of which there may be 16.
func (c Call) OnInterim(fn func(Response)) {
	if !c.Ended() {
		c.x.onInterim = fn
	}
}

// OnRedirect has fn asked before each redirect is followed. If it returns false, the redirect is the response.
//
// A 303 makes a GET of all but HEAD, and a 301 or 302 makes one of a POST, without the body and its fields. From
// the first redirect to another scheme, host or port on, Authorization, Proxy-Authorization, Cookie and Host are
// left out of the fields that the caller gave.
func (c Call) OnRedirect(fn func(from Response, to *url.URL) (follow bool)) {
	if !c.Ended() {
		c.x.onRedirect = fn
	}
}

// OnHead has fn called when the head of the final response is in, before any of its body. It does not run for a
// redirect that is followed, or for a 101.
func (c Call) OnHead(fn func(Response)) {
	if !c.Ended() {
		c.x.onHead = fn
	}
}

// Stream has data called with each piece of the response's body as it arrives, so that none is collected and it
// may have any length. A piece is borrowed until data returns. Call it no later than from OnHead.
func (c Call) Stream(data func(piece []byte)) {
	switch {
	case data == nil:
		misuse("Call.Stream", "data must not be nil")
	case c.Ended():
	case c.x.collector.pieces.Len() > 0:
		misuse("Call.Stream", "the body is being collected already")
	default:
		c.x.onData = data
	}
}

// Pause holds up the response's body, and so in the end the server, until Resume. [ClientConfig.BodyTimeout] and
// [ClientConfig.WriteTimeout] do not count meanwhile.
func (c Call) Pause() { c.holdBody(true) }

// Resume undoes Pause.
func (c Call) Resume() { c.holdBody(false) }

func (c Call) holdBody(paused bool) {
	if !c.Ended() && c.x.paused != paused {
		c.x.paused = paused
		c.x.schedule()
	}
}

// A Response is a handle on what a server has answered. It is a small value that belongs to the client's loop, and
// works until the request's done function returns. From then on its methods return zero values, so it never shows
// another response.
type Response struct {
	x      *call
	serial uint64
}

var noCall call

// call returns one with zero values unless there is a head to show.
func (r Response) call() *call {
	if r.x == nil || r.x.serial != r.serial || !r.x.hasHead {
		return &noCall
	}
	return r.x
}

// Status returns the status, such as 200, or zero if no head has arrived.
func (r Response) Status() int { return r.call().head.Status }

// Header returns the fields of the head. If the body is decoded, Content-Encoding and Content-Length are left out.
// So are faulty framing fields, which are accepted in a response that can have no body.
func (r Response) Header() Header { return headerOf(&r.call().head.Fields) }

// Trailer returns the fields that follow a chunked body. It is empty until the body has ended.
func (r Response) Trailer() Header {
	if x := r.call(); x.body.Done() {
		return headerOf(&x.body.Trailers)
	}
	return Header{}
}

// ContentLength returns the length that the head declares, or -1 if it has none or the body is decoded.
func (r Response) ContentLength() int64 {
	if x := r.call(); x.decoder == nil {
		return max(x.head.Length, -1)
	}
	return -1
}

// Body returns the whole body, which is the caller's for good. It is empty until the request has ended, and if
// that has failed or the body was streamed.
func (r Response) Body() []byte {
	x := r.call()
	switch pieces := &x.collector.pieces; {
	case !x.hasSucceeded():
		return nil
	case x.contentLent:
		x.content, x.contentLent = append([]byte(nil), x.content...), false
	case x.content == nil && pieces.Len() > 0:
		x.content = make([]byte, pieces.Len())
		pieces.CopyTo(x.content, 0)
	}
	return x.content
}

// PeekBody is like Body, but lends the bytes until the current callback returns. They must not be changed.
func (r Response) PeekBody() []byte {
	x := r.call()
	if !x.hasSucceeded() {
		return nil
	}
	if x.content == nil {
		x.content, x.contentLent = x.collector.joined(), true
	}
	return x.content
}

func (x *call) hasSucceeded() bool { return x.stage == callEnded && x.err == nil }

// URL returns the one that has answered, after any redirects, without a user, a password or a fragment.
func (r Response) URL() string { return r.call().url() }

// TLS returns what the handshake with the server negotiated, or nil for http.
func (r Response) TLS() *tls.ConnectionState {
	if x := r.call(); x.origin.secure {
		return new(tlsstream.Of(x.answeredOn).ConnectionState())
	}
	return nil
}

// Hijack gives the program the stream of a response with status 101, with the input that followed the head. The
// stream has no handler and no timeouts, and no longer counts as the client's. If the request's done function
// does not take it, it is closed. Hijack fails with [ErrEnded] if there is no stream to take.
func (r Response) Hijack() (*stream.Stream, error) {
	x := r.call()
	if !x.upgraded {
		return nil, ErrEnded
	}
	x.upgraded = false
	x.answeredOn.SetKeepLoopAlive(true)
	return x.answeredOn, nil
}
