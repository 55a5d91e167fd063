package web

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

const (
	maxPayload       = 64 << 10 // how much of a streamed body may wait for the stream before the call is full
	defaultMaxOutput = 64 << 20 // that of a stream
)

// A requestBody is how far the program has come with the body of a call's request.
type requestBody struct {
	length    int64 // as in http1.Head.Length
	streams   bool  // it comes from Call.Write
	writing   bool  // and has not ended
	spent     bool  // some of it has been sent, and is gone
	written   int64
	trailers  []byte
	wasFull   bool // and onDrained has not run since
	onDrained func()
}

var (
	errBodyEnded    = fmt.Errorf("%w: its body takes no more", ErrEnded)
	errShortRequest = fmt.Errorf("web: the request's body ended short of its declared length: %w", http.ErrContentLength)
	errNoTrailers   = fmt.Errorf("web: trailers need a request that was started with no length: %w", errors.ErrUnsupported)
)

func (x *call) streamBody(length int64) {
	x.length, x.streams, x.writing = max(length, http1.Chunked), true, true
}

func (c Call) checkWriting() error {
	switch {
	case c.Ended():
		return ErrEnded
	case !c.x.writing || c.x.cutShort:
		return errBodyEnded
	}
	return nil
}

// Write adds a copy of p to the body of a request from [Client.Start]. It never blocks, and takes all of p or
// nothing. It fails with [http.ErrContentLength] past the declared length. It fails with [ErrEnded] after End, and
// once the server wants no more of the body; the response may then still be on its way.
func (c Call) Write(p []byte) (int, error) {
	if err := c.checkWriting(); err != nil || len(p) == 0 {
		return 0, err
	}
	x := c.x
	switch limit := x.client.config.Dial.Stream.MaxOutput; {
	case x.length >= 0 && int64(len(p)) > x.length-x.written:
		return 0, http.ErrContentLength
	case limit > 0 && x.payload.Len() > limit, limit == 0 && x.payload.Len() > defaultMaxOutput:
		x.fail(stream.ErrOutputLimit)
		return 0, stream.ErrOutputLimit
	case x.length == http1.Chunked:
		var line [20]byte
		x.payload.Write(http1.AppendChunkSize(line[:0], len(p)))
		x.payload.Write(p)
		x.payload.WriteString("\r\n")
	default:
		x.payload.Write(p)
	}
	x.written, x.wasFull = x.written+int64(len(p)), x.wasFull || x.isFull()
	x.schedule()
	return len(p), nil
}

// AddTrailer adds a field that End sends after the body. It refuses what [Writer.AddHeader] does, and fails with
// [errors.ErrUnsupported] if the request has a declared length.
func (c Call) AddTrailer(name, value string) error {
	err := c.checkWriting()
	switch {
	case err != nil:
	case c.x.length != http1.Chunked:
		err = errNoTrailers
	default:
		if err = checkField(name, value); err == nil {
			c.x.trailers = http1.AppendField(c.x.trailers, name, value)
		}
	}
	return err
}

// End ends the body of a request from [Client.Start]. If that is short of its declared length, the request fails
// with the error that End returns, which matches [http.ErrContentLength].
func (c Call) End() error {
	if err := c.checkWriting(); err != nil {
		return err
	}
	x := c.x
	if x.written < x.length {
		x.fail(errShortRequest)
		return errShortRequest
	}
	if x.length == http1.Chunked {
		x.payload.WriteString("0\r\n")
		x.payload.Write(append(x.trailers, "\r\n"...))
	}
	x.writing = false
	x.schedule()
	return nil
}

// Full reports whether a producer of the request's body should stop: too much of it waits to be sent, or Write
// would fail with [ErrEnded]. Writes that go on regardless end in [stream.ErrOutputLimit]. It does not become true
// at a declared length.
func (c Call) Full() bool {
	if c.checkWriting() != nil {
		return true
	}
	if x := c.x; !x.wasFull && x.isFull() {
		x.wasFull = true
		x.schedule()
	}
	return c.x.wasFull
}

// OnDrained has fn called each time that the request's body has been Full, and has room again.
func (c Call) OnDrained(fn func()) {
	if !c.Ended() {
		c.x.onDrained = fn
	}
}

func (x *call) isFull() bool {
	return x.cutShort || x.payload.Len() > maxPayload || x.stage >= callReadsHead && x.conn.s.Full()
}

// sendBody writes what is in the scratch memory, which is the head or nothing, and what is ready of the body.
func (x *call) sendBody(out []byte) {
	s, size := x.conn.s, x.payload.Len()
	goesOn := !x.awaitsContinue && !x.cutShort && !x.sentAll
	if !goesOn {
		size = 0
	}
	if size > 0 && size <= maxJoined {
		out = append(out, make([]byte, size)...)
		x.payload.CopyTo(out[len(out)-size:], 0)
	}
	var err error
	if len(out) > 0 {
		_, err = s.Write(out)
	}
	if cap(out) <= 4*keptFields {
		x.set.scratch = out
	}
	switch {
	case size <= maxJoined:
	case x.streams:
		x.flushing, err = true, s.WriteBuffer(&x.payload)
	default:
		x.flushing, err = true, s.WriteShared(&x.payload)
	}
	if x.streams && size > 0 {
		x.spent = true
		x.payload.Reset()
	}
	switch {
	case err != nil:
		x.cutShort = true              // the stream still delivers what the server has sent, and then its error
		x.spent = x.spent || x.streams // writes are refused from now on, so a retry would lack them
	case goesOn:
		x.sentAll = !x.writing || x.written == x.length
	}
}
