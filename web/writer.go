package web

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

const plainText = "text/plain; charset=utf-8"

// A Writer is a handle on the reply to a request. Like a [Request] it is a small value that belongs to the
// request's loop. No method blocks, and once the reply has ended they fail with [ErrEnded].
//
// A whole reply is one call of Send or Text. Any other is Start, writes, and End. The library adds the fields
// for the date, the framing and the connection. It never guesses a Content-Type.
//
// A call that is refused sends nothing, and leaves the reply as it was. A failure of the connection also reaches
// [Request.OnEnd], so most code need not check for it.
type Writer struct {
	x      *exchange
	serial uint64
}

var (
	errStarted    = errors.New("web: the reply's head has been sent already")
	errNotChunked = fmt.Errorf("web: trailers need a reply that has started and comes in chunks: %w", errors.ErrUnsupported)
	errShortBody  = fmt.Errorf("web: the reply ended short of its declared length: %w", http.ErrContentLength)
)

// check fails unless the reply is at the given stage or before it.
func (w Writer) check(latest stage) error {
	switch {
	case Request(w).Ended():
		return ErrEnded
	case w.x.stage > latest:
		return errStarted
	}
	return nil
}

// AddHeader adds a field to the reply's head. It refuses with [ErrInvalid] a name that is not a token, a value
// with a control byte such as CR or LF, and the fields Content-Length and Transfer-Encoding.
//
// A Date takes the place of the library's. A Connection that lists close is sent as just that, and ends the
// connection after this reply.
//
//go:noinline // or the compiler, which cannot see into a generic function of another package, moves value to the heap
func (w Writer) AddHeader(name, value string) error { return addHeader(w, name, value, false) }

// SetHeader is like AddHeader, but first removes the fields of that name.
func (w Writer) SetHeader(name, value string) error { return addHeader(w, name, value, true) }

// SetCookie adds a Set-Cookie field. It refuses a cookie that is not [http.Cookie.Valid].
func (w Writer) SetCookie(cookie *http.Cookie) error {
	if err := cookie.Valid(); err != nil {
		return fmt.Errorf("%w cookie: %w", ErrInvalid, err)
	}
	return w.AddHeader("Set-Cookie", cookie.String())
}

// Inform sends an interim reply, such as 103 Early Hints, with just the given fields. Any number may precede
// the reply itself. A client of HTTP/1.0 gets none.
func (w Writer) Inform(status int, header http.Header) error {
	if err := w.check(handling); err != nil {
		return err
	}
	if status < 100 || status > 199 || status == http.StatusSwitchingProtocols {
		return fmt.Errorf("%w interim status %d", ErrInvalid, status)
	}
	return w.x.inform(status, header)
}

// Send sends a whole reply, with a copy of body. An empty contentType adds no field.
func (w Writer) Send(status int, contentType string, body []byte) error {
	if err := w.check(handling); err != nil {
		return err
	}
	return send(w.x, status, contentType, body)
}

// sendBuffer begins what Send does with checked arguments, and takes a large body without copying it. End must follow.
func (w Writer) sendBuffer(status int, contentType string, body *buffer.Buffer) error {
	if body.Len() <= maxJoined {
		return w.Send(status, contentType, body.Front())
	}
	err := w.check(handling)
	if err == nil {
		err = w.x.writeScratch(w.x.buildWholeHead(status, contentType, body.Len()))
	}
	if err == nil {
		err = w.WriteBuffer(body)
	}
	return err
}

// Text is like Send, for plain text in UTF-8.
func (w Writer) Text(status int, text string) error {
	if err := w.check(handling); err != nil {
		return err
	}
	return send(w.x, status, plainText, text)
}

// Start sends the head of a reply whose body is to follow, with the given length or with -1 if that is not
// known. The status is from 200 to 999.
func (w Writer) Start(status int, length int64) error {
	if err := w.check(handling); err != nil {
		return err
	}
	return w.x.start(status, length)
}

// Started reports whether it is too late for a head: that has been sent, or the request has ended.
func (w Writer) Started() bool { return w.check(handling) != nil }

// Write sends a copy of p as part of the body, after Start(200, -1) if the reply has not started. It takes all
// of p or nothing. It fails with [http.ErrContentLength] past a declared length, and with
// [http.ErrBodyNotAllowed] for a status that has no body. In a reply to HEAD the bytes are dropped.
func (w Writer) Write(p []byte) (int, error) { return writeBody(w, p) }

// WriteString is like Write.
func (w Writer) WriteString(text string) (int, error) { return writeBody(w, text) }

// WriteBuffer is like Write, and takes the content of b as [stream.Stream.WriteBuffer] does. That is the way to
// send a range of a file.
func (w Writer) WriteBuffer(b *buffer.Buffer) error {
	err := w.writeWhole(b, (*stream.Stream).WriteBuffer)
	if err == nil {
		b.Reset() // for HEAD
	}
	return err
}

// WriteShared is like Write, and shares the memory of b as [stream.Stream.WriteShared] does.
func (w Writer) WriteShared(b *buffer.Buffer) error {
	return w.writeWhole(b, (*stream.Stream).WriteShared)
}

// AddTrailer is like AddHeader, for a field that End sends after the body. It fails with [errors.ErrUnsupported]
// unless the reply has started with no length, to a client of HTTP/1.1.
func (w Writer) AddTrailer(name, value string) error {
	if err := w.check(replying); err != nil {
		return err
	}
	if w.x.stage != replying || w.x.framing != http1.Chunked {
		return errNotChunked
	}
	err := checkField(name, value)
	if err == nil {
		w.x.fields = http1.AppendField(w.x.fields, name, value)
	}
	return err
}

// End ends the reply, which is an empty 200 if it has not started. If it is short of its declared length, End
// aborts it and returns an error that matches [http.ErrContentLength].
func (w Writer) End() error {
	if err := w.check(replying); err != nil {
		return err
	}
	return w.x.finishReply()
}

// Abort ends the request with err, and then its connection. If the reply has not started the client gets 500,
// without the text of err. Otherwise it gets what was written, and can tell if that is not the whole.
func (w Writer) Abort(err error) {
	if err == nil {
		err = stream.ErrAborted
	}
	if !Request(w).Ended() {
		w.x.fail(http.StatusInternalServerError, err)
	}
}

// Full reports whether a producer should stop: the connection's output is above its high mark, or the reply has
// ended or failed. Writes that go on regardless end in [stream.ErrOutputLimit].
//
// It is also true once a reply without a body, such as one to HEAD, has started. Such a reply then ends without End.
func (w Writer) Full() bool {
	if Request(w).Ended() {
		return true
	}
	x := w.x
	if x.dropsBody || x.conn.s.Err() != nil {
		x.producerStopped = true
		x.conn.schedule()
		return true
	}
	x.noteFull()
	return x.wasFull
}

// OnDrained has fn called each time that the reply has been Full, and has room again. It replaces an earlier
// function.
func (w Writer) OnDrained(fn func()) {
	if !Request(w).Ended() {
		w.x.onDrained = fn
	}
}

// Buffered returns how much of the connection's output waits to be sent.
func (w Writer) Buffered() int {
	if Request(w).Ended() {
		return 0
	}
	return w.x.conn.s.Buffered()
}

// Upgrade accepts a request to switch to protocol with 101, or with an empty protocol a CONNECT with 200. It
// sends the fields that were added, and then does what Hijack does. It refuses with [ErrInvalid] if the
// request has not asked for that.
func (w Writer) Upgrade(protocol string) (*stream.Stream, error) {
	if err := w.check(handling); err != nil {
		return nil, err
	}
	if err := w.x.switchTo(protocol); err != nil {
		return nil, err
	}
	return w.Hijack()
}

// Hijack ends the request without writing any more, and gives the program its stream, with the input that is
// unread. The stream has no handler and no timeouts. It still belongs to the server, whose shutdown its next
// handler is told of.
func (w Writer) Hijack() (*stream.Stream, error) {
	if err := w.check(replying); err != nil {
		return nil, err
	}
	w.x.hijacked = true
	w.x.conn.release()
	w.x.end(nil)
	return w.x.conn.s, nil
}
