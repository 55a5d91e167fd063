package web

import (
	"fmt"
	"net/http"

	"example.com/eddy"
)

// A bodyReader is how the program has asked for a request's body.
type bodyReader struct {
	wants        wants
	paused       bool
	waitsForRoom bool // onData has filled the output
	skipped      int64

	onData    func([]byte)
	onDone    func()
	onCollect func(Writer, Request, []byte)
	collector collector
}

type wants uint8

const (
	notAsked wants = iota
	streamed
	collected
	delivered
)

// Collect has fn called with the whole body, which is borrowed until it returns.
//
// If the body is longer than [Config.MaxBody], broken, cut short or stalled, the request is refused and fn does
// not run: [Request.OnEnd] is told why. That is also so, with 503, for one over 64 KiB if the bodies that its
// loop is collecting would pass [stream.Config.MaxLoopMemory].
//
// A body can be asked for once, by Collect or by Stream, at any time until the reply ends. A client that
// expects 100 Continue gets it then, unless the reply has started.
func (r Request) Collect(fn func(w Writer, r Request, body []byte)) {
	if fn == nil {
		misuse("Request.Collect", "the function must not be nil")
	}
	if !r.Ended() {
		r.x.onCollect = fn
		r.x.askForBody("Request.Collect", collected)
	}
}

// Stream has data called with each piece of the body as it arrives, and then done, if that is not nil. A piece
// is borrowed until data returns. A body of any length can be streamed, and a fault in it ends the request as
// it does for Collect.
//
// If data writes the reply and that becomes [Writer.Full], the body waits by itself until there is room. To hold
// it up for anything else, use Pause.
func (r Request) Stream(data func(piece []byte), done func()) {
	if data == nil {
		misuse("Request.Stream", "data must not be nil")
	}
	if !r.Ended() {
		r.x.onData, r.x.onDone = data, done
		r.x.askForBody("Request.Stream", streamed)
	}
}

// Pause holds up the body, and so in the end the client, until Resume. [Config.BodyTimeout] does not count
// meanwhile.
func (r Request) Pause() { r.setPaused(true) }

// Resume undoes Pause.
func (r Request) Resume() { r.setPaused(false) }

func (r Request) setPaused(paused bool) {
	if !r.Ended() && r.x.paused != paused {
		r.x.paused = paused
		r.x.conn.schedule()
	}
}

func (x *exchange) askForBody(call string, how wants) {
	if x.wants != notAsked {
		misuse(call, "the body has been asked for already")
	}
	x.wants = how
	switch {
	case how == collected && x.head.Length > int64(x.conn.shard.config.MaxBody):
		x.failTooLarge()
	case x.head.Continue && x.stage == handling:
		_ = x.inform(http.StatusContinue, nil) // a failure of the stream ends the request
	}
	x.conn.schedule()
}

func (x *exchange) failTooLarge() {
	cause := fmt.Sprintf("the body is longer than the limit of %d bytes", x.conn.shard.config.MaxBody)
	x.fail(http.StatusRequestEntityTooLarge, &causeError{cause, ErrBodyTooLarge})
}

func (x *exchange) readsBody() bool {
	return (x.wants == streamed || x.wants == collected) && !x.paused && !x.waitsForRoom
}

// nextPiece takes some of the body from the input. It reports false if it has to wait for more.
func (x *exchange) nextPiece() (piece []byte, moved bool, err error) {
	input := x.conn.s.Input()
	if input.Len() == 0 && x.conn.atEOF {
		return nil, true, errCutBody
	}
	piece, n, err := x.body.Next(input.Front(), x.conn.shard.limits)
	input.Discard(n)
	return piece, n > 0 || err != nil, err
}

// readBody runs one of the body's callbacks at most, and reports whether there may be more to do.
func (x *exchange) readBody() bool {
	if x.body.Done() {
		x.deliverEnd(x.collector.joined())
		return true
	}
	piece, moved, err := x.nextPiece()
	switch {
	case err != nil:
		x.clientLeft = x.clientLeft || x.conn.atEOF
		x.refuse(err)
	case x.wants == collected:
		x.collect(piece)
	case len(piece) > 0:
		written := x.written
		eddy.MeterAs(x.conn.shard.loop, x.onData)
		x.onData(piece)
		x.waitsForRoom = x.wasFull && x.written > written
	}
	return moved
}

func (x *exchange) deliverEnd(body []byte) {
	x.wants = delivered
	if x.onCollect == nil {
		x.call(x.onDone)
		return
	}
	w, r := x.handles()
	eddy.MeterAs(x.conn.shard.loop, x.onCollect)
	x.onCollect(w, r, body)
	x.dropCollected()
}

func (x *exchange) collect(piece []byte) {
	sh, held := x.conn.shard, x.collector.pieces.Len()
	switch {
	case x.body.Left() > int64(sh.config.MaxBody-held-len(piece)):
		x.failTooLarge()
	case x.body.Done() && held == 0: // it has come in one piece, and needs no copy
		x.deliverEnd(piece)
	default:
		if err := x.collector.add(piece, longestBody(x.head.Length, sh.config.MaxBody), &sh.collected, x.conn.s); err != nil {
			x.fail(http.StatusServiceUnavailable, err)
		}
	}
}

func (x *exchange) dropCollected() { x.collector.drop(&x.conn.shard.collected) }

// skipBody discards what has arrived of a body that is left unread. It reports false if there is too much of
// it, or it is broken.
func (x *exchange) skipBody() bool {
	for moved := true; moved && !x.body.Done(); {
		var piece []byte
		var err error
		piece, moved, err = x.nextPiece()
		x.skipped, x.broken = x.skipped+int64(len(piece)), err != nil
		if x.broken || x.body.Left() > maxSkipped-x.skipped {
			return false
		}
	}
	return true
}
