package stream

import (
	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// When forwarded bytes have waited long enough.
const (
	batchStreams = 32
	batchBytes   = 32 << 10
)

// An arena is the memory that a loop's streams read into.
//
// A stream with no input left over is lent the bytes where they landed, and copies only what its
// handler does not consume. If the handler forwards them, they are sent from there too. So an echo
// or a proxy that keeps up touches no buffer of its own.
//
// Those sends are made a batch at a time. A send runs through so much of the kernel that it
// leaves the processor's caches and predictors cold for whatever comes next.
type arena struct {
	memory []byte
	used   int // by the batch

	borrower *Stream
	loan     []byte // the borrower's input
	loanEnd  int

	batch    []forwarding
	sendSoon eddy.Timer // fed while there is a batch
}

// A forwarding is all of a stream's output, while that lies in the arena.
type forwarding struct {
	to    *Stream // nil once it is settled
	bytes []byte
	reply bool
}

// space returns n bytes to read into.
func (a *arena) space(n int) []byte {
	if len(a.batch) >= batchStreams || a.used >= batchBytes {
		a.sendBatch()
	}
	if len(a.memory) < a.used+n {
		a.memory = make([]byte, max(batchBytes+n, 2*len(a.memory)))
	}
	return a.memory[a.used : a.used+n]
}

// lend makes the first n bytes of the last space the input of s.
func (a *arena) lend(s *Stream, n int) {
	a.borrower, a.loanEnd = s, a.used+n
	a.loan = a.memory[a.used:a.loanEnd]
}

// reclaim ends the loan.
func (a *arena) reclaim() {
	s := a.borrower
	if a.borrower = nil; s != nil && len(a.loan) > 0 {
		s.hold().in.Write(a.loan)
		s.account()
	}
}

// forward makes the first n bytes of the loan the output of to, and reports whether it could.
func (a *arena) forward(to *Stream, n int) bool {
	if n = min(n, len(a.loan)); n == 0 || len(a.batch) >= batchStreams || to.queued() > 0 || to.hasReplies() || to.io.Priority() != 0 {
		return false
	}
	p := a.loan[:n]
	a.loan, a.used = a.loan[n:], a.loanEnd
	a.batch = append(a.batch, forwarding{to, p, to == a.borrower})
	if to.forwarded = uint8(len(a.batch)); to.forwarded == 1 {
		a.sendSoon.Feed()
	}
	if to == a.borrower && len(p) > to.settings.WriteHigh {
		to.set(throttled)
	}
	return true
}

func (a *arena) sendBatch() {
	for i := range a.batch {
		if s := a.batch[i].to; s != nil {
			s.sendForwarded()
		}
	}
	a.batch, a.used = a.batch[:0], 0
}

// takeForwarded takes the stream's output out of the batch.
func (s *Stream) takeForwarded() (f forwarding) {
	if s.forwarded != 0 {
		entry := &s.hub().batch[s.forwarded-1]
		f, *entry, s.forwarded = *entry, forwarding{}, 0
	}
	return f
}

// sendForwarded sends the stream's part of the batch, and queues a copy of what has to wait.
func (s *Stream) sendForwarded() {
	f := s.takeForwarded()
	var n int
	var err error
	if s.mayWriteDirectly() {
		if n, err = sock.Write(s.io.FD(), s.kind, f.bytes[:min(len(f.bytes), s.settings.MaxWrite)]); n < len(f.bytes) {
			s.set(blocked)
		}
	}
	if n < len(f.bytes) {
		s.output().Write(f.bytes[n:])
		if f.reply {
			s.held.replies += len(f.bytes)
		}
		s.account()
	}
	s.sent(n, err)
	if s.held != nil || s.rare != nil || s.is(writeClosed) || s.handler.Drained != nil {
		s.touch()
	} else {
		s.unset(justSent) // a step would find nothing to do
	}
}
