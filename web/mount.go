package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"runtime/debug"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/goroutine"
	"example.com/eddy/stream"
)

// Mount returns a Handler that runs h, a handler of package net/http, on a goroutine for each request. That
// has its own copy of the request and may block: a slow client holds up its writes, and a slow reader of the
// body holds up the client. Between requests the connection costs no more than any other.
//
// The [http.ResponseWriter] works as that of an [http.Server] does, with [http.Flusher], [http.Hijacker] and all
// of [http.ResponseController]. The differences are these:
//
//   - The limits and timeouts of [Config] apply, and a deadline can only shorten them. A body that is broken or
//     stalls is refused as for [Request.Stream], and the handler's reply is dropped.
//   - A panic goes to [Config.OnPanic], and the client gets 500 if the reply has not begun. With
//     [http.ErrAbortHandler] there is neither.
//   - The body can always be read while the reply is written.
//   - Writes to a reply to HEAD fail once the client has left.
//   - The handler's Transfer-Encoding is not sent: any value just asks for chunks.
//   - A control byte in a field's value becomes a space.
//   - OPTIONS * reaches the handler.
//   - A read deadline applies only to the body, and [http.MaxBytesReader] does not close the connection.
//   - The value for [http.ServerContextKey] is a server that is not running.
func Mount(h http.Handler) Handler {
	if h == nil {
		misuse("Mount", "the handler must not be nil")
	}
	server := &http.Server{Handler: h} //nolint:gosec // it never listens
	return func(w Writer, r Request) {
		if err := env.Of(r.Loop()).RequireReal("a net/http handler"); err != nil {
			misuse("Mount", err.Error())
		}
		if w.Started() {
			w.Abort(errStarted)
			return
		}
		req, err := r.Clone(nil)
		if err != nil {
			w.x.fail(http.StatusBadRequest, errBadURL)
			return
		}
		m := &mountWriter{remote: w.Remote(), req: req, cancel: w.x.cancel, length: -1}
		m.remote.mounted = true
		m.ctx = mountContext{req.Context(), server, localAddr(w.x.conn.s)}
		*req = *req.WithContext(&m.ctx)
		if req.ContentLength != 0 {
			m.body = newMountBody(m)
		}
		env.Of(r.Loop()).Go(m.serve)
	}
}

// A savedAddr is a connection's own address, for which the kernel is then asked only once.
type savedAddr struct{ net.Addr }

func localAddr(s *stream.Stream) net.Addr {
	saved := stream.Value[savedAddr](s)
	if saved == nil {
		saved = &savedAddr{s.LocalAddr()}
		stream.SetValue(s, saved)
	}
	return saved.Addr
}

var errBadURL = &causeError{"the target is not a valid URL", ErrMalformed}

// A mountContext has the values that package net/http gives to a request. Among others,
// [net/http/httputil.ReverseProxy] aborts a cut reply only if it finds the server.
type mountContext struct {
	context.Context
	server *http.Server
	local  net.Addr
}

func (c *mountContext) Value(key any) any {
	switch key {
	case http.ServerContextKey:
		return c.server
	case http.LocalAddrContextKey:
		return c.local
	}
	return c.Context.Value(key)
}

func (m *mountWriter) serve() {
	goroutine.GrowStack()
	returned := false
	defer func() {
		value := recover()
		m.cancel(ErrEnded)
		if m.body != nil {
			m.body.Close()
		}
		if form := m.req.MultipartForm; form != nil {
			_ = form.RemoveAll()
		}
		if returned {
			m.finish()
			return
		}
		m.err = ErrEnded
		if err, _ := value.(error); value == nil || errors.Is(err, http.ErrAbortHandler) { // nil is from runtime.Goexit
			m.abort(http.ErrAbortHandler)
		} else {
			m.reportPanic(&eddy.PanicError{Value: value, Stack: debug.Stack()})
		}
	}()
	m.ctx.server.Handler.ServeHTTP(m, m.req)
	returned = true
}

func (m *mountWriter) reportPanic(p *eddy.PanicError) {
	r := m.remote
	if r.shard.loop.Remote().Deliver(func() { r.panicked(p) }) != nil {
		r.shard.config.OnPanic(p)
	}
}

// abort ends the connection. Unlike [Writer.Abort], it sends no reply in place of one that has not begun.
func (m *mountWriter) abort(err error) {
	_ = m.remote.finish(func() {
		if w := m.remote.w; w.Started() {
			w.Abort(err)
		} else {
			w.x.closes, w.x.broken = true, true
			w.x.end(err)
		}
	})
}
