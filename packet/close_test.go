package packet_test

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

func (r *rig) expectUnsent(err error, datagrams int, cause error) {
	r.Helper()
	if e, ok := errors.AsType[*packet.UnsentError](err); !ok || e.Datagrams != datagrams || !errors.Is(err, cause) {
		r.Errorf("closed with %v, want %d datagrams unsent for %v", err, datagrams, cause)
	}
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink := r.listen(packet.Config{MaxWrite: 7}), r.conn("127.0.0.1:0")
		l := record(s)
		r.send(s.LocalAddr(), "never shown")
		r.write(s, peerAt(sink), numbers(50)...)
		s.Close()
		s.Close()
		if _, err := s.WriteTo(nil, peerAt(sink)); !errors.Is(err, net.ErrClosed) || len(l.closed) > 0 {
			r.Errorf("after Close, WriteTo fails with %v and Closed was told %v", err, l.closed)
		}
		assert.OK(r, r.loop.Run(r.Context())) // returns once nothing is open
		r.conn(s.LocalAddr().String())        // the port is free
		assert.OK(r, r.closedWith(l))
		r.read(sink, numbers(50)...)
		if len(l.texts) > 0 || l.drained > 0 {
			r.Errorf("after Close, Data was told %q and Drained ran %d times", l.texts, l.drained)
		}
	})
}

func TestCloseInDataEndsTheBatch(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		l := record(s)
		l.after = func() {
			r.write(s, l.peers[0], "bye")
			s.Close()
		}
		conn := r.send(s.LocalAddr(), "a", "b", "c")
		r.expect(l, "a")
		assert.OK(r, r.closedWith(l))
		r.read(conn, "bye")
	})
}

func TestCloseGivesUpWhenNothingMoves(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	r := newRig(t, sock.OS.NewDatagramIO(), loop)
	s := r.listen(packet.Config{})
	l := record(s)
	r.write(s, peer(s), numbers(5)...)
	s.Close()
	for _, room := range []int{0, 1, 1} {
		r.gate.room = room
		r.until(func() bool { return r.gate.room == 0 })
		r.spin()
		clock.Advance(29 * time.Second)
		r.spin()
	}
	if len(l.closed) > 0 {
		t.Fatalf("closed with %v while output was moving", l.closed)
	}
	clock.Advance(time.Second)
	err := r.closedWith(l)
	r.expectUnsent(err, 3, packet.ErrCloseTimeout)
	r.expectUnsent(err, 3, os.ErrDeadlineExceeded)
}

func TestClosedIsToldWhatErrorWasNot(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink, good, bad := r.unsendable()
		r.write(s, bad, "with no Error callback")
		r.write(s, good, "a")
		r.expect(sink, "a")
		l := record(s)
		r.write(s, bad, "while closing")
		r.write(s, good, "b")
		s.Close()
		r.expect(sink, "a", "b")
		err := r.closedWith(l)
		first, ok := errors.AsType[*packet.SendError](err)
		if !ok || first.Bytes != len("with no Error callback") || len(l.errs) > 0 {
			r.Fatalf("Closed was told %v and Error %v", err, l.errs)
		}
		r.expectUnsent(err, 2, first)
	})
}

func TestClosingTheLoopClosesItsSockets(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		open, closing := r.listen(packet.Config{MaxWrite: 1}), r.listen(packet.Config{})
		openLog, closingLog, sink := record(open), record(closing), r.conn("127.0.0.1:0")
		r.write(open, peerAt(sink), numbers(40)...)
		closing.Close()
		assert.OK(r, r.loop.Close())
		r.read(sink, numbers(40)...)
		assert.OK(r, r.closedWith(closingLog))
		if err := r.closedWith(openLog); !errors.Is(err, eddy.ErrClosed) || errors.As(err, new(*packet.UnsentError)) {
			r.Errorf("closed with %v, want ErrClosed alone", err)
		}

		open.Pause() // all harmless
		open.Resume()
		open.SetHandler(nil)
		open.SetPriority(1)
		open.Close()
		if _, err := open.WriteTo(nil, peerAt(sink)); !errors.Is(err, net.ErrClosed) {
			r.Errorf("WriteTo fails with %v", err)
		}
		if _, err := packet.Listen(r.loop, "udp", "127.0.0.1:0", packet.Config{}); !errors.Is(err, eddy.ErrClosed) {
			r.Errorf("Listen fails with %v", err)
		}
	})
}

func TestClosingTheLoopSaysWhatWasLost(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		l := record(s)
		r.write(s, peer(s), numbers(5)...)
		s.Close()
		r.gate.room = 2
		assert.OK(r, r.loop.Close())
		r.expectUnsent(r.closedWith(l), 3, eddy.ErrClosed)
	})
}

func TestPanicInClosedLeavesNoSocketOpen(t *testing.T) {
	r := newRig(t, sock.OS.NewDatagramIO(), eddytest.NewLoop(t, eddy.Config{OnPanic: func(*eddy.PanicError) {}}))
	closed := 0
	for range 3 {
		r.listen(packet.Config{}).SetHandler(&packet.Handler{Closed: func(*packet.Socket, error) {
			closed++
			panic("in Closed")
		}})
	}
	if assert.OK(r, r.loop.Close()); closed != 3 {
		t.Errorf("Closed ran %d times, want 3", closed)
	}
}
