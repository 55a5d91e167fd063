package web

import (
	"container/list"
	"context"
	"net/url"
	"strings"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

// A call is a client's request and its response, through any retry and redirects. It is used again for later
// requests on its loop. A handle has its serial number, and so can tell.
//
// All of the program's callbacks run in advance. The methods of Call only change the state, and schedule that.
type call struct {
	set       *callSet
	serial    uint64
	position  int // in set.active
	scheduled bool
	timer     eddy.Timer

	target  []byte        // the path and the query
	fields  []byte        // the caller's lines
	payload buffer.Buffer // the body; if that is streamed, the part that the stream has yet to get, framed
	head    http1.Head
	body    http1.Body
	callState
}

// callState is the part of a call that starts from zero for each request.
type callState struct {
	client *Client
	stage  callStage
	timing callTiming
	err    error

	pool   *connPool     // while it is queued
	queued *list.Element // likewise
	conn   *clientConn   // from callDials to callReadsBody

	requestHead
	requestBody
	attempt
	redirects int
	paused    bool

	done              func(Response, error)
	onInterim, onHead func(Response)
	onRedirect        func(Response, *url.URL) bool
	onData            func([]byte)

	ctx         context.Context // nil if it can never end
	stopWatcher func() bool
}

// An attempt is the part of a call that starts from zero for each retry and redirect.
type attempt struct {
	sentHead, sentAll bool
	awaitsContinue    bool
	flushing          bool // a large body is on its way, so the server cannot be expected to answer yet
	cutShort          bool // no more of the body will be sent

	heard      bool // a byte of the response has arrived
	interims   int
	hasHead    bool
	answeredOn *stream.Stream
	upgraded   bool // answeredOn has switched protocols, and the program has not taken it

	decoder     *gzipDecoder
	content     []byte // collected so far
	contentLent bool   // by the stream or the collector
	collector   collector
}

type callStage uint8

// A retry goes back to callDials, and a redirect to callNeedsConn.
const (
	callSpare callStage = iota
	callNeedsConn
	callQueued
	callDials // it has a place in the pool
	callConnects
	callSendsHead
	callReadsHead
	callReadsBody
	callEnded // done has yet to return
)

// A callTiming is what a call's timer is for.
type callTiming uint8

const (
	timesNothing callTiming = iota
	timesConn
	timesContinue
	timesHead
)

const continueTimeout = time.Second

func (c *Client) newCall(name string, done func(Response, error)) *call {
	c.calls.loop.AssertOwner(name)
	if done == nil {
		misuse(name, "done must not be nil")
	}
	x := c.calls.take()
	x.client, x.stage, x.done = c, callNeedsConn, done
	return x
}

func (x *call) handle() Call       { return Call{x, x.serial} }
func (x *call) response() Response { return Response{x, x.serial} }

// begin starts a request that has been filled in, or ends it with the fault that was found in it.
func (x *call) begin(ctx context.Context, fault error) Call {
	handle := x.handle()
	switch {
	case x.set.closed:
		x.recycle()
	case fault != nil:
		x.fail(fault)
	default:
		if ctx.Done() != nil {
			x.watch(ctx)
		}
		x.schedule()
	}
	return handle
}

func (x *call) watch(ctx context.Context) {
	handle, remote := x.handle(), x.set.loop.Remote()
	x.ctx, x.stopWatcher = ctx, env.Of(x.set.loop).AfterDone(ctx, func() {
		_ = remote.Deliver(func() { handle.Cancel(context.Cause(ctx)) }) // a loop that is closed has ended the request
	})
}

// advance does all that can be done now, and then sets up the wait for whatever comes next.
//
// Only the set's runner may send. What a stream's own Data callback writes counts as replies, and too many of those
// would pause the reading of a response that comes during an upload.
func (x *call) advance(maySend bool) {
	finished := false
	defer func() {
		if !finished && x.stage != callSpare && x.stage != callEnded {
			x.fail(eddy.ErrPanicked)
		}
	}()
	if maySend {
		x.send()
	}
	for more := true; more; {
		more = x.step()
	}
	finished = true
	if x.stage == callEnded {
		x.report()
	} else if x.stage != callSpare {
		x.beginWait()
	}
}

// send takes the request as far as it can go towards the server.
func (x *call) send() {
	if x.ctx != nil && x.ctx.Err() != nil {
		x.handle().Cancel(context.Cause(x.ctx))
	}
	if x.stage == callNeedsConn {
		x.findConn()
	}
	switch x.stage {
	case callDials:
		x.stage = callConnects
		if err := x.conn.dial(); err != nil {
			x.fail(err)
		}
	case callSendsHead:
		if x.conn.isQuiet() {
			x.sendHead()
		}
	case callReadsHead, callReadsBody:
		x.sendBody(x.set.scratch[:0])
	default:
	}
}

// step runs one of the program's callbacks at most, and reports whether there may be more to do.
func (x *call) step() bool {
	switch {
	case x.stage == callSpare || x.stage == callEnded:
		return false
	case x.wasFull && !x.isFull():
		x.wasFull = false
		if x.onDrained != nil && x.writing {
			eddy.MeterAs(x.set.loop, x.onDrained)
			x.onDrained()
		}
		return true
	case x.stage == callConnects:
		return x.conn.connect()
	case x.stage == callSendsHead && !x.conn.isQuiet():
		x.lost(x.conn.endCause())
	case x.stage == callReadsHead:
		return x.readHead()
	case x.stage == callReadsBody && !x.paused:
		return x.readBody()
	}
	return false
}

// beginWait derives the timer, and the settings of the stream, from the call's state.
func (x *call) beginWait() {
	config := &x.client.config
	hasSent := x.cutShort || x.sentAll && !x.flushing
	switch {
	case x.stage < callReadsHead:
		x.setTimer(timesConn, config.ConnTimeout)
		return
	case x.awaitsContinue:
		x.setTimer(timesContinue, continueTimeout)
	case x.stage == callReadsHead && hasSent:
		x.setTimer(timesHead, config.HeadTimeout)
	default:
		x.setTimer(timesNothing, 0)
	}
	timeouts := restingTimeouts(config)
	holdsInput := x.stage == callReadsBody && x.paused
	switch {
	case holdsInput:
		timeouts.Write = 0 // the server may be unable to read until it can write
	case x.decoder != nil && x.decoder.busy:
		holdsInput = x.conn.s.Input().Len() > 0
	case x.stage == callReadsBody && hasSent:
		timeouts.Read = config.BodyTimeout
	}
	x.conn.configure(timeouts, holdsInput, x.flushing || x.wasFull)
}

func (x *call) setTimer(timing callTiming, delay time.Duration) {
	switch timing {
	case x.timing:
	case timesNothing:
		x.timer.Stop()
	default:
		x.timer.ResetAt(x.set.loop.Now().Add(delay))
	}
	x.timing = timing
}

func (x *call) timerFired() {
	switch x.timing {
	case timesConn:
		x.fail(ErrConnTimeout)
	case timesHead:
		x.fail(ErrHeadTimeout)
	default:
		x.awaitsContinue = false
		x.schedule()
	}
}

// startOver readies the call to send its request once more.
func (x *call) startOver(from callStage) {
	x.head.Reset()
	x.attempt, x.stage = attempt{}, from
	x.setTimer(timesNothing, 0)
	x.schedule()
}

// lost follows the end of a connection that has brought no whole head. The server may have closed it for being
// idle, just as it was taken from the pool.
func (x *call) lost(err error) {
	old := x.conn
	if !old.used || x.heard || x.spent || x.sentHead && !x.isIdempotent() {
		x.fail(err)
		return
	}
	old.abort()
	x.conn = &clientConn{pool: old.pool, x: x}
	x.startOver(callDials)
}

// fail ends a call that is in progress, in whatever stage.
func (x *call) fail(err error) {
	switch {
	case x.queued != nil:
		x.leaveQueue()
	case x.conn != nil:
		x.conn.abort()
		x.conn.pool.vacate()
	}
	x.conn, x.stage, x.err = nil, callEnded, err
	x.setTimer(timesNothing, 0)
	x.schedule()
}

func (x *call) report() {
	defer x.recycle()
	var err error
	if x.err != nil {
		op := x.method[:min(1, len(x.method))] + strings.ToLower(x.method[min(1, len(x.method)):]) // as in package net/http
		err = &url.Error{Op: op, URL: x.url(), Err: x.err}
	}
	eddy.MeterAs(x.set.loop, x.done)
	x.done(x.response(), err)
}

func (x *call) recycle() {
	if x.upgraded {
		x.answeredOn.Close()
	}
	if x.decoder != nil {
		x.decoder.stop()
	}
	if x.stopWatcher != nil {
		x.stopWatcher()
	}
	x.collector.drop(&x.set.collected)
	x.timer.Stop()
	x.head.Reset()
	x.body.Reset(0)
	x.payload.Reset()
	if x.target, x.fields = x.target[:0], x.fields[:0]; cap(x.target)+cap(x.fields) > 2*keptFields {
		x.target, x.fields = nil, nil
	}
	x.callState, x.serial = callState{}, x.serial+1
	x.set.giveBack(x)
}
