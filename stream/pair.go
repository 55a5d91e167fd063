package stream

import (
	"cmp"
	"io"
	"os"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Pair returns two streams that are connected to each other in memory. Nothing is buffered between
// them: bytes stay in the sender's output until the receiver reads.
func Pair(loop *eddy.Loop, config Config) (a, b *Stream, err error) {
	set, err := newSettings("Pair", loop, config)
	if err != nil {
		return nil, nil, err
	}
	a, b = newStream(set), newStream(set)
	left := &pairTransport{s: a}
	right := &pairTransport{s: b, other: left}
	left.other = right
	a.setConnected(false)
	b.setConnected(false)
	a.needExtension().transport, b.needExtension().transport = left, right
	a.updateHold()
	b.updateHold()
	return a, b, nil
}

// A pairTransport is one end of a pair. The sender moves the bytes, so a read only ever finds the end.
type pairTransport struct {
	s       *Stream
	other   *pairTransport
	readErr error // what a read finds once the other end is done
	reset   bool  // by the other end
}

func (p *pairTransport) read(int) (int, error) {
	if p.readErr != nil {
		return 0, p.readErr
	}
	p.other.s.wake(eddy.Write) // this end may have been waiting for its rate limit
	return 0, sock.ErrAgain
}

func (p *pairTransport) write(limit int) (int, error) {
	to := p.other.s
	if to.isEnded() || to.kind == sock.WriteOnly {
		return 0, os.NewSyscallError("write", syscall.EPIPE)
	}
	room, ahead := to.pairRoom()
	if room == 0 || to.loopState().closed { // no Data runs once the loop is closing
		return 0, sock.ErrAgain
	}
	to.schedule()
	limit, _ = to.allowance(Reading, min(limit, room))
	if limit == 0 {
		return 0, sock.ErrAgain
	}
	out, dst, n := &p.s.buffers.out, &to.needBuffers().in, 0
	if ahead {
		dst = &to.buffers.ahead
	}
	// Front loads a file range here, where a failure is the sender's.
	for piece := out.Front(); len(piece) > 0 && n < limit; piece = out.Front() {
		n += out.MoveTo(dst, min(len(piece), limit-n))
	}
	if n == 0 {
		return 0, out.Err()
	}
	to.onRead(n)
	if !ahead {
		to.inputGrew()
	}
	return n, nil
}

// pairRoom returns how much s takes from the other end now, and whether that is read ahead.
func (s *Stream) pairRoom() (room int, ahead bool) {
	if s.wantsRead() && !s.hasReadAhead() {
		return s.readRoom(), false
	}
	return s.readAheadRoom(), true
}

// failure returns why nothing can be written any more, as [sock.Failure] does.
func (p *pairTransport) failure() error {
	switch {
	case p.reset && p.s.kind != sock.WriteOnly:
		return os.NewSyscallError("read", syscall.ECONNRESET)
	case p.other.s.isEnded():
		return os.NewSyscallError("write", syscall.EPIPE)
	}
	return nil
}

func (p *pairTransport) watch(interest eddy.Events) {
	other := p.other.s
	if interest&eddy.Read != 0 {
		if p.readErr != nil {
			p.s.wake(eddy.Read)
		} else if other.interest()&eddy.Write != 0 {
			other.wake(eddy.Write)
		}
	}
	if room, _ := other.pairRoom(); interest&eddy.Write != 0 && (room > 0 || other.isEnded()) {
		p.s.wake(eddy.Write)
	}
	if interest == 0 {
		p.s.checkPeer()
	}
}

func (p *pairTransport) closeWrite() { p.other.finish(io.EOF) }

func (p *pairTransport) close(how ending) {
	if how == endInOrder {
		p.other.finish(io.EOF)
	} else {
		p.other.reset = true
		p.other.finish(p.other.failure())
	}
}

func (p *pairTransport) finish(err error) {
	p.readErr = cmp.Or(p.readErr, err)
	p.s.schedule()
}
