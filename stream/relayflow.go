package stream

import "example.com/eddy/internal/sock"

// spliceFrom is the size of read from which moving bytes inside the kernel pays for its pipe.
const spliceFrom = 32 << 10

// A flow is one direction of a relay.
type flow struct {
	relay    *ActiveRelay
	from, to *Stream
	handler  *Handler // that it gave to from
	bytes    uint64
	bulk     bool // the last read was a large one
	finished bool // end of file has been passed on
}

var flowHandler = Handler{
	Data: func(s *Stream, _ Input) { s.outflow().forward() },
	EOF:  func(s *Stream) { s.outflow().finish() },
}

// outflow returns the flow that reads from s, and inflow the one that writes to it, or nil.
func (s *Stream) outflow() *flow { return s.extension().outflow }
func (s *Stream) inflow() *flow  { return s.extension().inflow }

// start takes over the input of f.from, and acts on what has happened to it so far.
func (f *flow) start() {
	s := f.from
	f.handler = &flowHandler
	if f.relay.config.KeepCallbacks {
		f.handler = &Handler{Data: flowHandler.Data, EOF: flowHandler.EOF, Shutdown: s.handler.Shutdown, Closed: s.handler.Closed}
	}
	shutdownDue := s.isDue(dueShutdown)
	s.SetHandler(f.handler)
	if !shutdownDue {
		s.clearDue(dueShutdown) // a callback that was kept is not told twice
	}
	if s.settings.ReadLow > 1 {
		s.SetReadMarks(0, s.settings.ReadHigh)
	}
	s.Resume(Reading)
	f.to.Resume(Writing)
	if s.input == eofReported && s.phase != reported {
		f.forward()
		f.finish()
	}
}

func (f *flow) forward() {
	in := f.from.Input()
	n := in.Len()
	if n == 0 {
		return
	}
	if err := in.Forward(f.to, n); err != nil {
		// A stream that has failed says so once its own input is through. Its peer may not take that
		// input until it has got rid of these bytes.
		f.relay.refusedBy, f.relay.refusal = f.to, err
		in.Discard(n)
		return
	}
	f.moved(n)
}

// finish passes on the end of the input.
func (f *flow) finish() {
	f.finished = true
	f.to.CloseWrite()
	if f.relay.config.OneWay && f.from.IsFile() && f.from.inflow() == nil {
		f.from.Close() // a socket stays open, so that a failure can still reset it
	}
}

// closeUnread closes a stream that has sent everything, and would never learn of its peer's end of file or
// has no use for the input before that. Closing sooner would put a limit on how long the peer may take.
func (f *flow) closeUnread() {
	if !f.finished || !f.relay.config.OneWay || f.to.output != finSent {
		return
	}
	if onward := f.to.outflow(); f.to.handler.Data == nil || onward != nil && !onward.finished && onward.to.isEnded() {
		f.to.Close()
	}
}

// moved follows up on n bytes that were passed on. A descriptor that is full has the kernel's buffer to
// keep it busy, so reading on would only cost memory and copies.
func (f *flow) moved(n int) {
	f.bytes += uint64(n)
	f.bulk = n >= spliceFrom
	if f.to.aboveWriteHigh() || f.to.isBlocked() && f.to.transport() == nil {
		f.from.addWait(Reading, waitRelay)
	}
}

func (s *Stream) aboveWriteHigh() bool {
	return s.Buffered() > min(s.settings.WriteHigh, s.settings.MaxOutput)
}

// sent follows up on bytes that left f.to. A filter may need more input before it can drain.
func (f *flow) sent() {
	f.from.restartTimeouts(Reading | Writing)
	if f.from.waits(Reading, waitRelay) && !f.to.aboveWriteHigh() && (f.to.queued() == 0 || f.to.transport() != nil) {
		f.from.resumeReading(waitRelay)
	}
}

// splice passes bytes to the relay's other stream inside the kernel. Zero with no error means that
// an ordinary read must do. What the other stream cannot take at once is queued as usual, so one
// pipe serves the whole loop.
func (f *flow) splice(room int) (int, error) {
	s, to, pipe := f.from, f.to, &f.from.loopState().pipe
	canTake := f.bulk && s.handler == f.handler && s.kind == sock.TCP && !s.isClosing() && s.unread() == 0
	if !canTake || to.kind != sock.TCP || !to.isWritable() || to.queued() > 0 || !to.mayBypassBuffer() {
		return 0, nil
	}
	if room == defaultMaxRead && !s.isRateLimited(Reading) { // more at once is cheaper, unless it has to be queued
		room = max(room, min(s.calls().SendRoom(to.io.FD()), sock.PipeSize, to.settings.MaxWrite))
	}
	n, err := pipe.Fill(s.io.FD(), room)
	if n == 0 {
		return 0, err
	}
	sent, sendErr := pipe.Drain(to.io.FD(), min(n, to.settings.MaxWrite))
	if sent < n {
		rest := s.loopState().input.space(n - sent)
		err = pipe.Read(rest)
		if err == nil {
			to.Write(rest)
		}
	}
	to.sent(sent, sendErr) // whatever else failed, for a socket tells of its error only once
	to.schedule()
	f.moved(n)
	return n, err
}
