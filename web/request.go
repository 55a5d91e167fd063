package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"

	"example.com/eddy"
	"example.com/eddy/stream/tlsstream"
	"example.com/eddy/web/internal/http1"
)

// A Request is a handle on a request that a server has received. It is a small value, to be copied and kept
// as needed, and belongs to the request's loop.
//
// It works until the request has ended and [Request.OnEnd] has been told. From then on its methods do nothing
// and return zero values, so it never shows another request. Strings are the caller's for good. Byte slices
// are borrowed until the current callback returns, and must not be changed.
type Request struct {
	x      *exchange
	serial uint64
}

// Ended reports whether the reply is whole, or the request has failed.
func (r Request) Ended() bool { return !r.live() || r.x.stage >= ended }

func (r Request) live() bool { return r.x != nil && r.x.serial == r.serial }

var noHead http1.Head

func (r Request) head() *http1.Head {
	if !r.live() {
		return &noHead
	}
	return &r.x.head
}

// Method returns the method, such as "GET".
func (r Request) Method() string { return r.head().Method }

// Target returns the target just as it was sent, such as "/a%20b?c=d".
func (r Request) Target() string { return string(r.head().Target) }

// Path returns the target's path with its escapes decoded, such as "/a b". It has not been cleaned.
func (r Request) Path() string { return string(r.head().Path) }

// PeekPath is like Path, but lends the bytes.
func (r Request) PeekPath() []byte { return r.head().Path }

// RawPath returns the path as it was sent, such as "/a%20b".
func (r Request) RawPath() string { return string(r.head().RawPath) }

// RawQuery returns what follows the target's question mark.
func (r Request) RawQuery() string { return string(r.head().Query) }

// Query parses the query as [url.URL.Query] does, anew for each call.
func (r Request) Query() url.Values { return (&url.URL{RawQuery: r.RawQuery()}).Query() }

// Host returns the host, with any port, that the request is for.
func (r Request) Host() string { return string(r.head().Host) }

// Proto returns "HTTP/1.0" or "HTTP/1.1".
func (r Request) Proto() string {
	switch h := r.head(); {
	case h.Method == "":
		return ""
	case h.HTTP10:
		return "HTTP/1.0"
	}
	return "HTTP/1.1"
}

// ContentLength returns the declared length of the body, or -1 if that comes in chunks.
func (r Request) ContentLength() int64 { return r.head().Length }

// Header returns the fields of the head.
func (r Request) Header() Header { return headerOf(&r.head().Fields) }

// Trailer returns the fields that follow a chunked body. It is empty until the body has been read.
func (r Request) Trailer() Header {
	if !r.live() || !r.x.body.Done() {
		return Header{}
	}
	return headerOf(&r.x.body.Trailers)
}

// Cookie is like [http.Request.Cookie].
func (r Request) Cookie(name string) (*http.Cookie, error) {
	return (&http.Request{Header: http.Header{"Cookie": r.Header().Values("Cookie")}}).Cookie(name)
}

// Loop returns the request's loop.
func (r Request) Loop() *eddy.Loop {
	if !r.live() {
		return nil
	}
	return r.x.conn.shard.loop
}

// RemoteAddr returns the client's address, or nil if there is none.
func (r Request) RemoteAddr() net.Addr {
	if !r.live() {
		return nil
	}
	return r.x.conn.s.RemoteAddr()
}

// LocalAddr returns the address that the client has connected to, or nil if there is none.
func (r Request) LocalAddr() net.Addr {
	if !r.live() {
		return nil
	}
	return r.x.conn.s.LocalAddr()
}

// TLS returns what the handshake negotiated, or nil for a plain connection.
func (r Request) TLS() *tls.ConnectionState {
	if !r.live() || tlsstream.Of(r.x.conn.s) == nil {
		return nil
	}
	return new(tlsstream.Of(r.x.conn.s).ConnectionState())
}

// Clone returns a copy of the request that is the caller's for good, with the given body, for the methods
// of package net/http: FormValue, FormFile and BasicAuth among them. Its context is [Request.Context]. It fails
// if the handle no longer works, or if package net/url refuses its target.
func (r Request) Clone(body []byte) (*http.Request, error) {
	if !r.live() {
		return nil, ErrEnded
	}
	h := r.head()
	clone := http.Request{
		Method: h.Method, RequestURI: r.Target(), Host: r.Host(), Proto: r.Proto(), ProtoMajor: 1,
		Header: r.Header().Clone(), ContentLength: h.Length, Close: h.Close, Body: http.NoBody, TLS: r.TLS(),
	}
	var err error
	if h.Method == http.MethodConnect {
		clone.URL = &url.URL{Host: clone.Host}
	} else if clone.URL, err = url.ParseRequestURI(clone.RequestURI); err != nil {
		return nil, err
	}
	if !h.HTTP10 {
		clone.ProtoMinor = 1
	}
	if h.Length == http1.Chunked {
		clone.TransferEncoding = []string{"chunked"}
	}
	delete(clone.Header, "Host") // as package net/http has it
	delete(clone.Header, "Transfer-Encoding")
	if addr := r.RemoteAddr(); addr != nil {
		clone.RemoteAddr = addr.String()
	}
	if len(body) > 0 {
		clone.Body = io.NopCloser(bytes.NewReader(bytes.Clone(body)))
	}
	r.copyRoute(&clone)
	return clone.WithContext(r.Context()), nil
}

// Context returns a context that is cancelled when the client leaves or the request ends. Its cause says which.
// Any goroutine may use it.
func (r Request) Context() context.Context {
	if !r.live() {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(ErrEnded)
		return ctx
	}
	x := r.x
	if x.ctx == nil {
		x.ctx, x.cancel = context.WithCancelCause(context.Background())
		if x.stage >= ended {
			x.cancel(x.endCause())
		} else if x.clientLeft {
			x.cancel(errLeft)
		}
	}
	return x.ctx
}

// OnLeave has fn called if the client leaves before the reply has ended: by a failure of the connection, or by
// its end of file. After end of file a reply is still possible, since the client may only have half-closed. It is not
// noticed while the connection's input is held up: by a pause, or by 64 KiB that nobody has asked for.
func (r Request) OnLeave(fn func()) {
	if !r.Ended() {
		r.x.onLeave = append(r.x.onLeave, fn)
		r.x.conn.schedule()
	}
}

// OnShutdown has fn called if the server begins to shut down, or has begun, before the reply has ended. A reply
// without an end of its own should end then.
func (r Request) OnShutdown(fn func()) {
	if !r.Ended() {
		r.x.onShutdown = append(r.x.onShutdown, fn)
		r.x.conn.schedule()
	}
}

// OnEnd has fn called exactly once, when the request has ended in whatever way. The request can still be read
// there. Like the other On methods of Request it adds to the functions given before, which run first.
func (r Request) OnEnd(fn func(Outcome)) {
	if r.live() {
		r.x.onEnd = append(r.x.onEnd, fn)
	}
}
