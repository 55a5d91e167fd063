package web

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"sync"

	"example.com/eddy/buffer"
)

// A mountBody is the body of a mounted handler's request. Unless that has come whole with its head, it asks the
// loop for it at the first Read, so a client gets 100 Continue only then.
type mountBody struct {
	m *mountWriter

	mu      sync.Mutex
	arrived deadlineCond
	unread  buffer.Buffer
	dropped int // since Close
	asked   bool
	paused  bool
	closed  bool
	err     error       // what follows the unread bytes
	trailer http.Header // that has yet to be put in the request
}

// newMountBody gives the request its body, and the names of the trailers to expect.
func newMountBody(m *mountWriter) *mountBody {
	b, req := &mountBody{m: m}, m.req
	b.arrived.L, req.Body = &b.mu, b
	if names := trailerNames(req.Header["Trailer"]); req.ContentLength < 0 && names != nil {
		delete(req.Header, "Trailer")
		req.Trailer = make(http.Header)
		for _, name := range names {
			req.Trailer[name] = nil
		}
	}
	r := Request(m.remote.w)
	r.OnEnd(b.ended)
	if req.ContentLength > 0 && req.ContentLength <= int64(r.x.conn.s.Input().Len()) && !r.x.head.Continue {
		b.asked = true
		b.ask(r)
	}
	return b
}

func (b *mountBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		switch {
		case b.closed:
			return 0, http.ErrBodyReadAfterClose
		case b.err == nil && b.arrived.expired():
			b.timeOut()
		case b.unread.Len() > 0 || b.err != nil:
			return b.take(p)
		case !b.asked:
			b.asked = true
			b.post(b.ask)
		case len(p) == 0:
			return 0, nil
		default:
			b.arrived.wait(b.m.remote.shard.loop)
		}
	}
}

// take returns the end of the body with its last bytes, as package net/http does.
func (b *mountBody) take(p []byte) (int, error) {
	n := b.unread.Discard(b.unread.CopyTo(p, 0))
	if b.unread.Len() <= maxWaiting/2 {
		b.resume()
	}
	if b.unread.Len() > 0 {
		return n, nil
	}
	if req := b.m.req; req.Trailer == nil && b.trailer != nil {
		req.Trailer = b.trailer
	} else if b.trailer != nil {
		maps.Copy(req.Trailer, b.trailer)
	}
	b.trailer = nil
	return n, b.err
}

func (b *mountBody) takeAll() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	unread, _ := io.ReadAll(&b.unread) // it holds no file range, and so cannot fail
	return unread
}

func (b *mountBody) resume() {
	if b.paused {
		b.paused = false
		b.post(Request.Resume)
	}
}

// timeOut makes this the connection's last request.
func (b *mountBody) timeOut() {
	b.err = os.ErrDeadlineExceeded
	b.unread.Reset()
	b.m.cancel(b.err)
	b.post(func(r Request) {
		r.Pause()
		r.x.closes = true
	})
}

// Close also ends a Read that is waiting.
func (b *mountBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.unread.Reset()
	b.resume()
	b.arrived.Broadcast()
	return nil
}

// post fails only if the request is ending, which ends the body too.
func (b *mountBody) post(fn func(Request)) {
	r := Request(b.m.remote.w)
	_ = b.m.remote.post(func() {
		if !r.Ended() {
			fn(r)
		}
	})
}

// The remaining methods run on the loop.

var errBodyTaken = errors.New("web: a middleware has taken the body")

func (b *mountBody) ask(r Request) {
	if r.x.wants != notAsked {
		b.end(errBodyTaken, nil)
		return
	}
	r.Stream(b.add, func() {
		if trailer := r.Trailer().Clone(); len(trailer) > 0 {
			b.end(io.EOF, trailer)
		} else {
			b.end(io.EOF, nil)
		}
	})
}

func (b *mountBody) add(piece []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed: // reading on for a while shows whether the client leaves
		b.dropped += len(piece)
	case b.err == nil:
		b.unread.Write(piece)
		b.arrived.Broadcast()
	}
	if b.unread.Len() >= maxInFlight || b.dropped > maxSkipped {
		b.paused = true
		Request(b.m.remote.w).Pause()
	}
}

func (b *mountBody) ended(outcome Outcome) {
	err := cmp.Or(outcome.Err, http.ErrBodyReadAfterClose)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.ErrUnexpectedEOF // handlers compare with it
	}
	b.end(err, nil)
}

func (b *mountBody) end(err error, trailer http.Header) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err, b.trailer = err, trailer
		b.arrived.Broadcast()
	}
}
