//go:build eddydebug

package faulttest

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// An end is one of the two streams that a program drives, and what it must have seen so far.
type end struct {
	*streamRun
	*node
	name string
	peer *end
	s    *stream.Stream // nil until it is accepted

	replies bool // its Data callback may write; if both do, only reading ahead gets them through
	inData  bool
	noEOF   bool // it consumes all that it is shown, and leaves end of file to the default close
	steps   int  // how many it may still take

	deferred []deferral

	sent []byte
	got  int
	err  error

	paused                        stream.Direction
	connected, eof, closed        bool
	writeClosed, closing, settled bool
	panicked                      bool
	toldEOF, replaced             bool // the handler, since end of file
}

// A deferral is a reply, and what is still to be written to it. The end counts that as sent already.
type deferral struct {
	*stream.Reply
	rest []byte
}

func (e *end) String() string { return e.name }

func (e *end) begin(s *stream.Stream) {
	e.s, e.steps = s, e.size(40)
	h := &stream.Handler{Connected: e.onConnected, Data: e.onData, EOF: e.onEOF, Closed: e.onClosed}
	if e.noEOF = e.chance(0.25); e.noEOF {
		h.EOF = nil
	}
	if e.chance(0.7) {
		h.Drained = func(*stream.Stream) { e.enter("Drained"); e.react() }
	}
	if !e.fatalFaults || e.chance(0.7) {
		h.Timeout = e.onTimeout
	}
	s.SetHandler(h)
	e.react()
	e.loop.After(e.delay(), e.tick)
}

// tick takes the steps that no callback has, and after the last lets the stream run to its end.
func (e *end) tick() {
	for range e.size(4) {
		e.step()
	}
	if e.steps > 0 {
		e.loop.After(e.delay(), e.tick)
		return
	}
	e.note("%s settles", e)
	e.settled = true
	e.s.SetTimeouts(stream.Timeouts{})
	if e.replies && e.peer.replies {
		e.s.SetReadMarks(e.s.Config().ReadLow, 0) // a high mark bounds reading ahead
	}
	e.loop.After(e.delay(), func() {
		for len(e.deferred) > 0 {
			e.fillReply()
		}
	})
	e.resume(stream.Reading | stream.Writing)
	e.consume(e.s.Input().Len())
	if e.chance(0.15) || e.eof && e.chance(0.5) {
		e.close()
	} else {
		e.closeWrite()
	}
}

// react takes steps from inside a callback, on either stream if they share a loop.
func (e *end) react() {
	for e.chance(0.3) {
		if next := oneOf(e.random, e, e, e.peer); next.node == e.node {
			next.step()
		}
	}
}

func (e *end) step() {
	if e.steps == 0 {
		return
	}
	e.steps--
	direction := oneOf(e.random, stream.Reading, stream.Writing, stream.Reading|stream.Writing)
	switch n := e.IntN(100); {
	case n < 45:
		e.write()
	case n < 48:
		e.deferReply()
	case n < 53:
		e.fillReply()
	case n < 55:
		e.replaceHandler()
	case n < 62:
		e.note("%s pauses %d", e, direction)
		e.paused |= direction
		e.s.Pause(direction)
	case n < 74:
		e.resume(direction)
	case n < 78:
		low, high := oneOf(e.random, 0, e.size(e.bulk)), oneOf(e.random, 0, e.bulk/50+e.size(e.bulk))
		if e.noEOF {
			low = 0
		}
		e.note("%s sets read marks %d, %d", e, low, high)
		e.s.SetReadMarks(low, high)
	case n < 82:
		low, high := oneOf(e.random, 0, e.size(e.bulk)), oneOf(e.random, 0, e.size(e.bulk))
		e.note("%s sets write marks %d, %d", e, low, high)
		e.s.SetWriteMarks(low, high)
	case n < 85:
		if e.s.Handler().Timeout == nil {
			e.allowFailure("a timeout with no callback")
		}
		e.s.SetTimeouts(e.timeouts())
	case n < 88:
		e.limitRate(e.node, e.name, e.s)
	case n < 89:
		e.note("%s removes its rate %d", e, direction)
		e.s.RemoveRate(direction)
	case n < 91:
		e.note("%s flushes", e)
		e.s.Flush()
	case n < 92:
		p := eddy.Priority(e.IntN(3) - 1)
		e.note("%s takes priority %d", e, p)
		e.s.SetPriority(p)
	case n < 95:
		e.consume(e.IntN(e.s.Input().Len() + 1))
	case n < 97:
		e.closeWrite()
	case n < 98:
		e.close()
	case !e.fatalFaults:
	case e.chance(0.8):
		e.note("%s aborts", e)
		e.allowFailure("an abort")
		e.writeClosed, e.closing = true, true
		e.s.Abort(nil)
	default:
		e.note("%s stops the loop", e)
		e.allowFailure("closing the loop")
		e.loop.Stop()
	}
}

func (r *run) timeouts() stream.Timeouts {
	t := stream.Timeouts{Read: r.delay(), Write: r.delay(), Idle: r.delay()}
	r.note("timeouts %+v", t)
	return t
}

func (r *run) limitRate(n *node, who string, s *stream.Stream) {
	d := oneOf(r.random, stream.Reading, stream.Writing, stream.Reading|stream.Writing)
	rate := stream.Rate{Bytes: 50 + r.bulk/20 + r.size(r.bulk), Tick: time.Duration(r.size(100)) * time.Millisecond}
	r.note("%s limits %d to %+v", who, d, rate)
	if r.chance(0.5) {
		assert.Must(0, s.SetRate(d, rate))
		return
	}
	if n.group == nil {
		n.group = stream.NewRateGroup(n.loop)
	}
	assert.Must(0, n.group.SetRate(d, rate))
	s.SetRateGroup(n.group)
}

func (e *end) resume(d stream.Direction) {
	e.note("%s resumes %d", e, d)
	e.paused &^= d
	e.s.Resume(d)
}

func (e *end) closeWrite() {
	e.note("%s closes for writing", e)
	e.writeClosed = true
	e.s.CloseWrite()
}

func (e *end) close() {
	if e.note("%s closes", e); !e.connected {
		e.allowFailure("giving up on connecting")
	}
	e.writeClosed, e.closing = true, true
	e.s.Close()
}

// replaceHandler sets a copy, which is told of an end of file again.
func (e *end) replaceHandler() {
	e.note("%s replaces its handler", e)
	h := *e.s.Handler()
	e.replaced = e.replaced || e.toldEOF
	e.s.SetHandler(&h)
}

func (e *end) deferReply() {
	if !e.replies {
		return
	}
	_, p := e.piece()
	reply := e.s.Defer()
	_, err := reply.Write(nil)
	if e.wrote("deferred", p, err); err == nil {
		e.deferred = append(e.deferred, deferral{reply, p})
	}
}

// fillReply writes more of some reply, and finishes it after its last byte.
func (e *end) fillReply() {
	if len(e.deferred) == 0 {
		return
	}
	i := e.IntN(len(e.deferred))
	d := &e.deferred[i]
	n := oneOf(e.random, len(d.rest), 1+e.IntN(len(d.rest)))
	_, err := d.Write(d.rest[:n])
	e.note("%s fills reply %d with %d: %v", e, i, n, err)
	if err != nil && e.mayFailBecause == "" {
		e.failf("nothing harmed %s, yet a write to a reply failed: %v", e, err)
	}
	if e.fatalFaults && e.chance(0.03) {
		e.allowFailure("an aborted reply")
		d.Abort(nil)
		n = len(d.rest)
	}
	if d.rest = d.rest[n:]; len(d.rest) == 0 {
		_ = d.Close()
		e.deferred = slices.Delete(e.deferred, i, i+1)
	}
}

func (e *end) write() {
	if e.inData && !e.replies {
		return
	}
	at, p := e.piece()
	var b buffer.Buffer
	defer b.Reset()
	var err error
	how := oneOf(e.random, "plain", "plain", "shared", "borrowed", "file", "remote")
	switch how {
	case "plain":
		_, err = e.s.Write(p)
	case "remote":
		_, err = e.s.Remote().Write(p)
	case "shared":
		b.Write(p)
		err = e.s.WriteShared(&b)
	case "borrowed":
		own := bytes.Clone(p)
		e.owed++
		b.AppendRef(own, func() { e.owed--; clear(own) })
		err = e.s.WriteBuffer(&b)
	case "file":
		e.appendFile(&b, at, len(p))
		err = e.s.WriteBuffer(&b)
	}
	e.wrote(how, p, err)
}

func (e *end) wrote(how string, p []byte, err error) {
	e.note("%s writes %d, %s: %v", e, len(p), how, err)
	switch {
	case e.writeClosed && !errors.Is(err, net.ErrClosed), e.closed && err == nil:
		e.failf("%s wrote after closing, with the result %v", e, err)
	case err == nil:
		e.sent = append(e.sent, p...)
	case e.noEOF && errors.Is(err, net.ErrClosed) && strings.Contains(err.Error(), "end of file"):
		e.writeClosed = true
	case !e.writeClosed && e.mayFailBecause == "":
		e.failf("nothing harmed %s, yet a write failed: %v", e, err)
	}
}

// consume takes n bytes of input in one of several ways, and checks them.
func (e *end) consume(n int) {
	if n == 0 {
		return
	}
	if e.got+n > len(e.peer.sent) {
		e.failf("%s received %d bytes, of %d written", e, e.got+n, len(e.peer.sent))
		return
	}
	in, want := e.s.Input(), e.peer.sent[e.got:e.got+n]
	e.note("%s consumes %d at %d", e, n, e.got)
	if e.replies && !e.writeClosed && len(e.sent) < 4*e.bulk && e.chance(0.5) {
		err := in.Forward(e.s, n) // the peer checks these
		if e.wrote("forwarded", want, err); err == nil {
			e.got += n
			return
		}
	}
	if in.Len() < n {
		return // a limit has ended the stream
	}
	var p []byte
	if e.chance(0.5) {
		p = in.Next(n)
	} else {
		p = e.scratch[:n]
		_, _ = in.Read(p)
	}
	if !bytes.Equal(p, want) {
		e.failf("%s received wrong bytes among the %d from %d", e, n, e.got)
	}
	e.got += n
}

// enter checks that a callback other than Closed may run.
func (e *end) enter(callback string) {
	e.note("%s is told %s", e, callback)
	if e.closing || e.closed {
		e.failf("%s was told %s after closing", e, callback)
	}
}

func (e *end) onConnected(*stream.Stream) {
	if e.enter("Connected"); e.connected || e.got > 0 || e.eof {
		e.failf("%s was told Connected late, or twice", e)
	}
	e.connected = true
	e.react()
}

func (e *end) onData(s *stream.Stream, in stream.Input) {
	if e.enter("Data"); e.eof || e.paused&stream.Reading != 0 || in.Len() < s.Config().ReadLow {
		e.failf("%s was shown %d bytes after end of file, during a pause or below its low mark", e, in.Len())
	}
	e.inData = true
	e.react()
	if e.fatalFaults && e.chance(0.002) {
		e.note("%s panics", e)
		e.allowFailure("a panic")
		e.inData, e.writeClosed, e.closing, e.panicked = false, true, true, true
		panic(errPanic)
	}
	if e.settled || e.noEOF || e.chance(0.7) {
		e.consume(in.Len())
	} else {
		e.consume(e.IntN(in.Len() + 1))
	}
	e.react()
	e.inData = false
}

func (e *end) onEOF(s *stream.Stream) {
	if e.enter("EOF"); e.toldEOF && !e.replaced {
		e.failf("%s was told EOF twice", e)
	}
	e.toldEOF, e.replaced = true, false
	if closedByDefault := e.peer.noEOF && e.writeClosed; !e.peer.writeClosed && !closedByDefault && e.mayFailBecause == "" {
		e.failf("%s was told EOF before its peer had closed", e)
	}
	want := e.got + s.Input().Len()
	e.consume(s.Input().Len())
	e.eof = e.got == want // or else a limit has ended the stream
	e.react()
}

func (e *end) onTimeout(_ *stream.Stream, d stream.Direction) {
	e.enter("Timeout")
	if e.paused |= d; e.chance(0.5) {
		e.resume(d)
	}
	e.react()
}

func (e *end) onClosed(_ *stream.Stream, err error) {
	e.note("%s is told Closed: %v", e, err)
	if e.closed {
		e.failf("%s was told Closed twice", e)
	}
	if errors.Is(err, sock.ErrAgain) || errors.Is(err, syscall.EINTR) {
		e.failf("%s ended with %v", e, err)
	}
	if e.panicked && err == nil {
		e.failf("%s panicked, and closed without an error", e)
	}
	if e.noEOF && err == nil && !e.closing {
		e.eof, e.writeClosed = true, true
	}
	e.closed, e.err = true, err
	if !errors.Is(err, eddy.ErrClosed) {
		e.react()
	}
}
