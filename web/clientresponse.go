package web

import (
	"fmt"
	"io"
	"net/http"

	"example.com/eddy"
	"example.com/eddy/web/internal/http1"
)

const maxInterims = 16

var (
	errNoResponse      = &causeError{"the connection ended before the response", io.ErrUnexpectedEOF}
	errTooManyInterims = &causeError{"more than 16 interim responses", ErrMalformed}
	errUnaskedUpgrade  = &causeError{"a switch to a protocol that was not asked for", ErrMalformed}
)

// parseHead takes some of a head from the input, and skips or shows an interim one. It reports whether there
// may be more to do, and sets hasHead once another head is in.
func (x *call) parseHead(onInterim func(Response)) (more bool) {
	c := x.conn
	input := c.s.Input()
	if input.Len() == 0 {
		if c.hasEnded() {
			x.lost(c.endCause())
		}
		return false
	}
	x.head.RequestMethod = x.method
	if c.tunneling {
		x.head.RequestMethod = http.MethodConnect
	}
	n, done, err := x.head.ParseResponse(input.Front(), x.client.limits)
	input.Discard(n)
	x.heard = true
	if x.head.BadFraming {
		c.badFraming = true
		x.head.Remove("Content-Length")
		x.head.Remove("Transfer-Encoding")
	}
	switch status := x.head.Status; {
	case err != nil:
		x.fail(err)
	case !done:
	case status >= http.StatusOK || status == http.StatusSwitchingProtocols:
		x.hasHead, x.answeredOn = true, c.s
	case x.interims == maxInterims:
		x.fail(errTooManyInterims)
	default:
		x.takeInterim(onInterim)
	}
	return true
}

func (x *call) takeInterim(show func(Response)) {
	x.interims++
	if x.head.Status == http.StatusContinue && x.awaitsContinue {
		x.awaitsContinue = false
		x.schedule()
	}
	x.hasHead, x.answeredOn = true, x.conn.s
	x.show(show)
	x.hasHead = false
	x.head.Reset()
}

func (x *call) show(fn func(Response)) {
	if fn != nil {
		eddy.MeterAs(x.set.loop, fn)
		fn(x.response())
	}
}

func (x *call) readHead() bool {
	if more := x.parseHead(x.onInterim); !x.hasHead {
		return more
	}
	head := &x.head
	if head.EndsWithHead() {
		x.body.Reset(0)
	} else {
		x.body.Reset(head.Length)
	}
	x.stage = callReadsBody
	if x.awaitsContinue { // a server that accepts the request may still be waiting for its body
		x.awaitsContinue, x.cutShort = false, head.Status >= http.StatusMultipleChoices || head.Close
		x.schedule()
	}
	if jar := x.client.config.Jar; jar != nil {
		if lines := x.response().Header().Values("Set-Cookie"); lines != nil {
			jar.SetCookies(x.parsedURL(), (&http.Response{Header: http.Header{"Set-Cookie": lines}}).Cookies())
		}
	}
	switch {
	case x.stage == callEnded:
	case head.Status == http.StatusSwitchingProtocols:
		x.switchProtocols()
	case x.followRedirect():
	default:
		x.chooseDecoder()
		x.show(x.onHead)
	}
	return true
}

func (x *call) switchProtocols() {
	protocol := x.response().Header().Get("Upgrade")
	if protocol == "" || !http1.HasToken([]byte(x.upgrade), protocol) {
		x.fail(errUnaskedUpgrade)
		return
	}
	x.conn.release()
	x.conn.pool.vacate()
	x.conn, x.stage, x.upgraded = nil, callEnded, true
}

// nextPiece takes some of the body from the input. It reports false if it has to wait for more.
func (x *call) nextPiece() (piece []byte, moved bool, err error) {
	c := x.conn
	input := c.s.Input()
	switch {
	case input.Len() > 0:
		piece, n, err := x.body.Next(input.Front(), x.client.limits)
		input.Discard(n)
		return piece, true, err
	case c.err != nil:
		return nil, true, fmt.Errorf("%w: %w", errCutBody, c.err)
	case !c.atEOF:
		return nil, false, nil
	case x.head.Length != http1.UntilEOF:
		return nil, true, errCutBody
	}
	x.body.Reset(0)
	return nil, true, nil
}

// readBody runs one of the program's callbacks at most, and reports whether there may be more to do.
func (x *call) readBody() bool {
	switch {
	case x.decoder != nil:
		return x.decodeBody()
	case x.body.Done():
		x.finish()
		return false
	case x.onData == nil && x.body.Left() > int64(x.client.config.MaxBody-x.collector.pieces.Len()):
		x.failTooLarge()
		return false
	}
	piece, moved, err := x.nextPiece()
	switch {
	case err != nil:
		x.fail(err)
	case x.body.Done() && x.onData == nil && x.collector.pieces.Len() == 0 && len(piece) <= x.client.config.MaxBody:
		x.content, x.contentLent = piece, true // it has come in one piece, and may need no copy
		x.finish()
	default:
		x.deliver(piece)
	}
	return moved
}

func (x *call) deliver(piece []byte) {
	switch {
	case len(piece) == 0:
	case x.onData != nil:
		eddy.MeterAs(x.set.loop, x.onData)
		x.onData(piece)
	case len(piece) > x.client.config.MaxBody-x.collector.pieces.Len():
		x.failTooLarge()
	default:
		most := longestBody(x.response().ContentLength(), x.client.config.MaxBody)
		if err := x.collector.add(piece, most, &x.set.collected, x.conn.s); err != nil {
			x.fail(err)
		}
	}
}

func (x *call) failTooLarge() {
	x.fail(fmt.Errorf("%w: the limit is %d bytes", ErrBodyTooLarge, x.client.config.MaxBody))
}

func (x *call) finish() {
	x.leaveConn()
	x.stage = callEnded
}

// leaveConn gives the connection back to the pool if both messages were whole, and otherwise closes it.
func (x *call) leaveConn() {
	c := x.conn
	x.conn = nil
	switch {
	case !x.body.Done() || !x.sentAll || x.cutShort || c.s.Buffered() > 0:
		c.abort()
		c.pool.vacate()
	case x.head.Close || x.saysClose || c.badFraming || !c.isQuiet():
		c.close()
		c.pool.vacate()
	default:
		c.pool.reuse(c)
	}
}
