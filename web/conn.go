package web

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// maxSkipped is how much of a body that nobody has read is passed over to keep its connection.
const maxSkipped = 256 << 10

// A conn is one connection of a server. All of the program's callbacks run in advance. The methods of
// Writer and Request only change the state and write, and then schedule that.
type conn struct {
	s     *stream.Stream
	shard *shard
	x     *exchange // nil between requests

	phase     connPhase
	wait      wait     // for which the stream's timeouts are set
	deadline  deadline // what its read deadline is for
	atEOF     bool
	flushing  bool // it is idle, but the client has yet to take the last reply
	advancing bool
	scheduled bool
}

type connPhase uint8

const (
	beforeTLS connPhase = iota // the client has sent nothing, and so costs no TLS state
	serving
	lingering // its output is closed, and the rest of a body is being discarded
	released  // the stream is closing, or is the program's
)

// A stream with a Drained callback sends by itself and not in the loop's batch, so a connection has one
// only while it waits for room.
var plainHandler, drainingHandler stream.Handler

func init() {
	of := stream.Value[conn]
	plainHandler = stream.Handler{
		Data: func(s *stream.Stream, _ stream.Input) { of(s).advance() },
		EOF: func(s *stream.Stream) {
			of(s).atEOF = true
			of(s).advance()
		},
		Shutdown: func(s *stream.Stream) { of(s).advance() },
		Timeout:  func(s *stream.Stream, d stream.Direction) { of(s).timedOut(d) },
		Closed:   func(s *stream.Stream, _ error) { of(s).advance() },
	}
	drainingHandler = plainHandler
	drainingHandler.Drained = func(s *stream.Stream) {
		of(s).flushing = false
		of(s).advance()
	}
}

func (sh *shard) accept(s *stream.Stream) {
	c := &conn{s: s, shard: sh, phase: serving}
	if sh.config.TLS != nil {
		c.phase = beforeTLS
	}
	if marks := s.Config(); marks.ReadHigh != maxWaiting || marks.ReadLow > 1 {
		s.SetReadMarks(0, maxWaiting)
	}
	stream.SetValue(s, c)
	s.SetHandler(&plainHandler)
	c.setDeadline(headDeadline)
}

// schedule has advance run before the loop next waits.
func (c *conn) schedule() {
	if !c.advancing && !c.scheduled {
		c.scheduled = true
		c.shard.ready = append(c.shard.ready, c)
		c.shard.runner.Feed()
	}
}

// advance does all that can be done now, and then sets up the wait for whatever comes next.
func (c *conn) advance() {
	c.advancing = true
	for finished := false; !finished; {
		finished = c.takeSteps()
	}
	c.advancing = false
	if c.phase != released {
		c.beginWait()
	}
}

// takeSteps returns false after a panic.
func (c *conn) takeSteps() (finished bool) {
	defer func() {
		if finished {
			return
		}
		c.advancing = false
		c.schedule() // in case this is runtime.Goexit, or OnPanic does not return
		value := recover()
		if value == nil {
			c.interrupted(errGoexit)
			return
		}
		p := &eddy.PanicError{Value: value, Stack: debug.Stack()}
		c.interrupted(p)
		c.shard.config.OnPanic(p)
		c.advancing = true
	}()
	for more := true; more; {
		more = c.step()
	}
	return true
}

// step does one thing, and reports whether there may be more.
func (c *conn) step() bool {
	if c.phase != released && c.s.Err() != nil {
		c.lost(c.s.Err())
	}
	switch x := c.x; {
	case x != nil && x.stage == ended:
		x.report()
		return true
	case x != nil && x.stage == reported:
		return c.finish(x)
	case x != nil && x.stage > inHead:
		return x.deliver()
	case c.phase == serving:
		return c.readHead()
	case c.phase == released:
		return false
	case c.phase == beforeTLS && c.s.Input().Len() > 0:
		c.startTLS()
		return false
	}
	c.s.Input().Discard(c.s.Input().Len())
	if c.atEOF || c.phase == lingering && c.s.ShuttingDown() {
		c.close()
	}
	return false
}

func (c *conn) startTLS() {
	// A request marks its own end, so an end of file without a close notice misleads nobody.
	secure, err := tlsstream.Server(c.s, c.shard.config.TLS, tlsstream.Config{HandshakeTimeout: c.shard.config.HeadTimeout, AllowTruncation: true})
	if err != nil {
		c.lost(err)
		return
	}
	c.s, c.phase, c.atEOF = secure.Stream, serving, false
	c.s.SetHandler(&plainHandler)
}

func (c *conn) readHead() bool {
	input := c.s.Input()
	switch {
	case input.Len() == 0 && c.atEOF:
		c.giveUpOnHead(http.StatusBadRequest, errCutHead)
		return true
	case c.x == nil && c.wait == forClient && c.s.ShuttingDown():
		c.close() // any input was sent behind the last request
		return false
	case input.Len() == 0 || c.x == nil && c.s.Full():
		return false
	case c.x == nil:
		c.x = c.shard.newExchange(c)
	}
	x := c.x
	if !x.head.Begun() {
		x.began = c.shard.loop.Now()
	}
	n, done, err := x.head.ParseRequest(input.Front(), c.shard.limits)
	input.Discard(n)
	if err != nil {
		x.refuse(err)
	} else if done {
		c.setDeadline(noDeadline)
		x.begin()
	}
	return true
}

// giveUpOnHead refuses a head that has begun, and otherwise just closes.
func (c *conn) giveUpOnHead(status int, err error) {
	if c.x != nil && c.x.head.Begun() {
		c.x.fail(status, err)
	} else {
		c.close()
	}
}

// finish follows the end of a request. It gets to the start of the next, or closes.
func (c *conn) finish(x *exchange) bool {
	keep := c.phase == serving && !x.closes && !c.s.ShuttingDown()
	if keep && !x.body.Done() {
		// While the client takes no reply the stream does not read, so it might never find a body too long.
		keep = x.skipBody() && (x.body.Done() || !x.body.IsChunked() || !c.s.Full())
		if keep && !x.body.Done() {
			return false
		}
	}
	switch {
	case keep || c.phase != serving:
	case x.body.Done() || x.broken || c.s.Full():
		c.close()
	default:
		// A client may send its whole body before it reads. A close would soon reset it, reply and all.
		c.phase = lingering
		c.s.CloseWrite()
	}
	c.x = nil
	c.shard.recycle(x)
	return true
}

// close ends the connection in order. The request in progress, if any, has ended or is dropped.
func (c *conn) close() {
	if c.x != nil && c.x.stage == inHead {
		c.shard.recycle(c.x)
		c.x = nil
	}
	c.setTimeouts(forClient) // which bound the close
	c.phase = released
	c.s.Close()
}

// lost follows a failure of the stream. No reply could reach the client, so its other requests are dropped.
func (c *conn) lost(err error) {
	c.s.Abort(err)
	switch x := c.x; {
	case x == nil:
	case x.stage == inHead && !x.head.Begun():
		c.close()
	case x.stage < ended:
		x.stage, x.err, x.clientLeft = ended, err, true
	}
	c.phase = released
}

// release gives the stream to the program.
func (c *conn) release() {
	c.phase = released
	marks := &c.shard.config.Server.Listen.Stream
	c.s.SetHandler(nil)
	c.s.SetTimeouts(stream.Timeouts{})
	c.s.SetReadMarks(marks.ReadLow, marks.ReadHigh)
	stream.SetValue[conn](c.s, nil)
}

// interrupted follows a callback that has not returned.
func (c *conn) interrupted(err error) {
	switch x := c.x; {
	case x == nil:
		c.lost(err)
	case x.stage < ended:
		x.fail(http.StatusInternalServerError, err)
	case x.hijacked:
		c.s.CloseWithError(err)
		fallthrough
	default:
		x.closes, x.err = true, cmp.Or(x.err, err)
	}
}

var (
	errGoexit  = errors.New("web: a callback called runtime.Goexit")
	errCutHead = &causeError{"the connection ended inside the head", io.ErrUnexpectedEOF}
	errCutBody = &causeError{"the connection ended inside the body", io.ErrUnexpectedEOF}
	errLeft    = &causeError{"the client has left", net.ErrClosed}
)

// A causeError says in its own words what kind of error it is.
type causeError struct {
	cause string
	kind  error
}

func (e *causeError) Error() string { return "web: " + e.cause }
func (e *causeError) Unwrap() error { return e.kind }
