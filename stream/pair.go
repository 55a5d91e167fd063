package stream

import (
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
	left := &pairLink{s: a, release: loop.Hold()}
	right := &pairLink{s: b, release: loop.Hold(), other: left}
	left.other = right
	a.needRare().link, b.needRare().link = left, right
	return a, b, nil
}

// A pairLink is one end of a pair. The sender moves the bytes, so a read only ever finds the end.
type pairLink struct {
	s       *Stream
	other   *pairLink
	release func()
	last    error // what a read finds once the other end is done
	reset   bool  // by the other end
}

func (p *pairLink) read(int) (int, error) {
	if p.last != nil {
		return 0, p.last
	}
	p.other.s.wake(eddy.Write) // this end may have been waiting for its rate limit
	return 0, sock.ErrAgain
}

func (p *pairLink) write(limit int) (int, error) {
	to := p.other.s
	if to.is(ended) {
		return 0, os.NewSyscallError("write", syscall.EPIPE)
	}
	room, ahead := to.pairRoom()
	if room == 0 || to.hub().closed { // no Data runs once the loop is closing
		return 0, sock.ErrAgain
	}
	to.touch()
	if limit = to.allowance(Reading, min(limit, room)); limit == 0 {
		return 0, sock.ErrAgain
	}
	out := &p.s.held.out
	if out.FileLen() > 0 {
		// Load the file here, where a failure is the sender's.
		if limit = min(limit, len(out.Front())); limit == 0 {
			return 0, out.Err()
		}
	}
	dst := &to.hold().in
	if ahead {
		dst = &to.held.ahead
	}
	n := out.MoveTo(dst, limit)
	p.s.account()
	to.countRead(n)
	if !ahead {
		to.received()
	}
	return n, nil
}

// pairRoom returns how much s takes from the other end now, and whether that is read ahead.
func (s *Stream) pairRoom() (room int, ahead bool) {
	if s.wantsRead() && !s.hasReadAhead() {
		return s.room(), false
	}
	return s.readAheadRoom(), true
}

// failure returns why nothing can be written any more, as [sock.Failure] does.
func (p *pairLink) failure() error {
	switch {
	case p.reset:
		return os.NewSyscallError("read", syscall.ECONNRESET)
	case p.other.s.is(ended):
		return os.NewSyscallError("write", syscall.EPIPE)
	}
	return nil
}

func (p *pairLink) watch(interest eddy.Events) {
	other := p.other.s
	if interest&eddy.Read != 0 {
		if p.last != nil {
			p.s.wake(eddy.Read)
		} else if other.interest()&eddy.Write != 0 {
			other.wake(eddy.Write)
		}
	}
	if room, _ := other.pairRoom(); interest&eddy.Write != 0 && (room > 0 || other.is(ended)) {
		p.s.wake(eddy.Write)
	}
	if interest == 0 {
		p.s.checkPeer()
	}
}

func (p *pairLink) closeWrite() error {
	p.other.finish(io.EOF)
	return nil
}

func (p *pairLink) close(how ending) {
	p.release()
	if how == endInOrder {
		p.other.finish(io.EOF)
	} else {
		p.other.reset = true
		p.other.finish(p.other.failure())
	}
}

func (p *pairLink) finish(last error) {
	if p.last == nil {
		p.last = last
	}
	p.s.touch()
}
