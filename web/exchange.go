package web

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/eddy"
	"example.com/eddy/web/internal/http1"
)

// An Outcome is how a request has ended.
type Outcome struct {
	Status   int           // of the reply; zero if none was begun
	Bytes    int64         // of the reply's body
	Duration time.Duration // from the first byte of the request

	// Err is nil if the whole reply was queued. The connection may still fail before it has all arrived.
	Err error
}

// An exchange is a request and its reply. It is used again for later requests, on any connection of its
// loop. A handle has its serial number, and so can tell.
type exchange struct {
	serial uint64
	head   http1.Head
	body   http1.Body
	route  routeMatch
	fields []byte // lines for the reply's head, and later its trailers
	exchangeState
}

// exchangeState is the part of an exchange that starts from zero for each request.
type exchangeState struct {
	conn  *conn
	began eddy.Instant
	stage stage
	err   error

	bodyReader
	replyWriter

	closes     bool // the connection does, after this request
	broken     bool // the input cannot be followed any further
	hijacked   bool
	clientLeft bool

	onLeave, onShutdown []func()
	onEnd               []func(Outcome)
	logged              bool
	ctx                 context.Context
	cancel              context.CancelCauseFunc
	remote              *Remote
}

type stage uint8

const (
	inHead   stage = iota
	handling       // the handler has been called
	replying       // the reply's head is written
	ended          // the reply is whole, or never will be
	reported       // the program has been told, and its handles no longer work
)

// keptFields is the most memory for a reply's fields that is kept for the next.
const keptFields = 4 << 10

func (x *exchange) reset() {
	if x.stage != reported {
		x.head.Reset()
	}
	x.body.Reset(0)
	x.route.reset()
	if x.fields = x.fields[:0]; cap(x.fields) > keptFields {
		x.fields = nil
	}
	x.exchangeState = exchangeState{}
}

func (x *exchange) handles() (Writer, Request) { return Writer{x, x.serial}, Request{x, x.serial} }

// begin calls the handler.
func (x *exchange) begin() {
	sh := x.conn.shard
	x.stage = handling
	x.closes = x.head.Close || x.head.Method == http.MethodConnect
	x.body.Reset(x.head.Length)
	eddy.MeterAs(sh.loop, sh.handler)
	sh.handler(x.handles())
}

// deliver runs one callback that is due on a request that has not ended, and reports whether there may be more.
func (x *exchange) deliver() bool {
	c := x.conn
	switch {
	case x.producerStopped:
		_ = x.finishReply()
	case x.wasFull && !c.s.Full():
		x.wasFull, x.waitsForRoom = false, false
		x.call(x.onDrained)
	case len(x.onShutdown) > 0 && c.s.ShuttingDown():
		x.call(shift(&x.onShutdown))
	case x.readsBody():
		return x.readBody()
	case c.atEOF && !x.clientLeft && x.wants != streamed && x.wants != collected:
		x.clientLeft = true
		x.cancelContext(errLeft)
	case x.clientLeft && len(x.onLeave) > 0:
		x.call(shift(&x.onLeave))
	default:
		return false
	}
	return true
}

func (x *exchange) call(fn func()) {
	if fn != nil {
		eddy.MeterAs(x.conn.shard.loop, fn)
		fn()
	}
}

// shift removes a callback before it runs, so that it runs once even if it panics.
func shift[F func() | func(Outcome)](queue *[]F) F {
	fn := (*queue)[0]
	*queue = (*queue)[1:]
	return fn
}

func (x *exchange) cancelContext(cause error) {
	if x.cancel != nil {
		x.cancel(cause)
	}
}

// report tells the program that the request has ended.
func (x *exchange) report() {
	sh := x.conn.shard
	x.cancelContext(x.endCause())
	for x.clientLeft && x.err != nil && len(x.onLeave) > 0 {
		x.call(shift(&x.onLeave))
	}
	for len(x.onEnd) > 0 {
		fn := shift(&x.onEnd)
		eddy.MeterAs(sh.loop, fn)
		fn(x.outcome())
	}
	if sh.config.Log != nil && !x.logged {
		x.logged = true
		eddy.MeterAs(sh.loop, sh.config.Log)
		sh.config.Log(Request{x, x.serial}, x.outcome())
		return // it may have added to onEnd
	}
	x.dropCollected()
	if x.atLoopClose != nil {
		x.atLoopClose.Stop()
	}
	x.head.Reset()
	x.stage, x.serial = reported, x.serial+1
}

func (x *exchange) endCause() error {
	if x.err != nil {
		return x.err
	}
	return ErrEnded
}

func (x *exchange) outcome() Outcome {
	return Outcome{x.status, x.written, x.conn.shard.loop.Clock().Sub(x.began), x.err}
}

// refuse ends a request for a fault that the parser has found.
func (x *exchange) refuse(err error) {
	status := http.StatusBadRequest
	if fault, ok := errors.AsType[*http1.Error](err); ok {
		status = fault.Status
	}
	x.fail(status, err)
}

// fail ends the request and its connection. It answers with status if the reply has not begun, and
// otherwise leaves that visibly incomplete. The replies before it go out in either case.
func (x *exchange) fail(status int, err error) {
	x.closes, x.broken = true, !errors.Is(err, ErrBodyTooLarge)
	switch {
	case x.stage < replying:
		text := strings.TrimPrefix(err.Error(), "web: ")
		if status == http.StatusInternalServerError {
			text = "the handler failed" // the program's error is not for the client
		}
		x.stage, x.fields, x.hasDate, x.hasType = handling, x.fields[:0], false, false
		_ = send(x, status, plainText, text+"\n") // a failure of the stream is the lesser news
	case x.framing == http1.UntilEOF && !x.dropsBody:
		x.conn.s.Defer().Abort(err) // an end of file would look like the end of the body
		x.broken = true
	}
	x.end(err)
}

func (x *exchange) end(err error) {
	x.stage, x.err = ended, err
	x.conn.schedule()
}
