package websocket

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/websocket/internal/wire"
)

// A Code says why a connection is closed. Those from 4000 to 4999 are for a program's own use, and those from 3000 to
// 3999 are registered with IANA.
type Code uint16

// The codes of the protocol.
const (
	NormalClosure      Code = 1000
	GoingAway          Code = 1001
	ProtocolError      Code = 1002
	UnsupportedData    Code = 1003
	NoStatus           Code = 1005 // stands for a close without a code
	AbnormalClosure    Code = 1006 // stands for no close at all, and cannot be sent
	InvalidData        Code = 1007
	PolicyViolation    Code = 1008
	MessageTooBig      Code = 1009
	MandatoryExtension Code = 1010
	InternalError      Code = 1011
	ServiceRestart     Code = 1012
	TryAgainLater      Code = 1013
	BadGateway         Code = 1014
)

var codeNames = map[Code]string{
	NormalClosure:      "normal closure",
	GoingAway:          "going away",
	ProtocolError:      "protocol error",
	UnsupportedData:    "unsupported data",
	NoStatus:           "no status",
	AbnormalClosure:    "abnormal closure",
	InvalidData:        "invalid data",
	PolicyViolation:    "policy violation",
	MessageTooBig:      "message too big",
	MandatoryExtension: "mandatory extension",
	InternalError:      "internal error",
	ServiceRestart:     "service restart",
	TryAgainLater:      "try again later",
	BadGateway:         "bad gateway",
}

// String returns the number, and its meaning if the protocol gives it one: "1001 (going away)".
func (c Code) String() string {
	if name, ok := codeNames[c]; ok {
		return fmt.Sprintf("%d (%s)", uint16(c), name)
	}
	return strconv.Itoa(int(c))
}

// An Outcome is how a connection has ended.
type Outcome struct {
	// Code and Reason are those of the peer's close, or of the one that was sent for a fault such as [ErrProtocol]. With
	// neither the code is [AbnormalClosure].
	Code   Code
	Reason string

	// Err is nil if the peer's close came and no message was lost. Otherwise it is the first thing that went wrong, inside
	// a [*stream.UnsentError] if output was lost.
	Err error
}

var errNoClose = fmt.Errorf("websocket: the connection ended without a close: %w", io.ErrUnexpectedEOF)

// Close sends what is queued and then a close, and waits for the peer's. It returns at once, and from then on only
// Closed runs. It fails, doing nothing, with [ErrInvalid] for a code that may not be sent, or a reason that is not UTF-8
// of 123 bytes at most. Closing again does nothing.
func (c *Conn) Close(code Code, reason string) error {
	c.Loop().AssertOwner("Conn.Close")
	if err := checkClose(code, reason); err != nil {
		return err
	}
	c.sendClose(code, reason)
	c.dismissed = true
	c.updatePause()
	return nil
}

// Abort drops what is queued, resets the connection, and calls Closed with err, or with [stream.ErrAborted] if that
// is nil.
func (c *Conn) Abort(err error) {
	c.Loop().AssertOwner("Conn.Abort")
	c.abort(cmp.Or(err, stream.ErrAborted))
}

func (c *Conn) abort(err error) {
	c.s.Abort(err)
	c.finish(Outcome{Code: AbnormalClosure, Err: c.s.Err()})
}

func checkClose(code Code, reason string) error {
	if _, ok := wire.ClosePayload(uint16(code), reason); !ok {
		return errClose
	}
	return nil
}

// shutDown leaves the program the messages that the peer sent before it knew.
func (c *Conn) shutDown() { c.sendClose(GoingAway, "") }

// sendClose does so once at most, behind every message that was accepted.
func (c *Conn) sendClose(code Code, reason string) {
	c.catchUp()
	if c.phase != open {
		return
	}
	c.phase, c.ping = closeSent, noPing
	if c.s.Full() {
		c.phase = closeQueued
	}
	payload, _ := wire.ClosePayload(uint16(code), reason)
	if r := c.extension().remote; r != nil {
		r.sendClose(payload)
	} else {
		c.sendControl(wire.Close, payload)
	}
	c.s.SetTimeouts(stream.Timeouts{Write: c.settings.Value().pongTimeout})
	c.awaitPeer()
}

func (c *Conn) awaitPeer() {
	c.s.SetReadDeadline(c.Loop().WallClock().Add(c.settings.Value().closeTimeout))
}

func (c *Conn) closeTimedOut(d stream.Direction) {
	switch {
	case d&stream.Writing != 0:
		c.abort(ErrCloseTimeout)
	case c.s.Buffered() > 0:
		if c.phase == closeSent {
			c.phase = closeQueued
		}
		c.awaitPeer()
	case c.phase == closeQueued: // the output may only just have gone
		c.phase = closeSent
		c.awaitPeer()
	default:
		c.finish(Outcome{Code: AbnormalClosure, Err: ErrCloseTimeout})
		c.closeStream()
	}
}

func (c *Conn) closeReceived(payload []byte) {
	code, reason, err := wire.ParseClose(payload)
	if err != nil {
		c.failFor(err)
		return
	}
	c.catchUp()
	c.onlyEcho = c.phase == open && c.s.Buffered() == 0 && (c.extension().remote == nil || c.ext.remote.stream.Buffered() == 0)
	c.sendClose(Code(code), reason)
	c.finish(Outcome{Code: Code(code), Reason: reason})
	if !c.isClient() { // the server ends TCP first, and so has the TIME_WAIT (RFC 6455, 7.1.1)
		c.closeStream()
	}
}

func (c *Conn) inputEnded() {
	c.catchUp()
	c.finish(Outcome{Code: AbnormalClosure, Err: errNoClose})
	c.closeStream()
}

func (c *Conn) failFor(fault *wire.Error) { c.fail(Code(fault.Code), fault.Reason, fault) }

// fail sends a close, and does not wait for the peer's (RFC 6455, 7.1.7).
func (c *Conn) fail(code Code, reason string, err error) {
	c.sendClose(code, reason)
	c.finish(Outcome{code, reason, err})
	c.closeStream()
}

// finish settles the outcome, unless there is one.
func (c *Conn) finish(outcome Outcome) {
	if c.phase != finished {
		c.phase, c.needExtension().outcome = finished, &outcome
	}
}

func (c *Conn) closeStream() {
	if r := c.extension().remote; r != nil {
		r.stream.Close() // behind the close frame, which may be on its way there
	} else {
		c.s.Close()
	}
}

// maxEcho is more than the answer to a close takes, with TLS and its own close. Many peers do not wait for that
// answer, so losing it is no error. More than this includes messages that the kernel had yet to deliver.
const maxEcho = 256

// closed follows the end of the stream.
func (c *Conn) closed(streamErr error) {
	c.finish(Outcome{Code: AbnormalClosure, Err: cmp.Or(streamErr, errNoClose)})
	c.dropPartial()
	c.leaveTopics()
	outcome := *c.ext.outcome
	if unsent, ok := errors.AsType[*stream.UnsentError](streamErr); ok && (!c.onlyEcho || unsent.Bytes > maxEcho) {
		outcome.Err = withUnsent(outcome.Err, unsent)
	}
	if callback := c.handler().Closed; callback != nil {
		eddy.MeterAs(c.Loop(), callback)
		callback(c, outcome)
	}
}

func withUnsent(first error, unsent *stream.UnsentError) error {
	if first == nil || errors.Is(first, unsent.Err) {
		return unsent
	}
	return &stream.UnsentError{Bytes: unsent.Bytes, Err: first}
}
